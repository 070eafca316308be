import { callApi, appendQuery } from "../lib/api";
import { formatCount, capitalize, formatKebabCase } from "../lib/format";
import { useApi } from "../lib/hooks";
import { DialogButton } from "../components/actions";
import { ConversationLink } from "../components/Conversations";
import { type Finding, Findings } from "../components/Findings";
import { Await, Badge, Card, EmptyState, Page, Pager, Table, Timestamp } from "../components/layout";

interface AdminEvent {
  at: string;
  actor: string;
  address: string;
  action: string;
  target: string;
  status: number;
  detail: string;
}

interface VerificationPage {
  conversations: number;
  findings: { kind: string; id: string; problem: string }[];
  next: string | null;
}

async function verifyAudit() {
  const findings: Finding[] = [];
  let checkedCount = 0;
  for (let after: string | null = ""; after !== null && findings.length < 100;) {
    const page: VerificationPage = await callApi("POST", appendQuery("/v1/audit/verify", { after }));
    findings.push(
      ...page.findings.map(({ kind, id, problem }): Finding => ({
        tone: "bad",
        title: `${formatKebabCase(kind)} ${id}`,
        detail: capitalize(problem),
      })),
    );
    checkedCount += page.conversations;
    after = page.next;
  }
  const intact: Finding = {
    tone: "good",
    title: "The audit is intact",
    detail: `${formatCount(checkedCount, "conversation")} checked.`,
  };
  return <Findings findings={findings.length > 0 ? findings : [intact]} />;
}

function Target({ target, detail }: AdminEvent) {
  const id = /^[0-9a-f]{8}-[0-9a-f-]{27}(?= re|$)/.exec(target)?.[0];
  return (
    <>
      {id ? <ConversationLink id={id} /> : target}
      {detail && <small class="muted">{detail}</small>}
    </>
  );
}

export function AdminLogPage({ after }: { after?: string }) {
  const resource = useApi<{ events: AdminEvent[]; next: number | null }>(
    appendQuery("/v1/admin-events", { after, limit: 50 }),
  );
  const verifyButton = (
    <DialogButton
      label="Verify the audit"
      title="Verify the audit"
      submitLabel="Verify"
      requiredRole="viewer"
      action={verifyAudit}
    >
      <p>Checks the records against the signed checkpoints. With many conversations this takes minutes.</p>
    </DialogButton>
  );
  return (
    <Page title="Admin log" subtitle="Every sign-in, change, export and view of a payload." actions={verifyButton}>
      <Await resource={resource}>
        {({ events, next }) => (
          <>
            <Card>
              {events.length === 0 ? (
                <EmptyState title="Nothing older" />
              ) : (
                <Table
                  rows={events}
                  columns={[
                    ["Action", (row) => <b>{formatKebabCase(row.action)}</b>, "tight"],
                    [
                      "Who",
                      (row) => (
                        <>
                          {row.actor || "Not signed in"}
                          <small class="muted">{row.address}</small>
                        </>
                      ),
                      "tight",
                    ],
                    ["What", (row) => <Target {...row} />, "wide"],
                    [
                      "Result",
                      ({ status }) =>
                        status < 400 ? <Badge tone="good">Done</Badge> : <Badge tone="bad">Refused {status}</Badge>,
                      "tight",
                    ],
                    ["Time", (row) => <Timestamp at={row.at} />, "right"],
                  ]}
                />
              )}
            </Card>
            <Pager after={after} next={next} getPageUrl={(page) => appendQuery("#/log", { after: page })} />
          </>
        )}
      </Await>
    </Page>
  );
}
