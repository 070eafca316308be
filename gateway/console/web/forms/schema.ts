import type { Section, PartyKind } from "../lib/types";
import {
  makeChoiceField,
  type Field,
  makeFileField,
  makeBooleanField,
  makeHiddenField,
  makeLinesField,
  makeListField,
  makeCollapsibleGroup,
  applyWhen,
  makeSecretField,
  makeSection,
  makeTextField,
} from "./field";

const makeDateField = (key: string, label: string, hint: string) =>
  makeTextField(key, label, undefined, `${hint}, as 2027-06-01, in UTC.`);
const certificateField = makeFileField("certificate", "Certificate", "PEM, DER, PKCS#7 or PKCS#12.");
const filePassword = applyWhen(
  (values) =>
    [values.certificate, values.key].some((value) => typeof value === "string" && value.startsWith("base64:")),
  makeSecretField("password", "The file's password", undefined, "If it has one."),
);
const keyPair = [
  certificateField,
  makeFileField("key", "Private key", "Unless the certificate's file holds it."),
  ...filePassword,
];
const loginFields = [makeTextField("user", "User"), makeSecretField("password", "Password")];

const identities = [makeTextField("as2_id", "AS2 ID", undefined, "Case-sensitive."), makeTextField("email", "Email")];
const ediIdentities = [
  makeSection("x12", "X12", [
    makeTextField("id", "Interchange ID"),
    makeTextField("qualifier", "Qualifier", undefined, "Such as ZZ or 01."),
  ]),
  makeSection("edifact", "EDIFACT", [makeTextField("id", "Interchange ID"), makeTextField("qualifier", "Qualifier")]),
];
const makePgpKeyList = (...extraFields: Field[]) =>
  makeListField(
    "pgp_keys",
    "OpenPGP keys",
    "OpenPGP key",
    [makeFileField("key", "Key"), ...extraFields],
    "For files by FTP and SFTP.",
  );

export const partyFields: Record<PartyKind, Field[]> = {
  hosts: [
    ...identities,
    makeListField(
      "keys",
      "Keys",
      "key",
      [...keyPair, makeDateField("from", "Signs from", "For a successor")],
      "With these we sign and decrypt.",
    ),
    makeCollapsibleGroup("EDI identities and OpenPGP", [...ediIdentities, makePgpKeyList(...filePassword)]),
  ],
  partners: [
    ...identities,
    makeListField(
      "certificates",
      "Certificates",
      "certificate",
      [
        certificateField,
        makeDateField("from", "Encrypt to it from", "For a successor"),
        makeDateField("until", "Trust it until", "In place of its expiry"),
        ...filePassword,
      ],
      "With these we verify their signatures and encrypt to them.",
    ),
    makeCollapsibleGroup("EDI identities, login, OpenPGP and pausing", [
      makeBooleanField("paused", "Hold back their messages"),
      ...ediIdentities,
      makeSection("login", "Login", loginFields, "How they prove themselves over plain HTTPS."),
      makeListField(
        "client_certificates",
        "Client certificates",
        "client certificate",
        [certificateField, ...filePassword],
        "In place of a login.",
      ),
      makePgpKeyList(),
    ]),
  ],
};

const transports = ["as2", "https", "ftp", "sftp", "email"];
const forTransports = (names: string[], ...fields: Field[]) =>
  applyWhen((values) => names.includes(values.transport as string), ...fields);
const tlsTransports = ["as2", "https", "ftp", "email"];
const fileTransports = ["ftp", "sftp"];
const polledTransports = [...fileTransports, "email"];

const trustField = makeFileField(
  "trust",
  "Trust for TLS",
  "Their server's certificate or its issuer. By default, the system's roots.",
);
const sshFields = forTransports(
  ["sftp"],
  makeLinesField("host_key", "Their host key", undefined, "One to a line."),
  makeFileField("key", "Our SSH key", "In place of a password."),
  makeSecretField("key_password", "The key's password"),
);
const makeConnectionFields = (names: string[]) => [
  ...forTransports(
    names.filter((name) => tlsTransports.includes(name)),
    makeChoiceField("tls", "TLS", ["required", "off"]),
  ),
  ...forTransports(
    names.filter((name) => name !== "ftp" && name !== "sftp"),
    makeSecretField("bearer_token", "Bearer token"),
  ),
  ...forTransports(names, makeTextField("timeout", "Longest silence", "2m")),
  ...forTransports(fileTransports, makeTextField("marker", "Marker file's suffix")),
];
const clientCertificate = makeSection("client_certificate", "Our client certificate", keyPair);

const sendFields = [
  makeChoiceField("transport", "Transport", ["We do not send", ...transports]),
  ...forTransports(transports, makeTextField("url", "URL")),
  ...forTransports(tlsTransports, trustField),
  ...forTransports(polledTransports, ...loginFields),
  ...sshFields,
  ...forTransports(
    ["as2"],
    makeChoiceField("sign", "Sign", ["sha256", "sha384", "sha512", "sha1", "none"]),
    makeChoiceField("encrypt", "Encrypt", ["aes256-cbc", "aes256-gcm", "aes128-cbc", "aes128-gcm", "3des", "none"]),
    makeChoiceField("receipt", "Receipt", ["sync", "async", "none"]),
  ),
  ...forTransports(
    ["email"],
    makeChoiceField("sign", "Sign", ["By default", "sha256", "sha384", "sha512", "sha1", "none"]),
    makeChoiceField("encrypt", "Encrypt", [
      "By default",
      "aes256-cbc",
      "aes256-gcm",
      "aes128-cbc",
      "aes128-gcm",
      "3des",
      "none",
    ]),
    makeChoiceField("receipt", "Receipt", ["By default", "async", "none"]),
  ),
  ...forTransports(
    transports,
    makeCollapsibleGroup("More about sending", [
      ...forTransports(
        ["as2", "email"],
        makeChoiceField("compress", "Compress", ["false", "before-signing", "after-signing"]),
        makeBooleanField("signed_receipt", "Signed receipt", true),
        makeTextField("receipt_timeout", "Wait for a receipt", "24h"),
        makeChoiceField("signature_padding", "Signature padding", ["pkcs1", "pss"]),
        makeChoiceField("key_transport", "Key transport", ["pkcs1", "oaep"]),
      ),
      ...forTransports(
        ["as2", "https"],
        ...loginFields,
        makeSecretField("proxy", "Proxy URL"),
        makeHiddenField("headers"),
      ),
      ...forTransports(
        fileTransports,
        makeTextField("file_name", "File name", "#(FileName)"),
        makeChoiceField("if_exists", "If the file exists", ["rename", "wait", "overwrite", "fail"]),
        makeBooleanField("temporary_name", "Upload under a temporary name", true),
      ),
      ...makeConnectionFields(transports),
      makeTextField("connections", "Transfers at once"),
      makeSection("retry", "Retries", [
        makeTextField("first", "First pause", "10s"),
        makeTextField("max", "Longest pause", "15m"),
        makeTextField("give_up_after", "Give up after", "24h"),
      ]),
      ...forTransports(
        fileTransports,
        makeSection(
          "pgp",
          "OpenPGP",
          [
            makeChoiceField("sign", "Sign", ["Not set", "true", "false"]),
            makeChoiceField("encrypt", "Encrypt", ["Not set", "true", "false"]),
            makeBooleanField("armor", "ASCII armor"),
          ],
          "Off until one of these is set; then both are on unless turned off.",
        ),
      ),
      ...forTransports(tlsTransports, clientCertificate),
      makeSection(
        "schedule",
        "Schedule",
        [
          makeTextField("time_zone", "Time zone", "UTC"),
          makeListField("windows", "Windows", "window", [
            makeLinesField("days", "Days", "every day", "Such as mon-fri."),
            makeTextField("from", "From", "00:00"),
            makeTextField("until", "To", "24:00"),
          ]),
        ],
        "Outside its windows, messages wait.",
      ),
    ]),
  ),
];

const protections = ["encrypted signed", "signed", "encrypted", "anything"];
const makeRequireField = (defaultValue: string): Field => ({
  ...makeChoiceField("require", "Must be", [
    defaultValue,
    ...protections.filter((protection) => protection !== defaultValue),
  ]),
  kind: "tokens",
});

const receiveFields = [
  makeChoiceField("transport", "Transport", ["Choose one", ...transports]),
  ...forTransports(["as2"], makeRequireField("encrypted signed")),
  ...forTransports(["email"], makeRequireField("signed")),
  ...forTransports(fileTransports, makeRequireField("anything")),
  ...forTransports(
    ["as2"],
    makeLinesField(
      "receipt_urls",
      "Receipt URLs",
      undefined,
      "Where asynchronous receipts may go, besides the server that we send to.",
    ),
    makeHiddenField("trust"),
  ),
  ...forTransports(
    polledTransports,
    makeTextField("url", "URL"),
    ...loginFields,
    makeTextField("every", "Poll every", "30s"),
  ),
  ...sshFields,
  ...forTransports(
    polledTransports,
    makeCollapsibleGroup("More about polling", [
      makeChoiceField("after", "Afterwards", ["leave", "move", "delete"]),
      ...applyWhen((values) => values.after === "move", makeTextField("move_to", "Move to")),
      ...forTransports(
        fileTransports,
        makeTextField("pattern", "File names", "*"),
        makeTextField("steady_for", "Unchanged for", "60s"),
        makeHiddenField("connections"),
      ),
      ...forTransports(["email"], makeTextField("set_aside", "Folder for refused mail", "Set-aside")),
      ...makeConnectionFields(polledTransports),
      ...forTransports(["ftp", "email"], trustField, clientCertificate),
    ]),
  ),
];

const makeEdiSection = (acknowledgments: string[], envelopeFields: Field[]) =>
  makeSection("edi", "EDI", [
    makeChoiceField("deliver", "Deliver as", ["sets", "json", "interchange"]),
    makeChoiceField("acknowledge", "Acknowledge with", acknowledgments),
    makeTextField("expect_within", "Their acknowledgment within", "24h"),
    makeCollapsibleGroup("More about envelopes", [
      makeChoiceField("duplicates", "Find repeats by", ["control-number", "content"]),
      makeTextField("version", "Interchange version"),
      ...envelopeFields,
      makeTextField("first_control_number", "First control number", "1"),
      makeBooleanField("test", "Mark as test"),
      makeSection("batch", "Batching", [
        makeTextField("count", "Sets at most"),
        makeTextField("every", "Send every"),
        makeTextField("at", "Send daily at", undefined, "In UTC, as 17:30."),
      ]),
    ]),
  ]);
const x12 = makeEdiSection(
  ["auto", "997", "999", "none"],
  [
    makeTextField("group_version", "Group version"),
    makeTextField("group_sender", "Group sender"),
    makeTextField("group_receiver", "Group receiver"),
  ],
);
const edifact = makeEdiSection(["auto", "none"], []);

const operationFields = [
  makeChoiceField("type", "Type", ["notify", "sync", "async"]),
  makeTextField("timeout", "Reply within"),
  makeFileField("request_schema", "Request's XSD"),
  makeFileField("response_schema", "Response's XSD"),
];

// Hidden values are keyed by Field identity, so these objects must not be recreated on each render.
const agreementSettingFields: Field[] = [
  makeChoiceField("standard", "Standard", ["EZComm", "EDI-X12", "EDI-EDIFACT"]),
  makeSection("send", "We send", sendFields),
  { ...makeListField("receive", "They send", "way to receive", receiveFields), initialItem: { transport: "as2" } },
  ...applyWhen((values) => values.standard === "EDI-X12", x12),
  ...applyWhen((values) => values.standard === "EDI-EDIFACT", edifact),
  makeCollapsibleGroup("Operations and duplicates", [
    makeTextField("duplicate_window", "Mark duplicates within", "24h"),
    ...applyWhen((values) => (values.standard ?? "EZComm") === "EZComm", {
      ...makeListField("operations", "Operations", "operation", operationFields, "BC/1.0/Notify always exists."),
      kind: "map",
    }),
  ]),
];

export const makeAgreementFields = (hosts: string[]): Field[] => [
  makeChoiceField("host", "Our host", [hosts.length === 1 ? "The only one" : "Choose one", ...hosts]),
  ...agreementSettingFields,
];

export const makeDefaultAgreement = (host?: string): Section => ({
  host,
  send: { transport: "as2" },
  receive: [{ transport: "as2" }],
});
