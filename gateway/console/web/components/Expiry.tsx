import { formatUtcDate, formatCount } from "../lib/format";
import { getDaysUntilExpiry, isExpiringSoon } from "../lib/trading";
import type { Certificate } from "../lib/types";
import { Badge } from "./layout";

export function Expiry({ certificate }: { certificate: Certificate }) {
  const days = getDaysUntilExpiry(certificate);
  if (days < 0)
    return (
      <Badge tone={certificate.hasSuccessor ? "plain" : "bad"}>Expired {formatUtcDate(certificate.expiresAt)}</Badge>
    );
  return isExpiringSoon(certificate) ? (
    <Badge tone="warn">In {formatCount(days, "day")}</Badge>
  ) : (
    <>{formatUtcDate(certificate.expiresAt)}</>
  );
}
