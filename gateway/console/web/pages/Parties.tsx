import { useState } from "preact/hooks";
import { encodePath } from "../lib/api";
import { formatNumber } from "../lib/format";
import { useApi, useHasRole } from "../lib/hooks";
import { listAgreements, listIdentities } from "../lib/trading";
import type { Certificate, Revision, PartyKind, TradingConfig } from "../lib/types";
import { Expiry } from "../components/Expiry";
import { Icon } from "../components/Icon";
import { Await, Badge, Card, EmptyState, Page, Table } from "../components/layout";

const maxRowCount = 200;

function PartyTable({
  trading,
  partyKind,
  certificates,
  searchText,
}: {
  trading: TradingConfig;
  partyKind: PartyKind;
  certificates: Certificate[];
  searchText: string;
}) {
  const rows = Object.entries(trading[partyKind] ?? {})
    .filter(([name, party]) =>
      [name, ...listIdentities(party).map(([, id]) => id)].join(" ").toLowerCase().includes(searchText),
    )
    .sort(([left], [right]) => left.localeCompare(right));
  if (rows.length === 0) {
    const hint =
      partyKind === "hosts"
        ? "A host is us: the identity and keys under which we trade."
        : "Add one with its AS2 ID, certificate and URL.";
    return (
      <EmptyState title={searchText ? `No ${partyKind} match` : `No ${partyKind} yet`}>
        {!searchText && hint}
      </EmptyState>
    );
  }
  const renderTransports = (name: string, direction: "send" | "receive") => {
    const settings = listAgreements(trading, partyKind, name).flatMap((agreement) => agreement[direction] ?? []);
    return (
      <div class="actions">
        {[...new Set(settings.map(({ transport }) => transport.toUpperCase()))].map((text) => (
          <Badge>{text}</Badge>
        ))}
      </div>
    );
  };
  const renderExpiry = (name: string) => {
    const newestCertificate = certificates.find(
      ({ use, owner, hasSuccessor }) => `${use}s` === partyKind && owner === name && !hasSuccessor,
    );
    return newestCertificate && <Expiry certificate={newestCertificate} />;
  };
  return (
    <>
      <Table
        rows={rows.slice(0, maxRowCount)}
        columns={[
          [
            "Name",
            ([name, party]) => (
              <>
                <a class="row-link" href={encodePath`#/${partyKind}/${name}`}>
                  {name}
                </a>{" "}
                {String(party.paused as boolean) === "true" && <Badge tone="warn">Paused</Badge>}
                <small class="muted clip">
                  {listIdentities(party)
                    .map((identity) => identity.join(" "))
                    .join(" · ")}
                </small>
              </>
            ),
            "wide",
          ],
          ["We send", ([name]) => renderTransports(name, "send")],
          ["We receive", ([name]) => renderTransports(name, "receive")],
          ["Certificate expires", ([name]) => renderExpiry(name), "right"],
        ]}
      />
      {rows.length > maxRowCount && (
        <p class="inset muted">And {formatNumber(rows.length - maxRowCount)} more. Filter to find them.</p>
      )}
    </>
  );
}

export function PartiesPage() {
  const resource = useApi<Revision>("/v1/revisions/latest");
  const certificates = useApi<{ certificates: Certificate[] }>("/v1/certificates").data?.certificates ?? [];
  const [filterText, setFilterText] = useState("");
  const isAdmin = useHasRole("admin");
  const filter = (
    <input
      type="search"
      aria-label="Filter partners"
      placeholder="Filter"
      onInput={(event) => setFilterText(event.currentTarget.value)}
    />
  );
  return (
    <Page
      title="Partners"
      subtitle="Who we trade with, and how."
      actions={
        isAdmin && (
          <a class="button primary" href="#/partners/+">
            <Icon name="plus" /> Add partner
          </a>
        )
      }
    >
      <Await resource={resource}>
        {({ trading }) => (
          <>
            <Card title="Partners" actions={filter}>
              <PartyTable
                trading={trading}
                partyKind="partners"
                certificates={certificates}
                searchText={filterText.trim().toLowerCase()}
              />
            </Card>
            <Card
              title="Our hosts"
              actions={
                isAdmin && (
                  <a class="button" href="#/hosts/+">
                    <Icon name="plus" /> Add host
                  </a>
                )
              }
            >
              <PartyTable trading={trading} partyKind="hosts" certificates={certificates} searchText="" />
            </Card>
          </>
        )}
      </Await>
    </Page>
  );
}
