import { callApi, encodePath, saveBlob, appendQuery } from "../lib/api";
import { formatUtcDate, capitalize, formatKebabCase } from "../lib/format";
import { useApi, useHasRole } from "../lib/hooks";
import { navigateTo, makeTransactionsUrl } from "../lib/route";
import {
  listAgreements,
  getCertificateFingerprint,
  getAgreementHost,
  listIdentities,
  findParty,
  formatConnectionDetails,
  getOwnerKind,
  getCertificateSubject,
} from "../lib/trading";
import type { Certificate, ConversationPage, GatewayNode, Revision, PartyKind, TradingConfig } from "../lib/types";
import { ActionButton, DialogButton, type FormFieldReader } from "../components/actions";
import { Conversations } from "../components/Conversations";
import { useDiscardConfirmation } from "../components/DiscardConfirmation";
import { Expiry } from "../components/Expiry";
import { Findings } from "../components/Findings";
import { Icon } from "../components/Icon";
import { Await, Card, type Column, EmptyState, Page, Table, Timestamp } from "../components/layout";
import { saveTradingConfig } from "./PartyEditor";

interface PartyProps {
  partyKind: PartyKind;
  name: string;
}

interface DiagnosticStep {
  subject: string;
  step: string;
  result: string;
  detail: string;
  fix?: string;
}

function TestButton({ name }: { name: string }) {
  const runTest = async (getField: FormFieldReader) => {
    const { steps } = await callApi<{ steps: DiagnosticStep[] }>(
      "POST",
      appendQuery(encodePath`/v1/partners/${name}/test`, { send: getField("send") }),
    );
    return (
      <Findings
        findings={steps.map(({ subject, step, result, detail, fix }) => ({
          tone: result === "passed" ? "good" : result === "failed" ? "bad" : "warn",
          title: `${capitalize(step)}: ${subject}`,
          detail: capitalize(fix ? `${detail}; ${fix}` : detail),
        }))}
      />
    );
  };
  return (
    <DialogButton
      label="Test"
      title={`Test ${name}`}
      submitLabel="Run the test"
      requiredRole="operator"
      action={runTest}
    >
      <p>Checks the name lookup, the connection, TLS, the login and the certificates.</p>
      <label class="check">
        <input type="checkbox" name="send" value="true" /> Also send a test document
      </label>
    </DialogButton>
  );
}

function Actions({ partyKind, name, revision: { trading, number } }: PartyProps & { revision: Revision }) {
  const agreements = listAgreements(trading, partyKind, name);
  const downloadConnectionDetails = async () => {
    const { publicUrl } = await callApi<GatewayNode>("GET", "/v1/node");
    const hosts =
      agreements.length > 0
        ? agreements.map((agreement) => getAgreementHost(trading, agreement))
        : Object.keys(trading.hosts ?? {});
    const detailsByHost = [...new Set(partyKind === "hosts" ? [name] : hosts)].map((host) =>
      formatConnectionDetails(
        trading,
        host,
        publicUrl,
        partyKind === "hosts" ? [] : agreements.filter((agreement) => getAgreementHost(trading, agreement) === host),
      ),
    );
    saveBlob(new Blob([detailsByHost.join("\n\n")], { type: "text/plain" }), `our-details-${name}.txt`);
  };
  const confirmation = useDiscardConfirmation();
  const removeParty = async () => {
    const parties = Object.fromEntries(Object.entries(trading[partyKind] ?? {}).filter(([key]) => key !== name));
    const next = {
      ...trading,
      [partyKind]: parties,
      agreements: trading.agreements?.filter((agreement) => !agreements.includes(agreement)),
    };
    await confirmation.submit((discard) => saveTradingConfig(next, number, discard));
    navigateTo("#/partners");
  };
  return (
    <>
      <ActionButton action={downloadConnectionDetails}>
        <Icon name="download" /> Our details
      </ActionButton>
      {partyKind === "partners" && <TestButton name={name} />}
      <DialogButton
        label="Remove"
        title={`Remove ${name}?`}
        submitLabel="Remove"
        requiredRole="admin"
        danger
        action={removeParty}
        onClose={confirmation.reset}
      >
        <p>Its agreements go with it, and its conversations stay in the audit. A rollback brings it back.</p>
        {confirmation.checkbox}
      </DialogButton>
      {useHasRole("admin") && (
        <a class="button primary" href={encodePath`#/${partyKind}/${name}/edit`}>
          Edit
        </a>
      )}
    </>
  );
}

const usageLabels: Record<string, string | undefined> = {
  host: "Signing and decrypting",
  partner: "Verifying and encrypting",
  "partner-client": "Their TLS client",
  client: "Our TLS client",
  trust: "Their TLS server",
};

function Certificates({ partyKind, name }: PartyProps) {
  const resource = useApi<{ certificates: Certificate[] }>("/v1/certificates");
  const signature = useApi<{ signature: { conversation: string; at: string; detail: string } | null }>(
    encodePath`/v1/partners/${name}/last-signature`,
  ).data?.signature;
  const lastUse: Column<Certificate> = [
    "Last signed with",
    (row) =>
      row.use === "partner" &&
      signature?.detail.includes(getCertificateFingerprint(row)) && (
        <a href={`#/transactions/${signature.conversation}`}>
          <Timestamp at={signature.at} />
        </a>
      ),
    "tight",
  ];
  return (
    <Card title="Certificates">
      <Await resource={resource}>
        {({ certificates }) => {
          const partyCertificates = certificates.filter(
            (certificate) => getOwnerKind(certificate) === partyKind && certificate.owner === name,
          );
          if (partyCertificates.length === 0)
            return <EmptyState title="No certificates">Signing and encrypting need one.</EmptyState>;
          return (
            <Table
              rows={partyCertificates}
              columns={[
                [
                  "Subject",
                  (row) => (
                    <>
                      <b>{getCertificateSubject(row)}</b>
                      <code class="clip muted">SHA-256 {getCertificateFingerprint(row)}</code>
                    </>
                  ),
                  "wide",
                ],
                [
                  "For",
                  (row) => (
                    <>
                      {usageLabels[row.use] ?? formatKebabCase(row.use)}
                      {row.from && <small class="muted">from {formatUtcDate(row.from)}</small>}
                    </>
                  ),
                ],
                ...(partyKind === "partners" ? [lastUse] : []),
                ["Expires", (row) => <Expiry certificate={row} />, "right"],
              ]}
            />
          );
        }}
      </Await>
    </Card>
  );
}

function Agreements({ partyKind, name, trading }: PartyProps & { trading: TradingConfig }) {
  const rows = listAgreements(trading, partyKind, name);
  return (
    <Card title="Agreements">
      {rows.length === 0 ? (
        <EmptyState title="No agreements">Nothing can be sent or received without one.</EmptyState>
      ) : (
        <Table
          rows={rows}
          columns={[
            [
              "Between",
              (row) => (
                <>
                  <b>{getAgreementHost(trading, row)}</b> and <b>{row.partner}</b>
                </>
              ),
            ],
            ["Standard", (row) => row.standard ?? "EZComm"],
            [
              "We send",
              ({ send }) =>
                send && (
                  <>
                    {send.transport.toUpperCase()} <code class="muted">{send.url}</code>
                  </>
                ),
            ],
            ["We receive", ({ receive }) => receive?.map(({ transport }) => transport.toUpperCase()).join(", ")],
          ]}
        />
      )}
    </Card>
  );
}

function LatestTransactions({ partner }: { partner: string }) {
  const resource = useApi<ConversationPage>(appendQuery("/v1/conversations", { partner, limit: 8 }), 5000);
  return (
    <Card title="Latest transactions" actions={<a href={makeTransactionsUrl({ partner })}>See all</a>}>
      <Await resource={resource}>
        {({ conversations }) =>
          conversations.length > 0 ? (
            <Conversations rows={conversations} />
          ) : (
            <EmptyState title="Nothing traded yet">Send them our details, then test the connection.</EmptyState>
          )
        }
      </Await>
    </Card>
  );
}

export function PartyPage({ partyKind, name }: PartyProps) {
  const resource = useApi<Revision>("/v1/revisions/latest");
  const party = resource.data && findParty(resource.data.trading, partyKind, name);
  return (
    <Page
      title={name}
      back={["Partners", "#/partners"]}
      subtitle={
        party &&
        listIdentities(party)
          .map((identity) => identity.join(" "))
          .join(" · ")
      }
      actions={party && resource.data && <Actions partyKind={partyKind} name={name} revision={resource.data} />}
    >
      <Await resource={resource}>
        {({ trading }) =>
          party ? (
            <>
              <Agreements partyKind={partyKind} name={name} trading={trading} />
              <Certificates partyKind={partyKind} name={name} />
            </>
          ) : (
            <Card>
              <EmptyState title="Not in the configuration">
                If it was removed, <a href="#/revisions">a revision</a> says by whom.
              </EmptyState>
            </Card>
          )
        }
      </Await>
      {partyKind === "partners" && <LatestTransactions partner={name} />}
    </Page>
  );
}
