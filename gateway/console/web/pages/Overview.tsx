import { appendQuery } from "../lib/api";
import {
  getBridgeWarnings,
  getCertificateWarnings,
  getConversationWarnings,
  getListenerWarnings,
  getMemberWarnings,
  getPollWarnings,
  formatCappedCount,
} from "../lib/health_warnings";
import { formatNumber, directionLabels } from "../lib/format";
import { useApi } from "../lib/hooks";
import { makeTransactionsUrl } from "../lib/route";
import type { Certificate, ConversationPage, GatewayNode, Listener, ClusterMember, Overview, Poll } from "../lib/types";
import { Chart } from "../components/Chart";
import { Conversations } from "../components/Conversations";
import { type Finding, Findings } from "../components/Findings";
import { Await, Card, EmptyState, ErrorNotice, Page } from "../components/layout";

const pollIntervalMs = 5000;
const maxFindingCount = 12;

function HealthWarnings({ overview }: { overview: Overview }) {
  const listeners = useApi<{ listeners: Listener[] }>("/v1/listeners", pollIntervalMs);
  const node = useApi<GatewayNode>("/v1/node", pollIntervalMs);
  const certificates = useApi<{ certificates: Certificate[] }>("/v1/certificates", 300_000);
  const polls = useApi<{ polls: Poll[] }>("/v1/polls", pollIntervalMs);
  const members = useApi<{ nodes: ClusterMember[] }>("/v1/nodes", pollIntervalMs);
  const sources = [listeners, node, members, polls, certificates];
  const findings = [
    ...getConversationWarnings(overview),
    ...(node.data ? getBridgeWarnings(node.data) : []),
    ...(members.data?.nodes.flatMap(getMemberWarnings) ?? []),
    ...(polls.data?.polls.flatMap(getPollWarnings) ?? []),
    ...(listeners.data?.listeners.flatMap(getListenerWarnings) ?? []),
    ...(certificates.data?.certificates.flatMap(getCertificateWarnings) ?? []),
  ].sort((left, right) => Number(right.tone === "bad") - Number(left.tone === "bad"));
  const healthyFinding: Finding = {
    tone: "good",
    title: "All is well",
    detail: "No failure of this period is left to resend, and nothing is stuck or about to expire.",
  };
  const isLoaded = sources.every(({ data, error }) => data && !error);
  return (
    <Card title="Needs attention">
      <ErrorNotice error={sources.find(({ error }) => error)?.error} />
      <Findings
        findings={
          findings.length === 0 && isLoaded && !node.data?.suspended
            ? [healthyFinding]
            : findings.slice(0, maxFindingCount)
        }
      />
      {findings.length > maxFindingCount && (
        <p class="inset muted">And {formatNumber(findings.length - maxFindingCount)} more.</p>
      )}
    </Card>
  );
}

function Tiles({ overview }: { overview: Overview }) {
  const { since } = overview;
  const sumTraffic = (key: "outbound" | "inbound" | "failed") =>
    overview.traffic.reduce((sum, bar) => sum + bar[key], 0);
  const renderTile = (label: string, value: string, href: string, tone = "") => (
    <a class={`card tile ${tone}`} href={href}>
      <span class="muted">{label}</span>
      <b>{value}</b>
    </a>
  );
  return (
    <div class="tiles">
      {renderTile(
        "Outbound",
        formatNumber(sumTraffic("outbound")),
        makeTransactionsUrl({ direction: "outbound", since }),
      )}
      {renderTile("Inbound", formatNumber(sumTraffic("inbound")), makeTransactionsUrl({ direction: "inbound", since }))}
      {renderTile(
        "Failed",
        formatNumber(sumTraffic("failed")),
        makeTransactionsUrl({ state: "failed", failedSince: since }),
        sumTraffic("failed") > 0 ? "bad" : "",
      )}
      {renderTile("Open now", formatCappedCount(overview.open, overview), makeTransactionsUrl({ state: "open" }))}
    </div>
  );
}

export function OverviewPage({ period = "24h" }: { period?: string }) {
  const resource = useApi<Overview>(appendQuery("/v1/overview", { period }), pollIntervalMs);
  const latest = useApi<ConversationPage>("/v1/conversations?limit=8", pollIntervalMs).data?.conversations;
  const periodSelector = (
    <nav class="periods" aria-label="Period">
      {["1h", "24h", "7d", "30d"].map((option) => (
        <a href={`#/overview?period=${option}`} aria-current={option === period || undefined}>
          {option}
        </a>
      ))}
    </nav>
  );
  return (
    <Page title="Overview" actions={periodSelector}>
      <Await resource={resource}>
        {(overview) => (
          <>
            <Tiles overview={overview} />
            <div class="columns overview">
              <Card title="Traffic">
                <Chart
                  overview={overview}
                  series={(["outbound", "inbound", "private"] as const).map((key) => [key, directionLabels[key]])}
                  getListUrl={(since, until) => makeTransactionsUrl({ since, until })}
                />
                <Chart
                  overview={overview}
                  series={[["failed", "Failed"]]}
                  getListUrl={(failedSince, failedUntil) =>
                    makeTransactionsUrl({ state: "failed", failedSince, failedUntil })
                  }
                />
              </Card>
              <HealthWarnings overview={overview} />
            </div>
            <Card title="Latest transactions" actions={<a href="#/transactions">See all</a>}>
              {latest?.length === 0 ? (
                <EmptyState title="Nothing has been traded yet">
                  Start by <a href="#/partners">adding a host and a partner</a>.
                </EmptyState>
              ) : (
                latest && <Conversations rows={latest} />
              )}
            </Card>
          </>
        )}
      </Await>
    </Page>
  );
}
