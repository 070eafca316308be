// Pretty-prints a document as lines of tokens. Values are not parsed, so every character is shown as it was sent.

export interface Token {
  text: string;
  kind?: "name" | "mark" | "text";
}

export interface Layout {
  format: string;
  lines: Token[][];
}

const makeIndent = (depth: number): Token => ({ text: "  ".repeat(Math.max(0, Math.min(depth, 40))) });

/** Splits `text` after each `separator` that `release` does not escape. */
function splitAfterSeparator(text: string, separator: string, release: string): string[] {
  const parts = [];
  let start = 0;
  for (let index = 0; index < text.length; index++) {
    if (text[index] === release) index++;
    else if (text[index] === separator) parts.push(text.slice(start, (start = index + 1)));
  }
  return start < text.length ? [...parts, text.slice(start)] : parts;
}

function formatEdi(format: string, text: string, elementSeparator: string, terminator: string, release = ""): Layout {
  let depth = 0;
  const segments = splitAfterSeparator(text, terminator, release).map((segment) =>
    segment.replace(/^[\r\n]+|[\r\n]+$/g, ""),
  );
  const lines = segments.filter(Boolean).map((segment): Token[] => {
    const tag = segment.startsWith("UNA") ? "UNA" : (/^[A-Z0-9]*/.exec(segment)?.[0] ?? "");
    if (/^(IEA|GE|SE|UNZ|UNE|UNT)$/.test(tag)) depth--;
    const start = makeIndent(/^(ISA|GS|ST|UNB|UNG|UNH)$/.test(tag) ? depth++ : depth);
    const elements = splitAfterSeparator(segment.slice(tag.length), elementSeparator, release).flatMap(
      (part): Token[] =>
        [elementSeparator, terminator].includes(part.slice(-1))
          ? [{ text: part.slice(0, -1) }, { text: part.slice(-1), kind: "mark" }]
          : [{ text: part }],
    );
    return [start, { text: tag, kind: "name" }, ...elements];
  });
  return { format, lines };
}

function formatXml(text: string): Layout {
  const lexemes = text.match(/<!--[^]*?(?:-->|$)|<!\[CDATA\[[^]*?(?:\]\]>|$)|<(?:"[^"<]*"|'[^'<]*'|[^<>"'])*>?|[^<]+/g);
  const lines: Token[][] = [];
  let depth = 0;
  let inLeaf = false;
  for (const lexeme of lexemes ?? []) {
    if (!lexeme.trim()) continue;
    const isTag = /^<[^!?]/.test(lexeme);
    const isClosingTag = lexeme.startsWith("</");
    const isText = !lexeme.startsWith("<") || lexeme.startsWith("<![");
    if (isClosingTag) depth--;
    if (!(inLeaf && (isClosingTag || isText))) lines.push([makeIndent(depth)]);
    const tokens = isTag
      ? lexeme.split(/("[^"]*")/).map((part, index): Token => ({ text: part, kind: index % 2 ? "text" : "name" }))
      : [{ text: lexeme, kind: isText ? undefined : "mark" } satisfies Token];
    lines.at(-1)?.push(...tokens);
    if (!isText) inLeaf = isTag && !isClosingTag && !lexeme.endsWith("/>");
    if (!isText && inLeaf) depth++;
  }
  return { format: "XML", lines };
}

const tokenizeJson = (text: string): string[] => text.match(/"(?:\\[^]|[^"\\])*"?|[{}[\],:]|[^\s"{}[\],:]+/g) ?? [];

/** A truncated text is tested up to its last comma, with the brackets that are open there closed. */
function isJson(text: string, isTruncated: boolean): boolean {
  const tokens = tokenizeJson(text);
  if (isTruncated) {
    tokens.length = Math.max(tokens.lastIndexOf(","), 1);
    const closers: string[] = [];
    for (const token of tokens) {
      if (token === "{" || token === "[") closers.push(token === "{" ? "}" : "]");
      if (token === "}" || token === "]") closers.pop();
    }
    tokens.push(closers.reverse().join(""));
  }
  try {
    JSON.parse(tokens.join(" "));
    return true;
  } catch {
    return false;
  }
}

function formatJson(text: string): Layout {
  const lexemes = tokenizeJson(text);
  const lines: Token[][] = [[]];
  let depth = 0;
  const isOpeningBracket = (lexeme = "") => lexeme === "{" || lexeme === "[";
  const isClosingBracket = (lexeme = "") => lexeme === "}" || lexeme === "]";
  lexemes.forEach((lexeme, index) => {
    if (isClosingBracket(lexeme) && !isOpeningBracket(lexemes[index - 1])) lines.push([makeIndent(--depth)]);
    const kind = lexemes[index + 1] === ":" ? "name" : lexeme.startsWith('"') ? "text" : undefined;
    lines.at(-1)?.push({ text: lexeme === ":" ? ": " : lexeme, kind });
    if (isOpeningBracket(lexeme) && !isClosingBracket(lexemes[index + 1])) lines.push([makeIndent(++depth)]);
    if (lexeme === ",") lines.push([makeIndent(depth)]);
  });
  return { format: "JSON", lines };
}

export const formatPlainText = (text: string): Layout => ({
  format: "Text",
  lines: text.split(/\r?\n/).map((line) => [{ text: line }]),
});

export function formatHexDump(bytes: Uint8Array): Layout {
  const lines: Token[][] = [];
  for (let offset = 0; offset < bytes.length; offset += 16) {
    const row = [...bytes.subarray(offset, offset + 16)];
    lines.push([
      {
        text: row
          .map((byte) => byte.toString(16).padStart(2, "0"))
          .join(" ")
          .padEnd(50),
      },
      { text: String.fromCharCode(...row).replace(/[^ -~]/g, "."), kind: "mark" },
    ]);
  }
  return { format: "Binary", lines };
}

export function prettyPrint(content: string, isTruncated = false): Layout {
  const text = content.trimStart();
  if (/^ISA(\W)\d\d\1/.test(text)) {
    const elementSeparator = text.charAt(3);
    return formatEdi(
      "X12",
      text,
      elementSeparator,
      text.charAt(text.split(elementSeparator, 16).join(elementSeparator).length + 2),
    );
  }
  if (/^UNA[^]{6}\s*UN[BH]/.test(text))
    return formatEdi("EDIFACT", text, text.charAt(4), text.charAt(8), text.charAt(6).trim());
  if (/^UN[BH]\+/.test(text)) return formatEdi("EDIFACT", text, "+", "'", "?");
  if (text.startsWith("ST*")) return formatEdi("X12", text, "*", "~");
  if (/^<(\?|!|[\p{L}_][\p{L}\d_.:-]*[\s/>])/u.test(text)) return formatXml(text);
  return /^[{[]/.test(text) && isJson(text, isTruncated) ? formatJson(text) : formatPlainText(content);
}
