import type { Agreement, Certificate, Party, PartyKind, TradingConfig } from "./types";

export const findParty = (trading: TradingConfig, partyKind: PartyKind, name: string) =>
  Object.entries(trading[partyKind] ?? {}).find(([key]) => key === name)?.[1];

export const getAgreementHost = (trading: TradingConfig, agreement: Agreement) =>
  agreement.host ?? Object.keys(trading.hosts ?? {})[0] ?? "";

export const listAgreements = (trading: TradingConfig, partyKind: PartyKind, name: string) =>
  (trading.agreements ?? []).filter(
    (agreement) => (partyKind === "hosts" ? getAgreementHost(trading, agreement) : agreement.partner) === name,
  );

export function listIdentities({ as2_id, email, x12, edifact }: Party): [string, string][] {
  const formatEdiIdentity = (identity: Party["x12"]) =>
    identity && identity.id + (identity.qualifier ? ` (qualifier ${identity.qualifier})` : "");
  const identities = {
    "AS2 ID": as2_id,
    Email: email,
    "X12 ID": formatEdiIdentity(x12),
    "EDIFACT ID": formatEdiIdentity(edifact),
  };
  return Object.entries(identities).filter((entry): entry is [string, string] => Boolean(entry[1]));
}

export function getOwnerKind({ use }: Certificate): PartyKind | undefined {
  if (use === "tls") return undefined;
  return use === "host" ? "hosts" : "partners";
}

export const getCertificateSubject = ({ description }: Certificate) =>
  description.replace(/, serial \w+, SHA-256 \w+$/, "");
export const getCertificateFingerprint = ({ description }: Certificate) => description.slice(-64);
export const getDaysUntilExpiry = ({ expiresAt }: Certificate) =>
  Math.floor((Date.parse(expiresAt) - Date.now()) / 86_400_000);
export const isExpiringSoon = (certificate: Certificate) =>
  !certificate.hasSuccessor && getDaysUntilExpiry(certificate) < 30;

/** Returns the settings that a partner needs to connect to `host`. Contains no secret. */
export function formatConnectionDetails(
  trading: TradingConfig,
  host: string,
  publicUrl: string,
  agreements: Agreement[],
): string {
  const party = findParty(trading, "hosts", host) ?? {};
  const formatLine = (name: string, value: string) => `${`${name}:`.padEnd(22)}${value}`;
  const agreementLines = agreements.flatMap(({ standard = "EZComm", send, receive = [] }) => [
    "",
    formatLine("Standard", standard === "EZComm" ? "any document" : standard),
    ...receive.map(({ transport, require }) => {
      const required = require ?? { as2: ["signed", "encrypted"], email: ["signed"] }[transport] ?? [];
      return formatLine("You send by", [transport.toUpperCase(), ...required].join(", "));
    }),
    ...(send ? [formatLine("We send by", `${send.transport.toUpperCase()}, to ${send.url ?? ""}`)] : []),
  ]);
  const certificates = (party.keys ?? []).map(
    ({ certificate, from }) =>
      `\nOur certificate for signing and encryption${from ? `, from ${from}` : ""}:\n${certificate}`,
  );
  return [
    `Trading with ${host}\n`,
    ...listIdentities(party).map(([name, value]) => formatLine(name, value)),
    formatLine("AS2 URL", `${publicUrl}/as2`),
    formatLine("Plain HTTPS URL", `${publicUrl}/EZComm`),
    ...agreementLines,
    ...certificates,
  ].join("\n");
}
