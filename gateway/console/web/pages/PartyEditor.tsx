import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { removeHiddenSections } from "../forms/draft";
import { Fields, DiagnosticsContext, DiagnosticsAt, formatDiagnostic } from "../forms/Fields";
import { CertificatesContext } from "../forms/inputs";
import { makeAgreementFields, makeDefaultAgreement, partyFields } from "../forms/schema";
import { ApiError, callApi, encodePath, appendQuery } from "../lib/api";
import { formatCount } from "../lib/format";
import { useApi, useHasRole, useAsyncAction } from "../lib/hooks";
import { navigateTo } from "../lib/route";
import { listAgreements, getAgreementHost, findParty } from "../lib/trading";
import type { ApplyResult, Certificate, Revision, Section, PartyKind, TradingConfig } from "../lib/types";
import { LabelledField, showToast } from "../components/actions";
import { useDiscardConfirmation } from "../components/DiscardConfirmation";
import { Icon } from "../components/Icon";
import { Await, Card, ErrorNotice, Notice, Page } from "../components/layout";

interface Draft {
  name: string;
  party: Section;
  /** Empty for a host, whose agreements are edited on the partners' pages. */
  agreements: Section[];
}

/** Returns the configuration with the draft merged in, and the index of the draft's first agreement. */
function mergeDraft(
  trading: TradingConfig,
  partyKind: PartyKind,
  { name, party, agreements }: Draft,
  storedName = name,
): [Section, number] {
  const allAgreements = trading.agreements ?? [];
  const otherParties = Object.fromEntries(
    Object.entries(trading[partyKind] ?? {}).filter(([key]) => key !== storedName),
  );
  const renamed = name === storedName ? party : { ...party, renamed_from: storedName };
  const withParty = { ...trading, [partyKind]: { ...otherParties, [name]: renamed } };
  if (partyKind === "hosts") {
    // An agreement may leave out its host only while there is one.
    const hosts = allAgreements
      .map((agreement) => getAgreementHost(trading, agreement))
      .map((host) => (host === storedName ? name : host));
    return [
      { ...withParty, agreements: allAgreements.map((agreement, index) => ({ ...agreement, host: hosts[index] })) },
      0,
    ];
  }
  const otherAgreements = allAgreements.filter(({ partner }) => partner !== storedName);
  const foundIndex = allAgreements.findIndex(({ partner }) => partner === storedName);
  const firstIndex = foundIndex < 0 ? allAgreements.length : foundIndex;
  const draftAgreements = agreements.map((agreement) => ({ ...agreement, partner: name }));
  return [
    {
      ...withParty,
      agreements: [...otherAgreements.slice(0, firstIndex), ...draftAgreements, ...otherAgreements.slice(firstIndex)],
    },
    firstIndex,
  ];
}

/** The gateway rejects the request if `revision` is no longer the latest. */
export async function saveTradingConfig(trading: Section, revision: number, discard?: "true"): Promise<void> {
  const result = await callApi<ApplyResult>("PUT", appendQuery("/v1/trading", { revision, discard }), trading);
  showToast(
    result.applied
      ? `Saved as revision ${result.revision}, with ${formatCount(result.changes.length, "change")}.`
      : "Nothing has changed.",
  );
}

/** A browser cannot report an invalid field inside a closed <details>. */
const revealField = (event: Event) => (event.target as Element).closest("details")?.setAttribute("open", "");

function Editor({
  partyKind,
  existingName,
  revision,
}: {
  partyKind: PartyKind;
  existingName?: string;
  revision: Revision;
}) {
  const { trading } = revision;
  const hosts = Object.keys(trading.hosts ?? {});
  const [draft, setDraft] = useState<Draft>(() =>
    existingName
      ? {
          name: existingName,
          party: findParty(trading, partyKind, existingName) ?? {},
          agreements: partyKind === "partners" ? listAgreements(trading, partyKind, existingName) : [],
        }
      : {
          name: "",
          party: {},
          agreements: partyKind === "partners" && hosts.length > 0 ? [makeDefaultAgreement(hosts[0])] : [],
        },
  );
  const { busy, error, run } = useAsyncAction();
  const form = useRef<HTMLFormElement>(null);
  const confirmation = useDiscardConfirmation();
  const name = draft.name.trim();
  const [next, firstIndex] = mergeDraft(trading, partyKind, { ...draft, name }, existingName);
  const partyPath = `${partyKind}.${name}`;
  // The confirmation covers only the change that the gateway described.
  useLayoutEffect(confirmation.reset, [draft]);
  const spliceAgreements = (index: number, ...inserted: Section[]) =>
    setDraft({
      ...draft,
      agreements: [...draft.agreements.slice(0, index), ...inserted, ...draft.agreements.slice(index + 1)],
    });

  useLayoutEffect(() => {
    for (const details of form.current?.querySelectorAll("details:has(.problem)") ?? [])
      details.setAttribute("open", "");
    form.current?.querySelector(".problem")?.scrollIntoView({ block: "center" });
    form.current?.querySelector<HTMLElement>("[aria-invalid=true]")?.focus({ preventScroll: true });
  }, [error]);

  const save = (event: Event) => {
    event.preventDefault();
    run(async () => {
      if (name !== existingName && findParty(trading, partyKind, name)) throw new ApiError(`the name ${name} is taken`);
      await confirmation.submit((discard) => saveTradingConfig(removeHiddenSections(next), revision.number, discard));
      navigateTo(encodePath`#/${partyKind}/${name}`);
    });
  };
  return (
    <DiagnosticsContext.Provider value={error?.problems ?? []}>
      <form ref={form} class="stack editor" onSubmit={save} onInvalidCapture={revealField}>
        <Card title="Identity">
          <Fields
            fields={partyFields[partyKind]}
            path={partyPath}
            value={draft.party}
            setValue={(party) => setDraft({ ...draft, party })}
          >
            <DiagnosticsAt path={partyPath} />
            <LabelledField
              label="Name"
              hint={
                existingName
                  ? "A new name keeps its history, queue and control numbers."
                  : "As private processes call it."
              }
            >
              <input
                value={draft.name}
                required
                autocomplete="off"
                onInput={(event) => setDraft({ ...draft, name: event.currentTarget.value })}
              />
            </LabelledField>
          </Fields>
        </Card>
        {draft.agreements.map((agreement, index) => (
          <Card
            title="Agreement"
            actions={
              <button type="button" class="quiet" onClick={() => spliceAgreements(index)}>
                Remove agreement
              </button>
            }
          >
            <Fields
              fields={makeAgreementFields(hosts)}
              path={`agreements[${firstIndex + index}]`}
              value={agreement}
              setValue={(value) => spliceAgreements(index, value)}
            >
              <DiagnosticsAt path={`agreements[${firstIndex + index}]`} />
            </Fields>
          </Card>
        ))}
        {partyKind === "partners" && hosts.length === 0 && (
          <Notice tone="warn">
            <p>
              An agreement needs a host, which is us. <a href="#/hosts/+">Add one</a> first.
            </p>
          </Notice>
        )}
        <div class="save-bar stack">
          {error?.problems.length ? (
            <Notice tone="bad">
              <ul>
                {error.problems.map((diagnostic) => (
                  <li>{formatDiagnostic(diagnostic)}</li>
                ))}
              </ul>
            </Notice>
          ) : (
            <ErrorNotice error={error} />
          )}
          {confirmation.checkbox}
          <div class="actions">
            <button class="primary" aria-busy={busy}>
              Save
            </button>
            <a class="button" href={existingName ? encodePath`#/${partyKind}/${existingName}` : "#/partners"}>
              Discard
            </a>
            {partyKind === "partners" && hosts.length > 0 && (
              <button
                type="button"
                onClick={() => spliceAgreements(draft.agreements.length, makeDefaultAgreement(hosts[0]))}
              >
                <Icon name="plus" /> Add agreement
              </button>
            )}
          </div>
        </div>
      </form>
    </DiagnosticsContext.Provider>
  );
}

export function PartyEditorPage({ partyKind, name }: { partyKind: PartyKind; name?: string }) {
  const resource = useApi<Revision>("/v1/revisions/latest");
  const certificates = useApi<{ certificates: Certificate[] }>("/v1/certificates").data?.certificates;
  const isAdmin = useHasRole("admin");
  return (
    <Page
      title={name ? `Edit ${name}` : `Add a ${partyKind.slice(0, -1)}`}
      back={["Partners", "#/partners"]}
      subtitle="Saving checks everything, and takes effect without a restart."
    >
      {!isAdmin && <Notice tone="warn">Only an admin can save this.</Notice>}
      <CertificatesContext.Provider value={certificates ?? []}>
        <Await resource={resource}>
          {(revision) => <Editor partyKind={partyKind} existingName={name} revision={revision} />}
        </Await>
      </CertificatesContext.Provider>
    </Page>
  );
}
