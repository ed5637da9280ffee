import { useEffect, useState } from "preact/hooks";
import { messageOf } from "./format";
import { Store } from "./store";

/** The last answer, and why the newest attempt failed, if it did. Neither: still loading. */
export interface Query<T> {
  data?: T | undefined;
  error?: string;
}

/** When to load again. A number is milliseconds, and includes "after-actions". */
type Pace = number | "after-actions" | "once";

const actions = new Store(0);

/** Says that the user has changed something, so that all on the page is loaded again. */
export function refresh(): void {
  actions.value += 1;
}

/** Keeps an answer fresh. `load` is given its previous answer, and starts over for a new `key`. */
export function useQuery<T>(
  key: string,
  load: (previous?: T) => Promise<T>,
  pace: Pace = 2000,
): Query<T> {
  const [state, setState] = useState<Query<T> & { key?: string }>({});

  useEffect(() => {
    let data: T | undefined;
    let newest = 0;
    let timer: number | undefined;

    const run = async () => {
      const turn = ++newest;
      clearTimeout(timer);
      const outcome: Query<T> = await load(data).then(
        (answer) => ({ data: answer }),
        (error: unknown) => ({ data, error: messageOf(error) }),
      );
      if (turn !== newest) return;
      data = outcome.data;
      setState({ key, ...outcome });
      if (typeof pace === "number") timer = setTimeout(whenVisible, pace);
    };
    // A hidden tab gets no animation frames, and so costs the server nothing.
    const whenVisible = () => {
      const turn = newest;
      requestAnimationFrame(() => void (turn === newest && run()));
    };

    void run();
    const unsubscribe = actions.subscribe(() => void (pace !== "once" && run()));
    return () => {
      newest++;
      clearTimeout(timer);
      unsubscribe();
    };
  }, [key, pace]);

  return state.key === key ? state : {};
}
