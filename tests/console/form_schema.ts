// Checks that the gateway stores every field and option of the form schema unchanged.
import assert from "node:assert/strict";
import type { Field } from "../../gateway/console/web/forms/field.js";
import { makeAgreementFields, partyFields } from "../../gateway/console/web/forms/schema.js";
import type { Json, Section } from "../../gateway/console/web/lib/types.js";
import { callApi, getLatestRevision, getValue } from "./scenario.js";

type Path = (string | number)[];

const pem = { certificate: getValue("certificate"), key: getValue("key") };
const login = { user: "someone", password: "their password" };
const noLogin = { user: undefined, password: undefined };
const duration = "7m";
const schema = '<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema"><xs:element name="a"/></xs:schema>';

/** By "parent.key", or by key. A new text field needs an entry here. */
const samples: Record<string, Json | undefined> = {
  ...login,
  ...pem,
  as2_id: "SAMPLE",
  email: "sample@example.org",
  id: "SAMPLE",
  qualifier: "01",
  from: "2020-06-01",
  until: "2099-06-01",
  "windows.from": "08:00",
  "windows.until": "17:30",
  days: ["mon-fri"],
  time_zone: "Europe/Berlin",
  trust: pem.certificate,
  host_key: [`SHA256:${"B".repeat(43)}`],
  key_password: "a key password",
  bearer_token: "a-token",
  proxy: "http://127.0.0.1:1",
  marker: ".ok",
  file_name: "order.xml",
  pattern: "*.xml",
  move_to: "archive",
  set_aside: "Rejected",
  receipt_urls: ["https://127.0.0.1:1/mdn"],
  connections: "3",
  count: "3",
  first_control_number: "3",
  at: "17:30",
  group_version: "005010",
  group_sender: "SAMPLE",
  group_receiver: "SAMPLE",
  request_schema: schema,
  response_schema: schema,
  ...Object.fromEntries(
    "timeout receipt_timeout first max give_up_after every steady_for expect_within duplicate_window"
      .split(" ")
      .map((key) => [key, duration]),
  ),
};

/** What a new section or list item must hold to be valid. */
const requiredValues: Record<string, Section | undefined> = {
  client_certificate: pem,
  client_certificates: { certificate: pem.certificate },
  schedule: { windows: [{}] },
  pgp: { sign: "true" },
};

/** Returns the sibling values that the parser requires or forbids together with `key`. */
function getSiblingValues(key: string, section: Section): Section {
  if (key === "user" || key === "password") return login;
  if (key === "bearer_token") return section.transport === "email" ? { password: undefined } : noLogin;
  if (key === "key_password" || (key === "key" && section.transport)) return { key: pem.key, password: undefined };
  if (key === "after") return { move_to: undefined };
  return {};
}

const getAt = (root: unknown, path: Path) =>
  path.reduce((value, key) => (value as Section | undefined)?.[key], root) as Json | undefined;

function setAt(root: Section, path: Path, value: Json): Section {
  const copy = structuredClone(root);
  Object.assign(getAt(copy, path.slice(0, -1)) as Section, { [path.at(-1) ?? ""]: value });
  return copy;
}

const { trading: original, number: originalNumber } = await getLatestRevision();
const visited = new Set<Field>();
let checkedCount = 0;

async function storeValue(root: Section, path: Path, key: string, value: Json): Promise<Json | undefined> {
  const section = getAt(root, path) as Section;
  const moveTo = value === "move" ? { move_to: "archive" } : {};
  await callApi(
    "PUT",
    "/v1/trading",
    setAt(root, path, { ...section, ...getSiblingValues(key, section), ...moveTo, [key]: value }),
  );
  checkedCount++;
  return getAt((await getLatestRevision()).trading, [...path, key]);
}

function listSamples(field: Field, root: Section, path: Path): Json[] {
  const parent = path.filter((key) => typeof key === "string").at(-1);
  const current = getAt(root, [...path, field.key]);
  // The configuration under test holds each of their values, and each key file fits only its own certificate.
  if (["transport", "standard", "host", "url"].includes(field.key) || (field.kind === "file" && current))
    return current ? [current] : [];
  if (field.options) return field.options;
  if (field.key === "version") return [getAt(root, [...path.slice(0, 2), "standard"]) === "EDI-X12" ? "00501" : "4"];
  return [samples[`${parent}.${field.key}`] ?? samples[field.key] ?? assert.fail(`no sample for ${field.key}`)];
}

async function checkField(field: Field, root: Section, path: Path) {
  const name = [...path, field.key].join(".");
  const toValue = (option: Json) =>
    field.kind === "tokens" ? (option as string).split(" ").filter((token) => token !== "anything") : option;
  // A default such as "By default" is a description, not a literal value.
  const hasLiteralDefault = field.defaultValue !== undefined && !/^[A-Z][a-z]+ |^every day$/.test(field.defaultValue);
  for (const sample of listSamples(field, root, path).map(toValue)) {
    const stored = await storeValue(root, path, field.key, sample);
    // A reference is valid only while the newest revision holds its secret.
    if (!field.options) await callApi("POST", `/v1/revisions/${originalNumber}/restore`);
    if (stored === undefined && field.options && !hasLiteralDefault) continue;
    const text = JSON.stringify(typeof stored === "object" ? stored : String(stored));
    const isHidden = field.kind === "secret" || (field.key === "key" && !name.startsWith("partners"));
    if (isHidden && field.key !== "proxy") assert.match(text, /^"secret:/, name);
    else assert.equal(text, JSON.stringify(sample), name);
  }
  // The gateway stores only what differs from its default, except for a time of day.
  if (hasLiteralDefault && !path.includes("windows"))
    assert.equal(
      await storeValue(root, path, field.key, toValue(field.defaultValue ?? "")),
      undefined,
      `${name} default`,
    );
}

async function checkFields(fields: Field[], root: Section, path: Path) {
  const section = getAt(root, path) as Section;
  for (const field of fields) {
    if (field.kind === "hidden" || !(field.isApplicable?.(section) ?? true)) continue;
    const inner = field.fields ?? [];
    const fieldPath = [...path, field.key];
    const initial = requiredValues[field.key] ?? {};
    if (field.kind === "collapsible") {
      await checkFields(inner, root, path);
    } else if (field.kind === "section") {
      await checkFields(inner, setAt(root, fieldPath, section[field.key] ?? initial), fieldPath);
    } else if (field.kind === "list") {
      await checkFields(inner, setAt(root, fieldPath, section[field.key] ?? [initial]), [...fieldPath, 0]);
    } else if (field.kind === "map") {
      await checkFields(inner, setAt(root, fieldPath, { "A/1/B": {} }), [...fieldPath, "A/1/B"]);
    } else if (section.transport || !visited.has(field)) {
      await checkField(field, root, path);
    }
    visited.add(field);
  }
}

await checkFields(partyFields.hosts, original, ["hosts", "acme"]);
await checkFields(partyFields.partners, original, ["partners", "globex"]);
const fields = makeAgreementFields(["acme"]);
for (const agreement of JSON.parse(getValue("agreements")) as Section[])
  await checkFields(fields, { ...original, agreements: [agreement] } as Section, ["agreements", 0]);

const listUnvisited = (schemaFields: Field[]): string[] =>
  schemaFields.flatMap((field) => [
    // A file's password only decrypts the file, and is not stored.
    ...(visited.has(field) || field.kind === "hidden" || field.label === "The file's password" ? [] : [field.key]),
    ...listUnvisited(field.fields ?? []),
  ]);
assert.deepEqual(listUnvisited([...fields, ...partyFields.hosts, ...partyFields.partners]), []);
assert.ok(checkedCount > 200);
