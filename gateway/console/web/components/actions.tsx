import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { toApiError } from "../lib/api";
import { capitalize } from "../lib/format";
import { useEvent, useHasRole, useAsyncAction } from "../lib/hooks";
import type { Role } from "../lib/types";
import { type Children, ErrorNotice, type Tone } from "./layout";

interface Toast {
  text: string;
  tone: Tone;
}

export function showToast(text: string, tone: Tone = "good"): void {
  dispatchEvent(new CustomEvent<Toast>("waybill-toast", { detail: { text, tone } }));
}

export function Toasts() {
  const [currentToast, setCurrentToast] = useState<Toast>();
  useEvent("waybill-toast", (event) => {
    const next = (event as CustomEvent<Toast>).detail;
    setCurrentToast(next);
    if (next.tone === "good")
      setTimeout(() => setCurrentToast((previous) => (previous === next ? undefined : previous)), 6000);
  });
  return (
    <div class="toasts" aria-live="polite">
      {currentToast && (
        <div class={`notice ${currentToast.tone}`}>
          <span>{currentToast.text}</span>
          <button onClick={() => setCurrentToast(undefined)}>Dismiss</button>
        </div>
      )}
    </div>
  );
}

/** The first click of a double click may change the page, so that the second lands on another button. */
export function suppressRepeatedClick(event: MouseEvent): void {
  if (event.detail < 2 || !(event.target as Element).closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}

// The default double-click interval. Touch screens and keyboards do not report a click count.
const minimumBusyMs = 500;

/** A button that runs `action` without confirmation. */
export function ActionButton({
  action,
  requiredRole = "viewer",
  children,
}: Children & { action: () => Promise<unknown>; requiredRole?: Role }) {
  const { busy, run } = useAsyncAction();
  const runAction = () =>
    Promise.all([
      action().catch((thrown) => showToast(capitalize(toApiError(thrown).message), "bad")),
      new Promise((resolve) => setTimeout(resolve, minimumBusyMs)),
    ]);
  if (!useHasRole(requiredRole)) return null;
  return (
    <button type="button" aria-busy={busy} aria-disabled={busy} onClick={() => run(runAction)}>
      {children}
    </button>
  );
}

/** Returns the value of the form field `name`. */
export type FormFieldReader = (name: string) => string;

export function readSubmittedForm(event: Event): FormFieldReader {
  event.preventDefault();
  const data = new FormData(event.currentTarget as HTMLFormElement);
  return (name) => (data.get(name) as string | null) ?? "";
}

interface DialogProps extends Children {
  title: string;
  submitLabel: string;
  danger?: boolean;
  /** Its result replaces the form's content. If it returns nothing, the dialog closes. */
  action: (getField: FormFieldReader) => Promise<ComponentChildren | void>;
}

function Dialog({ title, submitLabel, danger, action, children, onClose }: DialogProps & { onClose: () => void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const headingId = useId();
  const { busy, error, run } = useAsyncAction();
  const [outcome, setOutcome] = useState<ComponentChildren>();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const submit = (event: Event) => {
    const getField = readSubmittedForm(event);
    run(async () => {
      const result = await action(getField);
      if (result) setOutcome(result);
      else dialog.current?.close();
    });
  };
  return (
    <dialog ref={dialog} onClose={onClose} aria-labelledby={headingId}>
      <form class="stack" onSubmit={submit}>
        <h2 id={headingId}>{title}</h2>
        {outcome ?? children}
        <ErrorNotice error={error} />
        <div class="actions end">
          <button type="button" onClick={() => dialog.current?.close()}>
            Close
          </button>
          {!outcome && (
            <button class={danger ? "danger" : "primary"} aria-busy={busy}>
              {submitLabel}
            </button>
          )}
        </div>
      </form>
    </dialog>
  );
}

/** A button that opens a dialog, which runs `action` on submit. */
export function DialogButton({
  label,
  requiredRole,
  primary,
  onClose,
  ...dialog
}: DialogProps & { label: string; requiredRole: Role; primary?: boolean; onClose?: () => void }) {
  const [open, setOpen] = useState(false);
  const close = () => {
    setOpen(false);
    onClose?.();
  };
  if (!useHasRole(requiredRole)) return null;
  return (
    <>
      <button type="button" class={primary ? "primary" : undefined} onClick={() => setOpen(true)}>
        {label}
      </button>
      {open && <Dialog {...dialog} onClose={close} />}
    </>
  );
}

export const LabelledField = ({ label, hint, children }: Children & { label: string; hint?: string }) => (
  <div class="field">
    <label>
      <span>{label}</span>
      {children}
    </label>
    {hint && <small class="muted">{hint}</small>}
  </div>
);

export const NewPassword = ({ label = "Password" }: { label?: string }) => (
  <LabelledField label={label} hint="At least 12 characters.">
    <input name="password" type="password" autocomplete="new-password" minLength={12} required />
  </LabelledField>
);
