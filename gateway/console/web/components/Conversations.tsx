import { directionLabels, formatSize, formatKebabCase } from "../lib/format";
import type { Conversation } from "../lib/types";
import { Icon } from "./Icon";
import { Badge, Table, type Tone, Timestamp } from "./layout";

const finalStateTones: Record<string, Tone | undefined> = { completed: "good", failed: "bad", cancelled: "plain" };

export const hasEnded = (state: string) => state in finalStateTones;
export const getStateTone = (state: string) => finalStateTones[state] ?? "busy";
export const StateBadge = ({ state }: { state: string }) => (
  <Badge tone={getStateTone(state)}>{formatKebabCase(state)}</Badge>
);
export const ConversationLink = ({ id }: { id: string }) => (
  <a class="mono" href={`#/transactions/${id}`}>
    {id}
  </a>
);

/** Our EDI acknowledgment is its conversation's response; the request is the partner's interchange. */
export const isAcknowledgment = ({ edi }: Conversation) => edi?.kind === "acknowledgment";

function formatDocumentSize(conversation: Conversation) {
  const leg = isAcknowledgment(conversation) ? conversation.response : conversation.request;
  return leg && formatSize(leg.size);
}

function formatSummary({ request, keys = [], edi, transactionID }: Conversation): string {
  const otherKeys = keys.map(({ value }) => value).filter((value) => value !== transactionID);
  const ediKindLabel = { file: "EDI file", set: "One set", batch: "EDI batch" }[edi?.kind ?? ""];
  const labels = edi?.kind === "acknowledgment" ? ["Our acknowledgment"] : [ediKindLabel, request?.fileName];
  return [...labels, ...otherKeys].filter(Boolean).join(" · ");
}

export const Conversations = ({ rows }: { rows: Conversation[] }) => (
  <Table
    rows={rows}
    columns={[
      [
        "Transaction",
        (row) => (
          <>
            <a class="row-link clip" href={`#/transactions/${row.id}`}>
              {row.transactionID || row.id}
            </a>
            <small class="clip muted">
              {(row.state === "failed" ? row.statusMsg : undefined) ?? formatSummary(row)}
            </small>
          </>
        ),
        "wide",
      ],
      ["State", (row) => <StateBadge state={row.state} />, "tight"],
      [
        "Partner",
        (row) => (
          <span class={`direction ${row.direction}`}>
            <Icon name={row.direction} />
            <span>
              <span class="clip">{row.partner || row.subject || "unknown"}</span>
              <small class="muted">
                {directionLabels[row.direction]} {row.transport?.toUpperCase()}
              </small>
            </span>
          </span>
        ),
        "tight",
      ],
      [
        "Operation",
        (row) => (
          <>
            {row.operationID}
            <small class="muted">{row.standard}</small>
          </>
        ),
        "tight",
      ],
      ["Size", formatDocumentSize, "right"],
      ["Started", (row) => <Timestamp at={row.createdAt} />, "right"],
    ]}
  />
);
