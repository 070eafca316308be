import { createContext } from "preact";
import { useContext, useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { type ApiError, toApiError, callApi } from "./api";
import { type Role, roles, type Session } from "./types";

export interface ApiResource<T> {
  data?: T;
  error?: ApiError;
  reload: () => void;
}

/** Loads `target`, and polls it every `pollIntervalMs` while the page is visible. An error keeps the last data. */
export function useApi<T>(target: string, pollIntervalMs = 0): ApiResource<T> {
  const [state, setState] = useState<{ target?: string; data?: T; error?: ApiError }>({});
  const [reloadCount, setReloadCount] = useState(0);
  useEffect(() => {
    let isActive = true;
    let timer = 0;
    const scheduleLoad = () => {
      if (isActive && pollIntervalMs)
        timer = setTimeout(() => (document.hidden ? scheduleLoad() : void load()), pollIntervalMs);
    };
    const load = async () => {
      try {
        const data = await callApi<T>("GET", target);
        if (isActive) setState({ target, data });
      } catch (thrown) {
        if (isActive)
          setState((previous) => ({ ...(previous.target === target && previous), target, error: toApiError(thrown) }));
      }
      scheduleLoad();
    };
    void load();
    return () => {
      isActive = false;
      clearTimeout(timer);
    };
  }, [target, pollIntervalMs, reloadCount]);
  return { ...(state.target === target && state), reload: () => setReloadCount((previous) => previous + 1) };
}

/** Runs one asynchronous action at a time, and stores its error. */
export function useAsyncAction() {
  const [busy, setBusy] = useState(false);
  const [error, setError] = useState<ApiError>();
  // `busy` changes only with the next render, which a second event can precede.
  const isRunning = useRef(false);
  const run = (action: () => Promise<unknown>) => {
    if (isRunning.current) return;
    isRunning.current = true;
    setBusy(true);
    setError(undefined);
    action()
      .catch((thrown) => setError(toApiError(thrown)))
      .finally(() => {
        isRunning.current = false;
        setBusy(false);
      });
  };
  return { busy, error, run };
}

export function useEvent(name: string, listener: (event: Event) => void): void {
  // A layout effect registers `listener` before the paint, so that no event on a visible element is missed.
  useLayoutEffect(() => {
    addEventListener(name, listener);
    return () => removeEventListener(name, listener);
  }, [name, listener]);
}

export const SessionContext = createContext<Session>({ name: "", role: "viewer", isUser: false });

export function useHasRole(role: Role): boolean {
  return roles.indexOf(useContext(SessionContext).role) >= roles.indexOf(role);
}
