import { useState } from "preact/hooks";
import { type Query, appendQuery } from "./api";
import { useEvent } from "./hooks";

export interface Route {
  segments: string[];
  query: Record<string, string>;
}

function decodeSegment(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

export function getCurrentRoute(): Route {
  const [, path = "", query = ""] = /^#?\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { segments: path.split("/").map(decodeSegment), query: Object.fromEntries(new URLSearchParams(query)) };
}

export function useRoute(): Route {
  const [route, setRoute] = useState(getCurrentRoute);
  useEvent("hashchange", () => setRoute(getCurrentRoute()));
  return route;
}

export const makeTransactionsUrl = (query: Query) => appendQuery("#/transactions", query);

export function navigateTo(hash: string): void {
  location.hash = hash;
}
