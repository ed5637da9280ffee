// A stream of server-sent events that resumes by itself.
import { createParser, type EventSourceMessage, type EventSourceParser } from "eventsource-parser";
import type { Api, CallOptions } from "./api.js";
import type { Backoff } from "./backoff.js";
import { SpaceError, UnreachableError } from "./errors.js";
import type { Exchange } from "./exchange.js";
import { fromLastFrame } from "./failures.js";
import { newDecoder } from "./wire.js";

// A connection that lasts this long resets the retry backoff, even if it carried nothing new.
const STEADY_MS = 5000;

export type StreamRequest = [method: string, path: string, options: CallOptions];

class Connection {
  readonly openedAt = performance.now();
  /** The reason that the server has given for ending the stream. */
  farewell: SpaceError | undefined;
  readonly #messages: EventSourceMessage[] = [];
  readonly #decoder = newDecoder();
  readonly #parser: EventSourceParser = createParser({
    onEvent: (message) => this.#messages.push(message),
  });

  constructor(readonly exchange: Exchange) {}

  async read(): Promise<EventSourceMessage[]> {
    const piece = await this.exchange.read();
    if (!piece)
      throw this.farewell ?? new UnreachableError("the stream ended early", { retryable: true });
    this.#parser.feed(this.#decoder.decode(piece, { stream: true }));
    return this.#messages.splice(0);
  }
}

/** `request` is called for each connection, so a later one may ask in another way. */
export class Stream<Frame extends { type: string }> {
  readonly #backoff: Backoff;
  #lastEventId: string | undefined;
  #connection: Connection | undefined;
  /** Ends the read that is under way. */
  #reading: AbortController | undefined;

  constructor(
    private readonly api: Api,
    private readonly request: () => StreamRequest,
    private readonly signal?: AbortSignal,
  ) {
    this.#backoff = api.newBackoff();
  }

  /** Returns the next events' data. After a broken connection, it waits and returns none. */
  async read(): Promise<Frame[]> {
    if (this.signal?.aborted) this.close();
    this.signal?.throwIfAborted();
    const { signal } = (this.#reading ??= new AbortController());
    this.signal?.addEventListener("abort", this.close);
    try {
      return await this.#receive(signal).catch((error: unknown) => this.#recover(error, signal));
    } catch (error) {
      this.signal?.throwIfAborted();
      if (signal.aborted) return []; // It was closed meanwhile.
      this.close();
      throw error;
    }
  }

  /** Reads to the end, so that the connection can be used again. */
  async finish(): Promise<void> {
    while (await this.#connection?.exchange.read().catch(() => undefined));
    this.close();
  }

  /** Closes the connection. A later read opens another, and goes on from the same event. */
  readonly close = (): void => {
    this.signal?.removeEventListener("abort", this.close);
    this.#reading?.abort();
    this.#reading = this.#connection = undefined;
  };

  async #receive(signal: AbortSignal): Promise<Frame[]> {
    const connection = (this.#connection ??= await this.#connect(signal));
    return (await connection.read()).map(({ id, data }) => {
      if (id && id !== this.#lastEventId) {
        this.#lastEventId = id;
        this.#backoff.reset();
      }
      const frame = JSON.parse(data) as Frame;
      connection.farewell = fromLastFrame(frame) ?? connection.farewell;
      return frame;
    });
  }

  async #connect(signal: AbortSignal): Promise<Connection> {
    const [method, path, options] = this.request();
    const headers = {
      Accept: "text/event-stream",
      Prefer: "patient", // A slow reader holds the writer up instead of being cut off.
      ...(this.#lastEventId && { "Last-Event-ID": this.#lastEventId }),
    };
    const exchange = await this.api.open(method, path, { ...options, headers, signal });
    signal.throwIfAborted();
    return new Connection(exchange);
  }

  async #recover(error: unknown, signal: AbortSignal): Promise<[]> {
    signal.throwIfAborted();
    const broken = this.#connection;
    this.#connection = undefined;
    broken?.exchange.close();
    // The next connection waits for the sandbox that has just gone to sleep.
    if (broken && error instanceof SpaceError && "state" in error.details) return [];
    if (broken && performance.now() - broken.openedAt > STEADY_MS) this.#backoff.reset();
    await this.#backoff.after(error, signal);
    return [];
  }
}
