import { render } from "preact";
import { useEffect, useState } from "preact/hooks";
import { toApiError, callApi, sessionEndedEvent } from "./lib/api";
import { SessionContext, useEvent } from "./lib/hooks";
import { getCurrentRoute, type Route, useRoute } from "./lib/route";
import type { Session } from "./lib/types";
import { AccessPage } from "./pages/Access";
import { AdminLogPage } from "./pages/AdminLog";
import { ConversationPage } from "./pages/Conversation";
import { ListenerPage, ListenersPage } from "./pages/Listeners";
import { OverviewPage } from "./pages/Overview";
import { PartiesPage } from "./pages/Parties";
import { PartyPage } from "./pages/Party";
import { PartyEditorPage } from "./pages/PartyEditor";
import { RevisionsPage } from "./pages/Revisions";
import { SignIn } from "./pages/SignIn";
import { TransactionsPage } from "./pages/Transactions";
import { suppressRepeatedClick } from "./components/actions";
import { Page } from "./components/layout";
import { applyTheme, Shell } from "./components/Shell";
import "./styles/base.css";
import "./styles/shell.css";
import "./styles/components.css";
import "./styles/pages.css";

function renderPage({ segments: [section = "", name, verb], query }: Route) {
  switch (section) {
    case "":
    case "overview":
      return <OverviewPage period={query.period} />;
    case "transactions":
      return name ? <ConversationPage id={name} /> : <TransactionsPage query={query} />;
    case "partners":
    case "hosts":
      if (!name) return <PartiesPage />;
      // No party's name can be a plus sign.
      if (name === "+") return <PartyEditorPage partyKind={section} />;
      return verb === "edit" ? (
        <PartyEditorPage partyKind={section} name={name} />
      ) : (
        <PartyPage partyKind={section} name={name} />
      );
    case "listeners":
      return name ? <ListenerPage name={name} after={query.after} /> : <ListenersPage />;
    case "revisions":
      return <RevisionsPage after={query.after} />;
    case "access":
      return <AccessPage />;
    case "log":
      return <AdminLogPage after={query.after} />;
    default:
      return <Page title="There is no such page" back={["Overview", "#/"]} />;
  }
}

/** The demo's link has a token in its URL fragment, which is not sent to any server or proxy. */
function loadInitialSession(): Promise<Session> {
  const { token } = getCurrentRoute().query;
  if (!token) return callApi("GET", "/v1/session");
  location.replace("#/");
  return callApi("POST", "/v1/session", { token });
}

function Console() {
  const route = useRoute();
  const [session, setSession] = useState<Session | null>();
  const [sessionError, setSessionError] = useState<Error>();
  useEffect(() => {
    loadInitialSession().then(setSession, (thrown) => {
      if (toApiError(thrown).status !== 401) setSessionError(toApiError(thrown));
      setSession(null);
    });
  }, []);
  useEvent(sessionEndedEvent, () => setSession(null));
  if (session === undefined) return null;
  if (session === null) return <SignIn onSession={setSession} sessionError={sessionError} />;
  return (
    <SessionContext.Provider value={session}>
      <Shell route={route}>{renderPage(route)}</Shell>
    </SessionContext.Provider>
  );
}

applyTheme();
addEventListener("click", suppressRepeatedClick, { capture: true });
render(<Console />, document.getElementById("app") ?? document.body);
