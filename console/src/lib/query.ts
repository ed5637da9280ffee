import { useEffect, useState } from "preact/hooks";
import { NotFoundError } from "space-sdk";
import { messageOf } from "./format";
import { Store } from "./store";

/** The last data loaded, and the error if the newest load failed. Both are unset while loading. */
export interface Query<T> {
  data?: T | undefined;
  error?: string;
  /** The error says that there is no such thing. */
  isGone?: boolean;
}

/** When a query reloads. A number polls at that interval in ms, and also reloads after actions. */
type Pace = number | "after-actions" | "once";

const actions = new Store(0);

/** Reloads the queries on the page. Call it after the user has changed something. */
export function refresh(): void {
  actions.value += 1;
}

/**
 * Loads data and keeps it up to date. `load` receives its previous result, and a signal for when nobody wants its answer any more. Changing `key` starts
 * the query afresh.
 */
export function useQuery<T>(
  key: string,
  load: (previous: T | undefined, signal: AbortSignal) => Promise<T>,
  pace: Pace = 2000,
): Query<T> {
  const [state, setState] = useState<Query<T> & { key?: string }>({});

  useEffect(() => {
    let data: T | undefined;
    let newest = 0;
    const leaving = new AbortController();
    let timer: number | undefined;

    const run = async () => {
      const turn = ++newest;
      clearTimeout(timer);
      const outcome: Query<T> = await load(data, leaving.signal).then(
        (answer) => ({ data: answer }),
        (error: unknown) => {
          // The last data outlives a failed load, but not the thing that it describes.
          const isGone = error instanceof NotFoundError;
          return { data: isGone ? undefined : data, error: messageOf(error), isGone };
        },
      );
      if (turn !== newest) return;
      data = outcome.data;
      setState({ key, ...outcome });
      if (typeof pace === "number") timer = setTimeout(whenVisible, pace);
    };
    // A hidden tab gets no animation frames, so waiting for one pauses the polling.
    const whenVisible = () => {
      const turn = newest;
      requestAnimationFrame(() => void (turn === newest && run()));
    };

    void run();
    const unsubscribe = actions.subscribe(() => void (pace !== "once" && run()));
    return () => {
      newest++;
      leaving.abort();
      clearTimeout(timer);
      unsubscribe();
    };
  }, [key, pace]);

  return state.key === key ? state : {};
}
