import { useRef } from "preact/hooks";
import { callApi, downloadFile, appendQuery } from "../lib/api";
import { useApi } from "../lib/hooks";
import { navigateTo } from "../lib/route";
import type { ApplyResult } from "../lib/types";
import { ActionButton, DialogButton, showToast } from "../components/actions";
import { useDiscardConfirmation } from "../components/DiscardConfirmation";
import { Icon } from "../components/Icon";
import { Await, Badge, Card, EmptyState, Page, Pager, Timestamp } from "../components/layout";

interface RevisionSummary {
  number: number;
  createdAt: string;
  author: string;
  changes: string[];
}

const getChangeTone = (line: string) => ({ "+": "good", "-": "bad" })[line.charAt(0)] ?? "warn";

interface RevisionList {
  revisions: RevisionSummary[];
  next: number | null;
}

/** The gateway rejects the rollback unless `baseRevision` is still the latest. */
function RollbackButton({
  number,
  baseRevision,
  onDone,
}: {
  number: number;
  baseRevision: number;
  onDone: () => void;
}) {
  const confirmation = useDiscardConfirmation();
  const rollBack = async () => {
    const result = await confirmation.submit((discard) =>
      callApi<ApplyResult>("POST", appendQuery(`/v1/revisions/${number}/restore`, { revision: baseRevision, discard })),
    );
    showToast(
      result.applied ? `Rolled back, as revision ${result.revision}.` : "That is the current configuration already.",
    );
    onDone();
  };
  return (
    <DialogButton
      label="Roll back to this"
      title={`Roll back to revision ${number}?`}
      submitLabel="Roll back"
      requiredRole="admin"
      action={rollBack}
      onClose={confirmation.reset}
    >
      <p>Every later change is undone at once. The rollback is a new revision, so it can be undone too.</p>
      {confirmation.checkbox}
    </DialogButton>
  );
}

export function RevisionsPage({ after }: { after?: string }) {
  const resource = useApi<RevisionList>(appendQuery("/v1/revisions", { after, limit: 20 }));
  // The newest revision that the admin can have seen: on the first page, or else when the list was opened.
  const newestWhenOpened = useApi<RevisionList>("/v1/revisions?limit=1").data?.revisions[0]?.number;
  const newestShown = useRef<number>();
  if (!after && resource.data) newestShown.current = resource.data.revisions[0]?.number;
  const newest = newestShown.current ?? newestWhenOpened;
  const showFirstPage = () => (after ? navigateTo("#/revisions") : resource.reload());
  const renderActions = ({ number }: RevisionSummary) =>
    number === newest ? (
      <Badge tone="good">Current</Badge>
    ) : (
      newest !== undefined && <RollbackButton number={number} baseRevision={newest} onDone={showFirstPage} />
    );
  return (
    <Page
      title="Revisions"
      subtitle="Who changed what in the trading configuration."
      actions={
        <ActionButton action={() => downloadFile("/v1/trading", "trading.yaml")}>
          <Icon name="download" /> Export trading.yaml
        </ActionButton>
      }
    >
      <Await resource={resource}>
        {({ revisions, next }) => (
          <>
            {revisions.length === 0 && (
              <Card>
                <EmptyState title="No revisions yet">
                  Each change to hosts, partners or agreements makes one.
                </EmptyState>
              </Card>
            )}
            {revisions.map((entry) => (
              <Card key={entry.number} title={`Revision ${entry.number}`} actions={renderActions(entry)}>
                <p class="inset muted">
                  <Timestamp at={entry.createdAt} /> by <b>{entry.author}</b>
                </p>
                <ul class="changes">
                  {entry.changes.map((line) => (
                    <li class={getChangeTone(line)}>{line}</li>
                  ))}
                </ul>
              </Card>
            ))}
            <Pager after={after} next={next} getPageUrl={(page) => appendQuery("#/revisions", { after: page })} />
          </>
        )}
      </Await>
    </Page>
  );
}
