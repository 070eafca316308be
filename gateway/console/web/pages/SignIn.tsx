import { useState } from "preact/hooks";
import { callApi } from "../lib/api";
import { useAsyncAction } from "../lib/hooks";
import type { Session } from "../lib/types";
import { readSubmittedForm, LabelledField } from "../components/actions";
import { ErrorNotice } from "../components/layout";

export function SignIn({ onSession, sessionError }: { onSession: (session: Session) => void; sessionError?: Error }) {
  const [byToken, setByToken] = useState(false);
  const { busy, error, run } = useAsyncAction();
  const submit = (event: Event) => {
    const getField = readSubmittedForm(event);
    const body = byToken
      ? { token: getField("token") }
      : { user: getField("user").trim(), password: getField("password") };
    run(() => callApi<Session>("POST", "/v1/session", body).then(onSession));
  };
  return (
    <main class="sign-in">
      <form class="card stack" onSubmit={submit}>
        <div class="brand">
          <img src="icon.svg" alt="" />
          <h1>Sign in to Waybill</h1>
        </div>
        {byToken ? (
          <LabelledField key="token" label="Token" hint="The admin_token of waybill.yaml, or any token with a role.">
            <input name="token" type="password" autocomplete="off" required />
          </LabelledField>
        ) : (
          <>
            <LabelledField label="Name">
              <input name="user" autocomplete="username" autocapitalize="off" autofocus required />
            </LabelledField>
            <LabelledField label="Password">
              <input name="password" type="password" autocomplete="current-password" required />
            </LabelledField>
          </>
        )}
        <ErrorNotice error={error ?? sessionError} />
        <button class="primary" aria-busy={busy}>
          Sign in
        </button>
        <button type="button" class="quiet" onClick={() => setByToken(!byToken)}>
          {byToken ? "Use a name and password" : "No user yet? Use a token"}
        </button>
      </form>
    </main>
  );
}
