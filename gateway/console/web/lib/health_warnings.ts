import type { Finding } from "../components/Findings";
import { encodePath } from "./api";
import { formatNumber, formatUtcDate, formatLocalDateTime, formatCount, capitalize } from "./format";
import { makeTransactionsUrl } from "./route";
import { getDaysUntilExpiry, isExpiringSoon, getOwnerKind, getCertificateSubject } from "./trading";
import { pollErrorKey } from "./types";
import type { Certificate, GatewayNode, Listener, ClusterMember, Overview, Poll } from "./types";

// The backlog of a healthy listener rarely reaches this many messages.
const backlogWarningThreshold = 100;

/** The gateway stops counting at `largestCount`. */
export const formatCappedCount = (value: number, { largestCount }: Overview) =>
  formatNumber(value) + (value >= largestCount ? "+" : "");

export function getConversationWarnings(overview: Overview): Finding[] {
  const { failed, overdue } = overview;
  const findings: (Finding | false)[] = [
    failed > 0 && {
      tone: "bad",
      title: `${formatCappedCount(failed, overview)} failed and not resent`,
      detail: "See why, then resend one or all.",
      href: makeTransactionsUrl({ state: "failed", resent: "false", failedSince: overview.since }),
    },
    overdue > 0 && {
      tone: "warn",
      title: `${formatCappedCount(overdue, overview)} overdue`,
      detail: "Still open after an hour.",
      href: makeTransactionsUrl({ state: "open", until: "1h" }),
    },
  ];
  return findings.filter((finding) => finding !== false);
}

export function getListenerWarnings({ name, subject, kind, backlog, parked, congested }: Listener): Finding[] {
  const href = encodePath`#/listeners/${name}`;
  const findings: Finding[] = [];
  if (parked > 0)
    findings.push({
      tone: "bad",
      title: `${formatCount(parked, "message")} parked at ${name}`,
      detail: "Fix the cause, then replay.",
      href,
    });
  if (kind === "unclaimed") {
    if (backlog > 0)
      findings.push({
        tone: "warn",
        title: formatCount(backlog, "unclaimed message"),
        detail: `Nobody listens to ${subject}.`,
        href,
      });
  } else if (congested || (kind === "certified" && backlog >= backlogWarningThreshold)) {
    const detail = congested ? "It is full, and publishers are held up." : "Check that its process runs.";
    findings.push({
      tone: congested ? "bad" : "warn",
      title: `${name} has a backlog of ${formatNumber(backlog)}`,
      detail,
      href,
    });
  }
  return findings;
}

export const getBridgeWarnings = ({ bridges }: GatewayNode): Finding[] =>
  bridges.flatMap(({ name, status, since, cause }): Finding[] => {
    if (status === "down")
      return [
        {
          tone: "bad",
          title: `The bridge ${name} is down`,
          detail: `Since ${formatLocalDateTime(since)}: ${cause ?? ""}`,
        },
      ];
    return cause ? [{ tone: "warn", title: `The bridge ${name} is degraded`, detail: capitalize(cause) }] : [];
  });

export const getMemberWarnings = ({ name, state, seenAt }: ClusterMember): Finding[] =>
  state === "lost"
    ? [{ tone: "warn", title: `The node ${name} is lost`, detail: `Last seen ${formatLocalDateTime(seenAt)}.` }]
    : [];

export const getPollWarnings = ({ source, [pollErrorKey]: lastError, failing }: Poll): Finding[] =>
  lastError
    ? [{ tone: failing ? "bad" : "warn", title: "Trouble polling " + source, detail: capitalize(lastError) }]
    : [];

export function getCertificateWarnings(certificate: Certificate): Finding[] {
  if (!isExpiringSoon(certificate)) return [];
  const days = getDaysUntilExpiry(certificate);
  const partyKind = getOwnerKind(certificate);
  const ownerLabel = partyKind ? certificate.owner : `the ${certificate.owner} port`;
  return [
    {
      tone: days < 0 ? "bad" : "warn",
      title: `A certificate of ${ownerLabel} ${days < 0 ? "has expired" : `expires in ${formatCount(days, "day")}`}`,
      detail: `${getCertificateSubject(certificate)}, until ${formatUtcDate(certificate.expiresAt)}.`,
      href: partyKind && encodePath`#/${partyKind}/${certificate.owner}`,
    },
  ];
}
