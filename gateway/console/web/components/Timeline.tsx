import { formatInterval, formatKebabCase } from "../lib/format";
import type { Conversation, TimelineEvent } from "../lib/types";
import { ConversationLink } from "./Conversations";
import { Icon } from "./Icon";
import { Timestamp } from "./layout";

function getEventTone({ kind }: TimelineEvent) {
  if (/failed|refused|rejected|parked|expired|given-up|overdue|bounced/.test(kind)) return "bad";
  if (/weak|duplicate|repeated|late|cancelled|omitted/.test(kind)) return "warn";
  return /^(completed|delivered|receipt|confirmed|verified|acknowledged)$/.test(kind) ? "good" : undefined;
}

function ClauseFragment({ text, index }: { text: string; index: number }) {
  if (index % 2 === 0) return <>{text}</>;
  if (text.startsWith("conversation ")) return <ConversationLink id={text.slice(-36)} />;
  return <abbr title={text}>{text.slice(0, 8)}…</abbr>;
}

/** Renders one clause per line. Conversation IDs become links; serial numbers and digests are abbreviated. */
const Clauses = ({ text }: { text: string }) => (
  <>
    {text.split("; ").map((clause) => (
      <p>
        {clause.split(/\b(conversation [0-9a-f-]{36}|[0-9a-fA-F]{32,64})\b/).map((fragment, index) => (
          <ClauseFragment text={fragment} index={index} />
        ))}
      </p>
    ))}
  </>
);

export const Timeline = ({ conversation }: { conversation: Conversation }) => (
  <ol class="timeline">
    {conversation.events?.map((event, index) => {
      const tone = getEventTone(event);
      return (
        <li class={tone}>
          <span class="dot">{tone && <Icon name={tone} />}</span>
          <div>
            <header>
              <strong>{formatKebabCase(event.kind)}</strong>
              <span class="muted" title={event.at}>
                {index === 0 ? <Timestamp at={event.at} /> : `+${formatInterval(conversation.createdAt, event.at)}`}
              </span>
            </header>
            {event.kind === "resent-as" ? <ConversationLink id={event.detail} /> : <Clauses text={event.detail} />}
          </div>
        </li>
      );
    })}
  </ol>
);
