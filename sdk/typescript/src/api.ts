// The HTTP layer: idempotency keys, retries, pagination and waiting for operations.
import { Backoff } from "./backoff.js";
import { Exchange } from "./exchange.js";
import { fromConnection, fromOperation } from "./failures.js";
import type { Page, Schemas } from "./models.js";
import { type ClientOptions, type Settings, settingsOf } from "./settings.js";
import { newKey } from "./wire.js";

export const WAIT = { Prefer: "wait=30" };
const LARGEST_PAGE = 1000;
// Node's fetch gives up on a response after 5 minutes, which for a slow request is no outage.
const PATIENCE_OF_FETCH_MS = 290_000;

export interface Abortable {
  /** Aborting it makes the call throw the signal's reason. */
  signal?: AbortSignal;
}

export interface Limited extends Abortable {
  limit?: number;
}

/** Parameters that are undefined are left out. */
export type Query = Record<string, string | number | boolean | undefined>;

export interface CallOptions extends Abortable {
  /** A Blob is sent unchanged, and anything else as JSON. */
  body?: object;
  query?: Query;
  headers?: Record<string, string>;
  idempotencyKey?: string;
  /** The server may take any time to answer. */
  slow?: boolean;
}

/** Reads a response's body. After a broken connection it is called again, with the whole body. */
export type Receiver<T> = (body: AsyncIterable<Uint8Array>) => Promise<T>;

/** Reaches any route of the server. A path starts at its root, as "/v1/usage" does. */
export class Api {
  readonly #settings: Settings;
  #dataPlaneUrl: string | undefined;

  constructor(options: ClientOptions) {
    this.#settings = settingsOf(options);
    this.#dataPlaneUrl = this.#settings.dataPlaneUrl;
  }

  get<T>(path: string, options?: CallOptions): Promise<T> {
    return this.call("GET", path, options);
  }

  /** Makes a request, and returns its JSON. Retries reuse one key, so it takes effect once. */
  call<T = unknown>(method: string, path: string, options: CallOptions = {}): Promise<T> {
    return this.#retry(method, path, options, (exchange) => exchange.json() as Promise<T>);
  }

  /** Gets a body that is not JSON. */
  receive<T>(path: string, receiver: Receiver<T>, options: CallOptions = {}): Promise<T> {
    return this.#retry("GET", path, options, receiver);
  }

  /** Joins the pages of a list, up to `limit` items. `next_cursor` is set if there are more. */
  async list<T>(path: string, options: Limited & { query?: Query } = {}): Promise<Page<T>> {
    const { limit = Infinity, signal } = options;
    const all: Page<T> = { data: [], next_cursor: null };
    while (all.data.length < limit) {
      const query = {
        ...options.query,
        limit: Math.min(limit - all.data.length, LARGEST_PAGE),
        cursor: all.next_cursor ?? undefined,
      };
      const page = await this.get<Page<T>>(path, { query, signal });
      all.data.push(...page.data);
      all.next_cursor = page.next_cursor;
      if (!page.next_cursor) break;
    }
    return all;
  }

  /** Starts an operation, and returns its result. */
  async operate<T = unknown>(method: string, path: string, options: CallOptions = {}): Promise<T> {
    const headers = { ...WAIT, ...options.headers };
    return this.finish(await this.call(method, path, { ...options, headers }), options);
  }

  /** Waits for an accepted operation to end, and returns its result. */
  async finish<T = unknown>(accepted: Schemas["Accepted"], { signal }: Abortable = {}): Promise<T> {
    const path = `/v1/operations/${accepted.operation_id}`;
    let { operation } = accepted;
    while (!operation?.completed_at)
      operation = await this.get<Schemas["Operation"]>(path, { headers: WAIT, signal });
    if (operation.state !== "succeeded") throw fromOperation(operation);
    return operation.result as T;
  }

  /** Returns the address for ports. If it was not given, the server is asked. */
  async dataPlaneUrl({ signal }: Abortable = {}): Promise<string> {
    this.#dataPlaneUrl ??= (
      await this.get<Schemas["LoginConfig"]>("/auth/v1/config", { signal })
    ).data_plane_url;
    return this.#dataPlaneUrl;
  }

  /** Sends a request once, without the API's token, and returns the response whatever it is. */
  async fetch(url: URL, init: RequestInit): Promise<Response> {
    new Headers(init.headers); // Throws for a malformed header, which is no failure of the network.
    try {
      return await this.#settings.fetch(url, init);
    } catch (error) {
      init.signal?.throwIfAborted();
      throw fromConnection(url, error);
    }
  }

  /** Sends a request once, and throws on an error status. The caller must close the exchange. */
  async open(method: string, path: string, options: CallOptions): Promise<Exchange> {
    const { apiUrl, token, fetch } = this.#settings;
    const url = new URL(apiUrl + path);
    for (const [name, value] of Object.entries(options.query ?? {}))
      if (value !== undefined) url.searchParams.set(name, String(value));

    const isBlob = options.body instanceof Blob;
    const headers = new Headers(options.headers);
    if (token) headers.set("Authorization", `Bearer ${token}`);
    if (options.idempotencyKey) headers.set("Idempotency-Key", options.idempotencyKey);
    if (options.body)
      headers.set("Content-Type", isBlob ? "application/octet-stream" : "application/json");
    const body = options.body instanceof Blob ? options.body : JSON.stringify(options.body);
    // To be ready for a redirect, Node would keep a copy of all that it uploads.
    const redirect = isBlob ? "error" : "follow";
    const init = { method, headers, body, redirect, cache: "no-store" } as const;
    return new Exchange(url, options.signal).send(fetch, init, options.slow ?? isBlob);
  }

  newBackoff(): Backoff {
    return new Backoff(this.#settings.retryFor);
  }

  async #retry<T>(
    method: string,
    path: string,
    options: CallOptions,
    receiver: (exchange: Exchange) => Promise<T>,
  ): Promise<T> {
    const idempotencyKey = options.idempotencyKey ?? (method === "GET" ? undefined : newKey());
    const backoff = this.newBackoff();
    for (;;) {
      const startedAt = performance.now();
      let exchange;
      try {
        exchange = await this.open(method, path, { ...options, idempotencyKey });
        return await receiver(exchange);
      } catch (error) {
        if (options.slow && performance.now() - startedAt > PATIENCE_OF_FETCH_MS) backoff.reset();
        await backoff.after(error, options.signal);
      } finally {
        exchange?.close();
      }
    }
  }
}
