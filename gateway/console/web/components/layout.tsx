import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { formatLocalDateTime, capitalize } from "../lib/format";
import type { ApiResource } from "../lib/hooks";

export interface Children {
  children?: ComponentChildren;
}

export type Tone = "good" | "bad" | "warn" | "busy" | "plain";

interface PageProps extends Children {
  title: string;
  subtitle?: ComponentChildren;
  back?: [label: string, href: string];
  actions?: ComponentChildren;
}

export function Page({ title, subtitle, back, actions, children }: PageProps) {
  useEffect(() => {
    document.title = `${title} · Waybill`;
  }, [title]);
  return (
    <>
      <header class="page-head">
        <div>
          {back && <a href={back[1]}>← {back[0]}</a>}
          <h1>{title}</h1>
          {subtitle && <p class="muted">{subtitle}</p>}
        </div>
        <div class="actions">{actions}</div>
      </header>
      {children}
    </>
  );
}

export const Card = ({ title, actions, children }: Children & { title?: string; actions?: ComponentChildren }) => (
  <section class="card" aria-label={title}>
    {title && (
      <header>
        <h2>{title}</h2>
        <div class="actions">{actions}</div>
      </header>
    )}
    {children}
  </section>
);

export const Badge = ({ tone = "plain", children }: Children & { tone?: Tone }) => (
  <span class={`badge ${tone}`}>{children}</span>
);

export const Notice = ({ tone, children }: Children & { tone: Tone }) => (
  <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
    {children}
  </div>
);

export const ErrorNotice = ({ error }: { error?: Error }) =>
  error ? <Notice tone="bad">{capitalize(error.message)}</Notice> : null;

export const EmptyState = ({ title, children }: Children & { title: string }) => (
  <div class="empty">
    <strong>{title}</strong>
    <p class="muted">{children}</p>
  </div>
);

export const Timestamp = ({ at }: { at: string }) => (
  <time dateTime={at} title={at}>
    {formatLocalDateTime(at)}
  </time>
);

/** Renders the data of `resource`, its error, or a loading indicator. */
export function Await<T>({
  resource,
  children,
}: {
  resource: ApiResource<T>;
  children: (data: T) => ComponentChildren;
}) {
  const { data, error, reload } = resource;
  return (
    <>
      {error && (
        <Notice tone="bad">
          <span>{capitalize(error.message)}</span>
          <button onClick={reload}>Try again</button>
        </Notice>
      )}
      {data !== undefined ? children(data) : !error && <p class="loading muted">Loading…</p>}
    </>
  );
}

/** Omits the rows without a value. */
export const PropertyList = ({ rows }: { rows: [string, ComponentChildren][] }) => (
  <dl class="facts">
    {rows.map(
      ([name, value]) =>
        Boolean(value) && (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ),
    )}
  </dl>
);

export type Column<T> = [header: string, renderCell: (row: T) => ComponentChildren, style?: "right" | "tight" | "wide"];

export const Table = <T,>({ rows, columns }: { rows: T[]; columns: Column<T>[] }) => (
  <div class="table">
    <table>
      <thead>
        <tr>{columns.map(([header, , style]) => (header ? <th class={style}>{header}</th> : <td />))}</tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr>
            {columns.map(([header, renderCell, style]) => (
              <td class={style} data-label={header}>
                <div>{renderCell(row)}</div>
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  </div>
);

export function Pager({
  after,
  next,
  getPageUrl,
}: {
  after?: string;
  next: string | number | null;
  getPageUrl: (after?: string) => string;
}) {
  if (!after && next === null) return null;
  return (
    <nav class="pager actions" aria-label="Pages">
      {after && (
        <a class="button" href={getPageUrl()}>
          Newest
        </a>
      )}
      {next !== null && (
        <a class="button" href={getPageUrl(String(next))}>
          Older →
        </a>
      )}
    </nav>
  );
}
