import { callApi } from "../lib/api";
import { DialogButton, showToast } from "./actions";
import { Notice } from "./layout";

export function SuspendedBanner({ onResumed }: { onResumed: () => void }) {
  const resume = async () => {
    await callApi("POST", "/v1/resume");
    showToast("The gateway sends and polls again.");
    onResumed();
  };
  return (
    <Notice tone="warn">
      <span>This gateway was restored from a backup. It neither sends nor polls until it is resumed.</span>
      <DialogButton
        label="Resume"
        title="Resume sending and polling?"
        submitLabel="Resume"
        requiredRole="admin"
        danger
        action={resume}
      >
        <p>
          Every open conversation is sent, including any that the original gateway delivered after the backup. Cancel
          those first, and make sure that the original gateway is stopped.
        </p>
      </DialogButton>
    </Notice>
  );
}
