// One request and its response, with no retry.
import { fromConnection, fromResponse } from "./failures.js";
import type { Settings } from "./settings.js";
import { gather, newDecoder } from "./wire.js";

// The server holds a response for at most 30 s, and an idle stream sends a keep-alive every 15 s.
const SILENCE_MS = 120_000;

/** Iterating over it yields the response's body. It must be read to its end, or closed. */
export class Exchange implements AsyncIterable<Uint8Array> {
  readonly #ending = new AbortController();
  #response = new Response();
  #reader: ReadableStreamDefaultReader<Uint8Array> | undefined;

  constructor(
    private readonly url: URL,
    private readonly signal?: AbortSignal,
  ) {
    signal?.throwIfAborted();
    signal?.addEventListener("abort", this.close);
  }

  /** Sends the request, and throws on an error status. A slow one may take any time to answer. */
  async send(fetch: Settings["fetch"], init: RequestInit, isSlow: boolean): Promise<this> {
    const sending = fetch(this.url, { ...init, signal: this.#ending.signal });
    this.#response = await this.#watch(sending, isSlow);
    this.#reader = this.#response.body?.getReader();
    if (this.#response.ok) return this;
    throw fromResponse(this.#response, newDecoder().decode(await gather(this)));
  }

  /** Returns the next piece of the body, or nothing at its end. */
  async read(): Promise<Uint8Array | undefined> {
    const piece = this.#reader && (await this.#watch(this.#reader.read())).value;
    if (!piece) this.signal?.removeEventListener("abort", this.close);
    return piece;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Uint8Array> {
    for (let piece; (piece = await this.read()); ) yield piece;
  }

  async json(): Promise<unknown> {
    const text = newDecoder().decode(await gather(this));
    try {
      return text ? JSON.parse(text) : undefined;
    } catch {
      throw fromResponse(this.#response, text);
    }
  }

  /** Cuts the connection, unless the response has been read to its end. */
  readonly close = (): void => {
    this.signal?.removeEventListener("abort", this.close);
    this.#ending.abort();
  };

  async #watch<T>(step: Promise<T>, isSlow = false): Promise<T> {
    const giveUp = () => this.#ending.abort(new Error("it has been silent for too long"));
    const timer = isSlow ? undefined : setTimeout(giveUp, SILENCE_MS);
    try {
      return await step;
    } catch (error) {
      this.close();
      this.signal?.throwIfAborted();
      throw fromConnection(this.url, error);
    } finally {
      clearTimeout(timer);
    }
  }
}
