import { useState } from "preact/hooks";
import { toApiError } from "../lib/api";

const openWorkStatusCode = 720;

/**
 * For a configuration change that the gateway rejects because it would orphan open work. After such a rejection,
 * `checkbox` lets the admin confirm, and `submit` then passes the query parameter discard.
 */
export function useDiscardConfirmation() {
  const [isRequired, setIsRequired] = useState(false);
  const [isConfirmed, setIsConfirmed] = useState(false);
  const reset = () => {
    setIsRequired(false);
    setIsConfirmed(false);
  };
  const submit = async <T,>(change: (discard?: "true") => Promise<T>): Promise<T> => {
    try {
      return await change(isConfirmed ? "true" : undefined);
    } catch (thrown) {
      if (toApiError(thrown).statusCode === openWorkStatusCode) setIsRequired(true);
      throw thrown;
    }
  };
  const checkbox = isRequired && (
    <label class="check">
      <input type="checkbox" checked={isConfirmed} onChange={() => setIsConfirmed(!isConfirmed)} /> Discard the open
      work
    </label>
  );
  return { submit, checkbox, reset };
}
