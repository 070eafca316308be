import { useMemo, useState } from "preact/hooks";
import { sendRequest, appendQuery } from "../lib/api";
import { decodeText } from "../lib/decode";
import { formatSize } from "../lib/format";
import { useHasRole } from "../lib/hooks";
import { formatHexDump, formatPlainText, prettyPrint } from "../lib/pretty_print";
import type { Leg } from "../lib/types";
import { ActionButton } from "./actions";
import { Icon } from "./Icon";
import { Badge, Card, EmptyState } from "./layout";

// A larger preview would make the page slow. The complete payload can be downloaded.
const maxPreviewBytes = 128 * 1024;
const maxPreviewLineCount = 5000;

function Document({ bytes, leg }: { bytes: Uint8Array; leg: Leg }) {
  const [isRaw, setIsRaw] = useState(false);
  const isTruncated = leg.size > bytes.length;
  const decoded = useMemo(() => decodeText(bytes, leg.contentType, isTruncated), [bytes]);
  const { format, lines } = useMemo(() => {
    if (!decoded) return formatHexDump(bytes);
    return isRaw ? formatPlainText(decoded.text) : prettyPrint(decoded.text, isTruncated);
  }, [decoded, isRaw]);
  const isPartial = isTruncated || lines.length > maxPreviewLineCount;
  return (
    <>
      <div class="actions inset">
        <Badge>{format}</Badge>
        {decoded && <Badge>{decoded.encoding}</Badge>}
        <label class="check">
          <input type="checkbox" checked={isRaw} onChange={() => setIsRaw(!isRaw)} /> As sent
        </label>
        {isPartial && <span class="muted">This is the start of {formatSize(leg.size)}. Download it to see all.</span>}
      </div>
      <pre class="document" tabIndex={0}>
        {lines.slice(0, maxPreviewLineCount).map((line) => (
          <div>{line.map(({ text, kind }) => (kind ? <span class={kind}>{text}</span> : text))}</div>
        ))}
      </pre>
    </>
  );
}

export function Payload({ title, leg }: { title: string; leg: Leg }) {
  const [bytes, setBytes] = useState<Uint8Array>();
  const isOperator = useHasRole("operator");
  const loadPayload = async () => {
    const response = await sendRequest("GET", appendQuery(leg.payloadUrl, { first: maxPreviewBytes }));
    setBytes(new Uint8Array(await response.arrayBuffer()));
  };
  const actions = isOperator && (
    <>
      {!bytes && <ActionButton action={loadPayload}>Show payload</ActionButton>}
      <a class="button" href={`.${leg.payloadUrl}`} download={leg.fileName ?? "payload"}>
        <Icon name="download" /> Download
      </a>
    </>
  );
  return (
    <Card title={title} actions={actions}>
      {bytes ? (
        <Document bytes={bytes} leg={leg} />
      ) : (
        <EmptyState title={`${leg.fileName ?? "Unnamed document"}, ${formatSize(leg.size)}`}>
          {isOperator
            ? "Viewing or downloading it is recorded in the admin log."
            : "Only an operator or admin may see it."}
        </EmptyState>
      )}
    </Card>
  );
}
