import { callApi, downloadFile, encodePath } from "../lib/api";
import { formatInterval, directionLabels, formatLocalDateTime, capitalize, formatSize } from "../lib/format";
import { useApi } from "../lib/hooks";
import { navigateTo } from "../lib/route";
import type { Conversation, Leg } from "../lib/types";
import { ActionButton, DialogButton, showToast } from "../components/actions";
import { ConversationLink, hasEnded, isAcknowledgment, StateBadge, getStateTone } from "../components/Conversations";
import { Icon } from "../components/Icon";
import { Await, Card, PropertyList, Notice, Page, Timestamp } from "../components/layout";
import { Payload } from "../components/Payload";
import { Timeline } from "../components/Timeline";

const wasResent = ({ events = [] }: Conversation) => events.some(({ kind }) => kind === "resent-as");

function Actions({ conversation, reload }: { conversation: Conversation; reload: () => void }) {
  const { id, direction, state, partner, rejectedFormat } = conversation;
  const basePath = encodePath`/v1/conversations/${id}`;
  const resend = async () => {
    const result = await callApi<{ conversation: string; duplicate: boolean }>("POST", `${basePath}/resend`);
    showToast(
      result.duplicate
        ? "It had been delivered already, in this conversation."
        : "Resent. This is the new conversation.",
    );
    navigateTo(`#/transactions/${result.conversation}`);
  };
  const cancel = async () => {
    await callApi("POST", `${basePath}/cancel`);
    reload();
  };
  return (
    <>
      <ActionButton requiredRole="operator" action={() => downloadFile(`${basePath}/evidence`, `evidence-${id}`)}>
        <Icon name="download" /> Export evidence
      </ActionButton>
      {hasEnded(state) && (conversation.request || rejectedFormat) && (
        <DialogButton
          key="resend"
          label="Resend"
          title="Resend this document?"
          submitLabel="Resend"
          requiredRole="operator"
          action={resend}
          primary={state === "failed" && !wasResent(conversation)}
        >
          {rejectedFormat ? (
            <p>It is checked again, and delivered if it now passes.</p>
          ) : (
            <p>It goes to {direction === "outbound" ? partner : "the listeners"} again, as a new conversation.</p>
          )}
          {state === "completed" && <Notice tone="warn">It was delivered, so they will have it twice.</Notice>}
          {wasResent(conversation) && <Notice tone="warn">It has been resent before.</Notice>}
        </DialogButton>
      )}
      {!hasEnded(state) && (
        <DialogButton
          key="cancel"
          label="Cancel"
          title="Cancel this conversation?"
          submitLabel="Cancel it"
          requiredRole="operator"
          danger
          action={cancel}
        >
          <p>No more attempts are made. A transfer that is under way may still arrive.</p>
        </DialogButton>
      )}
    </>
  );
}

function Outcome({ conversation }: { conversation: Conversation }) {
  const { state, statusMsg, statusCode, deadline, events = [] } = conversation;
  const lastEvent = events.at(-1);
  const pendingText = lastEvent?.kind.endsWith("failed")
    ? lastEvent.detail
    : `waiting${deadline ? ` until ${formatLocalDateTime(deadline)}` : ""}`;
  return (
    <Notice tone={getStateTone(state)}>
      <StateBadge state={state} />
      <span>{capitalize(statusMsg ?? pendingText)}</span>
      {statusCode !== undefined && <span class="muted">Status {statusCode}</span>}
    </Notice>
  );
}

const Headers = ({ title, headers = {} }: { title: string; headers?: Record<string, string> }) =>
  Object.keys(headers).length === 0 ? null : (
    <details>
      <summary>{title}</summary>
      <PropertyList rows={Object.entries(headers).map(([name, value]) => [name, <code>{value}</code>])} />
    </details>
  );

const LegDetails = ({ title, leg }: { title: string; leg: Leg }) => (
  <Card title={title}>
    <PropertyList
      rows={[
        ["File", leg.fileName],
        ["Type", leg.contentType],
        ["Size", formatSize(leg.size)],
        ["Message-ID", leg.messageID && <code>{leg.messageID}</code>],
        ["MIC", leg.mic && <code>{leg.mic}</code>],
        ["SHA-256", <code>{leg.sha256}</code>],
      ]}
    />
    <Headers title="Headers" headers={leg.headers} />
    <Headers title="Receipt's headers" headers={leg.receiptHeaders} />
  </Card>
);

const Details = ({ conversation }: { conversation: Conversation }) => (
  <Card title="Details">
    <PropertyList
      rows={[
        [
          "Partner",
          conversation.partner && <a href={encodePath`#/partners/${conversation.partner}`}>{conversation.partner}</a>,
        ],
        ["Host", conversation.host],
        ["Subject", conversation.subject],
        ["Standard", conversation.standard],
        ["Operation", conversation.operationID],
        [
          "Business keys",
          conversation.keys?.map(({ name, value }) => (
            <p>
              {value} <span class="muted">{name}</span>
            </p>
          )),
        ],
        ["Interchange", conversation.edi?.interchangeControlNumber],
        ["Verdict", conversation.edi?.verdict],
        ["Started", <Timestamp at={conversation.createdAt} />],
        ["Duplicate", conversation.duplicate && "The same content came shortly before"],
        ["Resend of", conversation.resendOf && <ConversationLink id={conversation.resendOf} />],
        ["Part of", conversation.parent && <ConversationLink id={conversation.parent} />],
        ["Conversation", <code>{conversation.id}</code>],
      ]}
    />
  </Card>
);

function formatSubtitle({
  direction,
  partner,
  subject,
  transport,
  state,
  createdAt,
  events = [],
}: Conversation): string {
  const counterparts = {
    outbound: `to ${partner}`,
    inbound: `from ${partner || "an unknown sender"}`,
    private: `on ${subject}`,
  };
  const finalEvent = events.find(({ kind }) => kind === state);
  return [
    `${directionLabels[direction]} ${counterparts[direction]}`,
    transport?.toUpperCase(),
    finalEvent && `took ${formatInterval(createdAt, finalEvent.at)}`,
  ]
    .filter(Boolean)
    .join(" · ");
}

/** Lists the conversation's own document first. */
function listLegs(conversation: Conversation): [leg: Leg | undefined, title: string, payloadTitle: string][] {
  const { request, response } = conversation;
  return isAcknowledgment(conversation)
    ? [
        [response, "Message", "Payload"],
        [request, "Acknowledged interchange", "Acknowledged interchange's payload"],
      ]
    : [
        [request, "Message", "Payload"],
        [response, "Response", "Response's payload"],
      ];
}

export function ConversationPage({ id }: { id: string }) {
  const resource = useApi<Conversation>(encodePath`/v1/conversations/${id}`, 2000);
  const { data } = resource;
  return (
    <Page
      title={data?.transactionID || "Conversation"}
      back={["Transactions", "#/transactions"]}
      subtitle={data && formatSubtitle(data)}
      actions={data && <Actions conversation={data} reload={resource.reload} />}
    >
      <Await resource={resource}>
        {(conversation) => (
          <>
            <Outcome conversation={conversation} />
            <div class="columns">
              <div class="stack">
                <Card title="Timeline">
                  <Timeline conversation={conversation} />
                </Card>
                {conversation.rejectedFormat && conversation.rejectedFormat !== "document" && (
                  <Notice tone="warn">The payload is the message as it was received. It has not been verified.</Notice>
                )}
                {listLegs(conversation).map(([leg, , title]) => leg && <Payload key={title} title={title} leg={leg} />)}
              </div>
              <div class="stack">
                <Details conversation={conversation} />
                {listLegs(conversation).map(([leg, title]) => leg && <LegDetails title={title} leg={leg} />)}
              </div>
            </div>
          </>
        )}
      </Await>
    </Page>
  );
}
