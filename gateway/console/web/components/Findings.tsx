import { Icon } from "./Icon";

export interface Finding {
  tone: "good" | "warn" | "bad";
  title: string;
  detail?: string;
  href?: string;
}

export const Findings = ({ findings }: { findings: Finding[] }) => (
  <ul class="findings">
    {findings.map(({ tone, title, detail, href }) => {
      const content = (
        <>
          <span class="dot" role="img" aria-label={{ good: "Fine", warn: "Warning", bad: "Failure" }[tone]}>
            <Icon name={tone} />
          </span>
          <span>
            <b>{title}</b>
            <small class="muted">{detail}</small>
          </span>
        </>
      );
      return <li class={tone}>{href ? <a href={href}>{content}</a> : <div>{content}</div>}</li>;
    })}
  </ul>
);
