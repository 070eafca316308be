import type { Diagnostic } from "./types";

export class ApiError extends Error {
  constructor(
    message: string,
    readonly status = 0,
    readonly problems: Diagnostic[] = [],
    readonly statusCode = 0,
  ) {
    super(message);
  }
}

export const toApiError = (thrown: unknown) => (thrown instanceof ApiError ? thrown : new ApiError(String(thrown)));

export type Query = Record<string, string | number | undefined>;

export function appendQuery(path: string, query: Query): string {
  const parameters = Object.entries(query).filter(([, value]) => value !== undefined && value !== "");
  const text = new URLSearchParams(parameters.map(([name, value]) => [name, String(value)])).toString();
  return text ? `${path}?${text}` : path;
}

/** Template tag that percent-encodes each interpolated value, so that it stays one path segment. */
export const encodePath = (literals: TemplateStringsArray, ...parts: (string | number)[]) =>
  String.raw(literals, ...parts.map(encodeURIComponent));

export const sessionEndedEvent = "waybill-session-ended";

export async function sendRequest(method: string, url: string, body?: unknown): Promise<Response> {
  const response = await fetch(`.${url}`, {
    method,
    headers: { "Waybill-Console": "1" },
    body: body === undefined ? undefined : JSON.stringify(body),
  }).catch(() => {
    throw new ApiError("The gateway does not answer. Check that it is running and can be reached from here.");
  });
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event(sessionEndedEvent));
  const problem = (await response.json().catch(() => ({}))) as {
    detail?: string;
    problems?: Diagnostic[];
    statusCode?: number;
  };
  throw new ApiError(
    problem.detail ?? `The answer was HTTP ${response.status}.`,
    response.status,
    problem.problems,
    problem.statusCode,
  );
}

export async function callApi<T>(method: string, url: string, body?: unknown): Promise<T> {
  return (await (await sendRequest(method, url, body)).json()) as T;
}

export function saveBlob(content: Blob, name: string): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(content);
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** Throws an ApiError if the request is rejected, which a plain link could not report. */
export async function downloadFile(url: string, name: string): Promise<void> {
  const response = await sendRequest("GET", url);
  const fileNameMatch = /filename="([^"]+)"/.exec(response.headers.get("Content-Disposition") ?? "");
  saveBlob(await response.blob(), fileNameMatch?.[1] ?? name);
}
