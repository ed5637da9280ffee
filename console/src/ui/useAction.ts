import { useState } from "preact/hooks";
import { messageOf } from "../lib/format";
import { refresh } from "../lib/query";
import { clearNotice } from "./Notice";

/** A hook that runs one user action at a time, and refreshes the page's queries afterwards. */
export function useAction(onError: (message: string) => void) {
  const [busy, setBusy] = useState(false);
  const run = (action: () => Promise<unknown>) => {
    if (busy) return;
    setBusy(true);
    clearNotice();
    action()
      .catch((error: unknown) => onError(messageOf(error)))
      .finally(() => {
        setBusy(false);
        refresh();
      });
  };
  return { busy, run };
}
