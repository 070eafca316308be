// Tests the pretty-printing and decoding of payloads.
import assert from "node:assert/strict";
import { decodeText } from "../../gateway/console/web/lib/decode.js";
import { prettyPrint } from "../../gateway/console/web/lib/pretty_print.js";

const formatLines = (text: string) => prettyPrint(text).lines.map((line) => line.map((token) => token.text).join(""));
const isa = "ISA|00|          |00|          |ZZ|A              |ZZ|B              |270102|1200|U|00401|000000001|0|P|>";

assert.deepEqual(formatLines(`${isa}\nGS|PO\nST|850\nN1|a*b~c\nSE|3\nGE|1\nIEA|1\n`), [
  isa,
  "  GS|PO",
  "    ST|850",
  "      N1|a*b~c",
  "    SE|3",
  "  GE|1",
  "IEA|1",
]);
assert.deepEqual(formatLines("UNA:+.? 'UNB+X'\r\nUNH+1'NAD+O?'Neil??'UNT+3'UNZ+1'"), [
  "UNA:+.? '",
  "UNB+X'",
  "  UNH+1'",
  "    NAD+O?'Neil??'",
  "  UNT+3'",
  "UNZ+1'",
]);
assert.deepEqual(formatLines('<?xml version="1.0"?><a x="1>2"><b>one &amp; two</b><c/><d><![CDATA[<e>]]></d></a>'), [
  '<?xml version="1.0"?>',
  '<a x="1>2">',
  "  <b>one &amp; two</b>",
  "  <c/>",
  "  <d><![CDATA[<e>]]></d>",
  "</a>",
]);
assert.deepEqual(formatLines('{"n":12345678901234567890.10,"s":"a\\",{","e":[]}'), [
  "{",
  '  "n": 12345678901234567890.10,',
  '  "s": "a\\",{",',
  '  "e": []',
  "}",
]);

for (const text of [
  "[INFO] 12:00, all  done",
  "[1] see, above",
  "{name}: a, b",
  "UNABLE TO'SHIP",
  "ISA is short",
  "<3 you >",
])
  assert.deepEqual(
    [prettyPrint(text).format, prettyPrint(text, true).format, ...formatLines(text)],
    ["Text", "Text", text],
  );
assert.equal(prettyPrint('[{"a":[1,2],"b":"cut of', true).format, "JSON");

assert.equal(decodeText(Buffer.from("Müller ü").subarray(0, -1), "", true)?.text, "Müller ");
assert.equal(decodeText(Buffer.from("Müller"), "text/plain; charset=us-ascii")?.text, "Müller");
assert.equal(decodeText(Buffer.from("UNB+UNOD:3+\xa3", "latin1"))?.text, "UNB+UNOD:3+Ł");
assert.equal(decodeText(Buffer.from([0x89, 0x50, 0, 0, 0, 13, 1, 2])), undefined);

// For any text, including a truncated one, pretty-printing changes only whitespace.
let seed = 4130;
const pickRandom = <T>(items: ArrayLike<T>) => items[(seed = (seed * 48271) % 2147483647) % items.length];
for (let iteration = 0; iteration < 3000; iteration++) {
  const body = Array.from({ length: iteration % 60 }, () => pickRandom("<>/!?\"'{}[],:\\*~+- \nUNSTa1")).join("");
  const text = `${pickRandom(["<", "{", "[", "ISA*", "UNA", "UNB+", "ST*", "<!--", ""])}${body}`;
  assert.equal(formatLines(text).join("").replace(/\s/g, ""), text.replace(/\s/g, ""));
}
