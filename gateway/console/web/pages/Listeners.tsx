import { callApi, encodePath, appendQuery } from "../lib/api";
import { formatNumber, formatCount, formatSize, formatKebabCase } from "../lib/format";
import { useApi } from "../lib/hooks";
import type { Listener } from "../lib/types";
import { ActionButton, DialogButton, showToast } from "../components/actions";
import { Await, Badge, Card, EmptyState, PropertyList, Notice, Page, Table } from "../components/layout";

interface ParkedMessage {
  sequence: number;
  subject: string;
  attempt: number;
  size: number;
  reason: string;
  fields: { transactionID?: string; conversation?: string };
}

const pageSize = 100;
const getDisplayName = (listener: Listener) => (listener.kind === "unclaimed" ? "Unclaimed messages" : listener.name);

function Health({ listener }: { listener: Listener }) {
  if (listener.congested) return <Badge tone="bad">Full</Badge>;
  if (listener.parked > 0) return <Badge tone="bad">Parked messages</Badge>;
  if (listener.backlog === 0) return <Badge tone="good">Up to date</Badge>;
  return listener.kind === "unclaimed" ? <Badge tone="warn">Nobody listens</Badge> : <Badge tone="busy">Backlog</Badge>;
}

export function ListenersPage() {
  const resource = useApi<{ listeners: Listener[] }>("/v1/listeners", 3000);
  return (
    <Page title="Listeners" subtitle="The private processes that take messages, and what waits for them.">
      <Await resource={resource}>
        {({ listeners }) => (
          <Card>
            {listeners.length === 0 ? (
              <EmptyState title="No listeners yet">
                A process becomes one by listening under a name: <code>waybill listen SUBJECT --name NAME</code>.
              </EmptyState>
            ) : (
              <Table
                rows={listeners}
                columns={[
                  [
                    "Listener",
                    (row) => (
                      <>
                        <a class="row-link" href={encodePath`#/listeners/${row.name}`}>
                          {getDisplayName(row)}
                        </a>
                        <small class="muted">{row.description}</small>
                      </>
                    ),
                  ],
                  ["Subject", (row) => <code>{row.subject}</code>],
                  ["Kind", (row) => formatKebabCase(row.kind), "tight"],
                  ["State", (row) => <Health listener={row} />, "tight"],
                  ["Backlog", (row) => formatNumber(row.backlog), "right"],
                  ["Parked", (row) => formatNumber(row.parked), "right"],
                ]}
              />
            )}
          </Card>
        )}
      </Await>
    </Page>
  );
}

export function ListenerPage({ name, after }: { name: string; after?: string }) {
  const basePath = encodePath`/v1/listeners/${name}`;
  const listener = useApi<Listener>(basePath, 3000);
  const parked = useApi<{ messages: ParkedMessage[] }>(
    appendQuery(`${basePath}/parked`, { after, limit: pageSize }),
    3000,
  );
  const runListenerAction = async (verb: string, toastPrefix: string, body?: object) => {
    const response = await callApi<{ replayed?: number; givenUp?: number }>("POST", `${basePath}/${verb}`, body);
    showToast(`${toastPrefix} ${formatCount(response.replayed ?? response.givenUp ?? 0, "message")}.`);
    listener.reload();
    parked.reload();
  };
  const discardBacklogButton = Boolean(listener.data?.backlog) && (
    <DialogButton
      label="Give up backlog"
      title="Give up this backlog?"
      submitLabel="Give it up"
      requiredRole="operator"
      danger
      action={() => runListenerAction("give-up", "Gave up")}
    >
      <p>
        Its messages are no longer delivered to this listener. Their conversations stay in the audit, and can be resent.
      </p>
      <p>Parked messages are kept.</p>
    </DialogButton>
  );
  const parkedActions = Boolean(listener.data?.parked) && (
    <>
      <ActionButton requiredRole="operator" action={() => runListenerAction("replay", "Replayed")}>
        Replay all
      </ActionButton>
      <DialogButton
        label="Discard parked"
        title="Discard the parked messages?"
        submitLabel="Discard them"
        requiredRole="operator"
        danger
        action={() => runListenerAction("give-up", "Discarded", { parked: true })}
      >
        <p>They can no longer be replayed. Their conversations stay in the audit, and can be resent.</p>
      </DialogButton>
    </>
  );
  return (
    <Page
      title={listener.data ? getDisplayName(listener.data) : name}
      back={["Listeners", "#/listeners"]}
      subtitle={listener.data?.description}
      actions={discardBacklogButton}
    >
      <Await resource={listener}>
        {(details) => (
          <>
            {details.kind === "unclaimed" && (
              <Notice tone="warn">These wait until a certified listener matches their subject.</Notice>
            )}
            <Card>
              <PropertyList
                rows={[
                  ["State", <Health listener={details} />],
                  ["Subject", <code>{details.subject}</code>],
                  ["Kind", formatKebabCase(details.kind)],
                  ["Backlog", formatCount(details.backlog, "message")],
                  ["Parked", formatCount(details.parked, "message")],
                ]}
              />
            </Card>
            <Card title="Parked messages" actions={parkedActions}>
              <Await resource={parked}>
                {({ messages }) => (
                  <>
                    <ParkedTable
                      messages={messages}
                      replay={(sequence) => runListenerAction("replay", "Replayed", { sequences: [sequence] })}
                    />
                    {messages.length === pageSize && (
                      <p class="inset">
                        <a href={appendQuery(encodePath`#/listeners/${name}`, { after: messages.at(-1)?.sequence })}>
                          Later ones →
                        </a>
                      </p>
                    )}
                  </>
                )}
              </Await>
            </Card>
          </>
        )}
      </Await>
    </Page>
  );
}

const ParkedTable = ({
  messages,
  replay,
}: {
  messages: ParkedMessage[];
  replay: (sequence: number) => Promise<void>;
}) =>
  messages.length === 0 ? (
    <EmptyState title="None are parked">
      A message that keeps failing is set aside here, so that the others can go on.
    </EmptyState>
  ) : (
    <Table
      rows={messages}
      columns={[
        [
          "Transaction",
          ({ fields: { transactionID, conversation = "" }, subject }) => (
            <>
              <a href={encodePath`#/transactions/${conversation}`}>{transactionID ?? conversation}</a>
              <small class="muted">{subject}</small>
            </>
          ),
        ],
        ["Last reason", (row) => row.reason],
        ["Attempts", (row) => row.attempt, "right"],
        ["Size", (row) => formatSize(row.size), "right"],
        [
          "",
          (row) => (
            <ActionButton requiredRole="operator" action={() => replay(row.sequence)}>
              Replay
            </ActionButton>
          ),
          "right",
        ],
      ]}
    />
  );
