import { useContext, useLayoutEffect, useRef } from "preact/hooks";
import { sendRequest, sessionEndedEvent } from "../lib/api";
import { SessionContext, useApi, useEvent, useHasRole } from "../lib/hooks";
import { navigateTo, type Route, makeTransactionsUrl } from "../lib/route";
import type { GatewayNode } from "../lib/types";
import {
  ActionButton,
  DialogButton,
  type FormFieldReader,
  readSubmittedForm,
  LabelledField,
  NewPassword,
  showToast,
  Toasts,
} from "./actions";
import { Icon, type IconName } from "./Icon";
import type { Children } from "./layout";
import { SuspendedBanner } from "./SuspendedBanner";

type NavigationItem = [IconName, label: string];
const navigationItems: NavigationItem[] = [
  ["overview", "Overview"],
  ["transactions", "Transactions"],
  ["partners", "Partners"],
  ["listeners", "Listeners"],
  ["revisions", "Revisions"],
];
const adminNavigationItems: NavigationItem[] = [
  ["access", "Users and tokens"],
  ["log", "Admin log"],
];

export function applyTheme(): void {
  document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
}

function switchTheme(): void {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (localStorage.getItem("theme") ?? system) === "dark" ? "light" : "dark";
  if (next === system) localStorage.removeItem("theme");
  else localStorage.setItem("theme", next);
  applyTheme();
}

function Search({ route }: { route: Route }) {
  const input = useRef<HTMLInputElement>(null);
  const { q = "" } = route.query;
  useLayoutEffect(() => {
    if (input.current) input.current.value = q;
  }, [q]);
  useEvent("keydown", (event) => {
    if ((event as KeyboardEvent).key !== "/" || (event.target as Element).closest("input, textarea, select, dialog"))
      return;
    event.preventDefault();
    input.current?.focus();
    input.current?.select();
  });
  const filter = route.segments[0] === "transactions" ? route.query : {};
  return (
    <form
      class="search"
      role="search"
      onSubmit={(event) =>
        navigateTo(makeTransactionsUrl({ ...filter, after: "", q: readSubmittedForm(event)("q").trim() }))
      }
    >
      <Icon name="search" />
      <input
        ref={input}
        name="q"
        type="search"
        aria-label="Search"
        autocomplete="off"
        placeholder="Order number, file name or any ID"
      />
      <kbd>/</kbd>
    </form>
  );
}

function Account() {
  const { name, role, isUser } = useContext(SessionContext);
  const signOut = () => sendRequest("DELETE", "/v1/session").then(() => dispatchEvent(new Event(sessionEndedEvent)));
  const changePassword = async (getField: FormFieldReader) => {
    await sendRequest("PUT", "/v1/session/password", { current: getField("current"), password: getField("password") });
    showToast("Your password is changed, and your other sessions have ended.");
  };
  return (
    <div class="account">
      <span class="who clip">
        {name} <span class="muted">{role}</span>
      </span>
      {isUser && (
        <DialogButton
          label="Password"
          title="Change your password"
          submitLabel="Change"
          requiredRole="viewer"
          action={changePassword}
        >
          <LabelledField label="Current password">
            <input name="current" type="password" autocomplete="current-password" required />
          </LabelledField>
          <NewPassword label="New password" />
        </DialogButton>
      )}
      <ActionButton action={signOut}>Sign out</ActionButton>
      <button aria-label="Switch between light and dark" onClick={switchTheme}>
        <Icon name="theme" />
      </button>
    </div>
  );
}

export function Shell({ route, children }: Children & { route: Route }) {
  const { data: node, reload: reloadNode } = useApi<GatewayNode>("/v1/node", 10_000);
  const main = useRef<HTMLElement>(null);
  const page = route.segments.join("/");
  useLayoutEffect(() => {
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [page, route.query.after]);
  const currentSection = route.segments[0] === "hosts" ? "partners" : route.segments[0] || "overview";
  const visibleItems = useHasRole("admin") ? [...navigationItems, ...adminNavigationItems] : navigationItems;
  return (
    <div class="shell">
      <aside>
        <a class="brand" href="#/">
          <img src="icon.svg" alt="" />
          <span>
            <b>Waybill</b>
            <small class="muted">{node?.installation}</small>
          </span>
        </a>
        <nav aria-label="Main">
          {visibleItems.map(([name, label]) => (
            <a href={`#/${name}`} aria-current={name === currentSection ? "page" : undefined}>
              <Icon name={name} />
              {label}
            </a>
          ))}
        </nav>
        <small class="version muted">{node && `Version ${node.version}`}</small>
      </aside>
      <header class="top">
        <Search route={route} />
        <Account />
      </header>
      <main key={page} ref={main} class="stack" tabIndex={-1}>
        {node?.suspended && <SuspendedBanner onResumed={reloadNode} />}
        {children}
      </main>
      <Toasts />
    </div>
  );
}
