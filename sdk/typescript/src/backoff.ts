// Exponential backoff for retries.
import { SpaceError } from "./errors.js";

const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 2000;

/** Waits, or throws the signal's reason as soon as it is aborted. */
export async function sleep(milliseconds: number, signal?: AbortSignal): Promise<void> {
  signal?.throwIfAborted();
  await new Promise<void>((resolve) => {
    const end = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, milliseconds);
    signal?.addEventListener("abort", end);
  });
  signal?.throwIfAborted();
}

/** Spaces out the retries during one outage. The time limit starts at the first failure. */
export class Backoff {
  #deadline: number | undefined;
  #pause = FIRST_PAUSE_MS;

  constructor(private readonly seconds: number) {}

  reset(): void {
    this.#deadline = undefined;
    this.#pause = FIRST_PAUSE_MS;
  }

  /** Waits before a retry. Throws `error` if it is not retryable, or the limit would pass. */
  async after(error: unknown, signal?: AbortSignal): Promise<void> {
    if (!(error instanceof SpaceError && error.retryable)) throw error;
    this.#deadline ??= performance.now() + this.seconds * 1000;
    // Jitter, or every client of a restarted server would come back at once.
    const pause = error.retryAfter * 1000 + (this.#pause * (1 + Math.random())) / 2;
    if (performance.now() + pause > this.#deadline) {
      this.reset(); // The caller may try again later.
      throw error;
    }
    this.#pause = Math.min(this.#pause * 2, LONGEST_PAUSE_MS);
    await sleep(pause, signal);
  }
}
