import { useState } from "preact/hooks";
import { messageOf } from "../lib/format";
import { refresh } from "../lib/query";
import { clearNotice } from "./Notice";

/** Runs what the user asked for, one at a time, and then brings the page up to date. */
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
