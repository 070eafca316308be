import { useState } from "preact/hooks";
import { callApi, downloadFile, type Query, appendQuery } from "../lib/api";
import { directionLabels, formatLocalIsoTime, formatCount, formatKebabCase } from "../lib/format";
import { useApi } from "../lib/hooks";
import { navigateTo, makeTransactionsUrl } from "../lib/route";
import type { ConversationPage, Revision } from "../lib/types";
import { ActionButton, DialogButton, LabelledField } from "../components/actions";
import { ConversationLink, Conversations, hasEnded } from "../components/Conversations";
import { Icon } from "../components/Icon";
import { Await, Card, EmptyState, Notice, Page, Pager } from "../components/layout";

type Filter = Record<string, string | undefined>;
type Options = [value: string, label: string][];

const states = [
  "completed",
  "failed",
  "cancelled",
  "open",
  "pending",
  "awaiting-receipt",
  "awaiting-response",
  "awaiting-confirmation",
  "awaiting-acknowledgment",
];
const periods: Options = [
  ["1h", "Last hour"],
  ["24h", "Last 24 hours"],
  ["7d", "Last 7 days"],
  ["30d", "Last 30 days"],
];
const makeOptions = (names: string[]): Options => [...new Set(names)].sort().map((name) => [name, name]);

function Filters({ filter }: { filter: Filter }) {
  const trading = useApi<Revision>("/v1/revisions/latest").data?.trading;
  const agreements = trading?.agreements ?? [];
  const updateFilter = (changes: Filter) => navigateTo(makeTransactionsUrl({ ...filter, ...changes }));
  const [isRangeSelected, setIsRangeSelected] = useState(false);
  const showsRange =
    isRangeSelected || Boolean(filter.until) || Boolean(filter.since && !periods.some(([key]) => key === filter.since));
  const renderSelect = (label: string, value = "", options: Options, onSelect: (value: string) => void) => (
    <LabelledField label={label}>
      <select value={value} onChange={(event) => onSelect(event.currentTarget.value)}>
        <option value="">Any</option>
        {options.map(([key, text]) => (
          <option value={key}>{text}</option>
        ))}
        {value && !options.some(([key]) => key === value) && <option>{value}</option>}
      </select>
    </LabelledField>
  );
  const renderFilter = (label: string, key: string, options: Options) =>
    renderSelect(label, filter[key], options, (value) =>
      // The time of failure would hide every conversation in another state.
      updateFilter({ ...(key === "state" && { failedSince: "", failedUntil: "" }), [key]: value }),
    );
  const renderTimeBound = (label: string, key: string) => {
    const boundText = filter[key] ?? "";
    const isRelative = /^\d+[a-z]+$/.test(boundText);
    return (
      <LabelledField label={label} hint={isRelative ? `${boundText} ago` : undefined}>
        <input
          type="datetime-local"
          value={isRelative ? "" : formatLocalIsoTime(boundText).slice(0, 16)}
          onChange={({ currentTarget: { value } }) => updateFilter({ [key]: value && new Date(value).toISOString() })}
        />
      </LabelledField>
    );
  };
  const choosePeriod = (value: string) => {
    setIsRangeSelected(value === "range");
    updateFilter({ since: value === "range" ? "" : value, until: "" });
  };
  const operations = agreements.flatMap((agreement) => Object.keys(agreement.operations ?? {}));
  return (
    <div class="filters" role="group" aria-label="Filters">
      {renderFilter("Partner", "partner", makeOptions(Object.keys(trading?.partners ?? {})))}
      {renderFilter("Direction", "direction", Object.entries(directionLabels))}
      {filter.role && renderFilter("Role", "role", [])}
      {renderFilter(
        "State",
        "state",
        states.map((state) => [state, formatKebabCase(state)]),
      )}
      {renderFilter("Standard", "standard", makeOptions(agreements.map((agreement) => agreement.standard ?? "EZComm")))}
      {renderFilter("Operation", "operationID", makeOptions(["BC/1.0/Notify", ...operations]))}
      {renderFilter("Resent", "resent", [
        ["false", "Not resent"],
        ["true", "Resent"],
      ])}
      {renderSelect(
        "Time",
        showsRange ? "range" : filter.since,
        [...periods, ["range", "From … until …"]],
        choosePeriod,
      )}
      {showsRange && renderTimeBound("From", "since")}
      {showsRange && renderTimeBound("Until", "until")}
      {filter.failedSince && renderTimeBound("Failed from", "failedSince")}
      {filter.failedUntil && renderTimeBound("Failed until", "failedUntil")}
    </div>
  );
}

interface BulkActionResult {
  done: string[];
  skipped: { id: string; detail: string }[];
  next: string | null;
}

function BulkAction({ filter, state, reload }: { filter: Query; state: string; reload: () => void }) {
  const [action, verb, pastTense] = hasEnded(state)
    ? ["resend", "Resend", "Resent"]
    : ["cancel", "Cancel", "Cancelled"];
  const [progress, setProgress] = useState(0);
  const runBulkAction = async () => {
    let doneCount = 0;
    const skipped: BulkActionResult["skipped"] = [];
    for (let after: string | null = ""; after !== null;) {
      const page: BulkActionResult = await callApi(
        "POST",
        appendQuery(`/v1/conversations/${action}`, { ...filter, after }),
      );
      setProgress((doneCount += page.done.length));
      skipped.push(...page.skipped);
      after = page.next;
    }
    setProgress(0);
    reload();
    return (
      <>
        <Notice tone={skipped.length ? "warn" : "good"}>
          {pastTense} {formatCount(doneCount, "conversation")}
          {skipped.length > 0 && `, and skipped ${skipped.length}`}.
        </Notice>
        {skipped.slice(0, 10).map(({ id, detail }) => (
          <p>
            <ConversationLink id={id} /> {detail}
          </p>
        ))}
      </>
    );
  };
  return (
    <DialogButton
      label={`${verb} all`}
      title={`${verb} all that match this filter?`}
      submitLabel={`${verb} all`}
      requiredRole="operator"
      danger
      action={runBulkAction}
    >
      <p>
        This reaches every {formatKebabCase(state).toLowerCase()} conversation that matches, also those on older pages.
      </p>
      <p>
        {action === "resend"
          ? "Those that were resent before are left out."
          : "An EDI batch is cancelled with all its requests."}
      </p>
      {state === "completed" && (
        <Notice tone="warn">These were delivered, so their receivers will have them twice.</Notice>
      )}
      {progress > 0 && (
        <p role="status">
          {pastTense} {progress} so far…
        </p>
      )}
    </DialogButton>
  );
}

export function TransactionsPage({ query }: { query: Filter }) {
  const { after, ...filter } = query;
  const resource = useApi<ConversationPage>(
    appendQuery("/v1/conversations", { ...query, limit: 50 }),
    after ? 0 : 5000,
  );
  const isFiltered = Object.keys(filter).length > 0;
  const actions = (
    <>
      {isFiltered && (
        <a class="button" href="#/transactions">
          Clear filters
        </a>
      )}
      {filter.state && <BulkAction filter={filter} state={filter.state} reload={resource.reload} />}
      <ActionButton action={() => downloadFile(appendQuery("/v1/conversations.csv", filter), "transactions.csv")}>
        <Icon name="download" /> Export CSV
      </ActionButton>
    </>
  );
  return (
    <Page
      title="Transactions"
      actions={actions}
      subtitle={filter.q ? `Matching “${filter.q}”` : "Every conversation, newest first."}
    >
      <Filters filter={filter} />
      <Await resource={resource}>
        {({ conversations, next, partial }) => (
          <>
            {partial && (
              <Notice tone="warn">Too many start with “{filter.q}” to list them all. Type more of it.</Notice>
            )}
            <Card>
              {conversations.length > 0 ? (
                <Conversations rows={conversations} />
              ) : isFiltered ? (
                <EmptyState title="Nothing matches">
                  Search takes the start of a transaction ID, file name, Message-ID or business key, or a number in one.
                  Try fewer filters.
                </EmptyState>
              ) : (
                <EmptyState title="No transactions yet">
                  <a href="#/partners">Add a partner</a>, then try <code>waybill send FILE --to PARTNER</code>.
                </EmptyState>
              )}
            </Card>
            <Pager after={after} next={next} getPageUrl={(page) => makeTransactionsUrl({ ...filter, after: page })} />
          </>
        )}
      </Await>
    </Page>
  );
}
