// Detects a payload's character encoding.

export interface DecodedText {
  text: string;
  encoding: string;
}

/** By the syntax identifier in an EDIFACT UNB segment. */
const edifactEncodings: Record<string, string | undefined> = {
  UNOD: "ISO-8859-2",
  UNOE: "ISO-8859-5",
  UNOF: "ISO-8859-7",
  UNOG: "ISO-8859-3",
  UNOH: "ISO-8859-4",
  UNOI: "ISO-8859-6",
  UNOJ: "ISO-8859-8",
  UNOK: "ISO-8859-9",
};

/** By a byte order mark, or by the zero bytes of ASCII characters in UTF-16. */
function detectUnicodeEncoding(bytes: Uint8Array): string | undefined {
  const [first, second, third] = bytes;
  if (first === 0xef && second === 0xbb && third === 0xbf) return "UTF-8";
  if (first === 0xff && second === 0xfe) return "UTF-16LE";
  if (first === 0xfe && second === 0xff) return "UTF-16BE";
  const sample = bytes.subarray(0, 256);
  const countZeros = (parity: number) => sample.filter((byte, index) => byte === 0 && index % 2 === parity).length;
  if (countZeros(1) > sample.length / 4) return "UTF-16LE";
  return countZeros(0) > sample.length / 4 ? "UTF-16BE" : undefined;
}

/** Undefined for an unknown `encoding` or bytes that are invalid in it. */
function tryDecode(bytes: Uint8Array, encoding: string, isTruncated: boolean): string | undefined {
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes, { stream: isTruncated });
  } catch {
    return undefined;
  }
}

/** X12 uses control characters as delimiters, so a few of them do not make a payload binary. */
function isBinary(text: string): boolean {
  const controlCount = text.match(/[^\s\P{Cc}]/gu)?.length ?? 0;
  return text.includes("\0") || (controlCount > text.length / 20 && !/^\s*(ISA|UN[ABH]|ST)/.test(text));
}

/** Undefined for binary data. With `isTruncated`, `bytes` may end inside a character. */
export function decodeText(bytes: Uint8Array, contentType = "", isTruncated = false): DecodedText | undefined {
  const prefix = String.fromCharCode(...bytes.subarray(0, 256));
  const charset = /;\s*charset="?([\w.:-]+)/i.exec(contentType)?.[1];
  const xmlEncoding = /^\s*<\?xml[^>]*encoding\s*=\s*["'](?!utf-16)([\w.:-]+)/i.exec(prefix)?.[1];
  const candidates = [
    detectUnicodeEncoding(bytes),
    // A browser decodes these as Windows-1252, which would accept mislabeled UTF-8.
    ...[charset, xmlEncoding].filter((label) => !/^(us-)?ascii$/i.test(label ?? "")),
    "UTF-8",
    edifactEncodings[/UNB\W(UNO[A-Z])/.exec(prefix)?.[1] ?? ""],
    "Windows-1252",
  ];
  for (const encoding of candidates) {
    const text = encoding && tryDecode(bytes, encoding, isTruncated);
    if (encoding && text !== undefined) return isBinary(text) ? undefined : { text, encoding };
  }
  return undefined;
}
