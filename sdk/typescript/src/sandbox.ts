import type { Abortable, Api, Limited } from "./api.js";
import { Checkpoints } from "./checkpoints.js";
import { Client } from "./client.js";
import { ConflictError, NotFoundError, SpaceError, UnreachableError } from "./errors.js";
import { ignoring } from "./failures.js";
import { Files } from "./files.js";
import type { CommandRecord, Output, Result, SandboxInfo, Schemas } from "./models.js";
import { Network } from "./network.js";
import {
  type Command,
  commandBody,
  type ConnectOptions,
  type CreateOptions,
  type RunOptions,
  sandboxBody,
  type StreamOptions,
  type TerminalOptions,
} from "./options.js";
import { Ports } from "./ports.js";
import { Process } from "./process.js";
import { Stream } from "./stream.js";
import { Transcript } from "./transcript.js";
import { type Duration, duration, newKey, segment } from "./wire.js";

interface Forked {
  results: { sandbox_id: string; error: string | null }[];
}

/** A sandbox. `await using` deletes it if it came from `create` or `fork`. */
export class Sandbox implements AsyncDisposable {
  readonly files: Files;
  readonly checkpoints: Checkpoints;
  readonly network: Network;
  readonly ports: Ports;
  readonly #client: Client;
  readonly #api: Api;
  readonly #path: string;
  #isOurs = false;

  /** Makes a handle for an id, without asking the server whether the sandbox exists. */
  constructor(
    readonly id: string,
    client = new Client(),
  ) {
    this.#client = client;
    this.#api = client.api;
    this.#path = `/v1/sandboxes/${segment(id)}`;
    this.files = new Files(this.#api, this.#path);
    this.checkpoints = new Checkpoints(this.#api, this.#path);
    this.network = new Network(this.#api, this.#path);
    this.ports = new Ports(this.#api, this.#path);
  }

  /** Makes a sandbox from a template or a checkpoint, and waits until it runs. */
  static async create(options: CreateOptions = {}): Promise<Sandbox> {
    const { client = new Client(), signal } = options;
    const body = await sandboxBody(client, options);
    signal?.throwIfAborted();
    // This request is brief and is never aborted, so that after an abort we have the id to delete.
    const accepted = await client.api.call<Schemas["Accepted"]>("POST", "/v1/sandboxes", { body });
    const box = Sandbox.#own(accepted.sandbox_id, client);
    try {
      await client.api.finish(accepted, { signal });
    } catch (error) {
      if (!(error instanceof UnreachableError)) await box.delete().catch(ignoring(SpaceError));
      throw error;
    }
    return box;
  }

  /** Returns a handle to a sandbox, given its id or its name, without changing its state. */
  static async connect(idOrName: string, options: ConnectOptions = {}): Promise<Sandbox> {
    const { client = new Client(), signal } = options;
    const [found, another] = idOrName.startsWith("sbx_")
      ? [await new Sandbox(idOrName, client).info({ signal })]
      : await client.sandboxes({ name: idOrName, limit: 2, signal });
    if (!found)
      throw new NotFoundError(`there is no sandbox named '${idOrName}'`, { code: "not_found" });
    if (another)
      throw new ConflictError(`several sandboxes are named '${idOrName}': give an id`, {
        code: "conflict",
      });
    return new Sandbox(found.id, client);
  }

  static #own(id: string, client: Client): Sandbox {
    const box = new Sandbox(id, client);
    box.#isOurs = true;
    return box;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    if (this.#isOurs) await this.delete();
  }

  /**
   * Runs a command and waits for it to exit, even through a suspend and its wake.
   *
   * A non-zero exit code throws only with `check`. Aborting the signal kills the command.
   */
  async run(
    command: Command,
    { check, input, signal, ...options }: RunOptions = {},
  ): Promise<Result> {
    if (input !== undefined && options.idempotencyKey !== undefined)
      throw new TypeError("a repeat would send the input again: give input or idempotencyKey");
    signal?.throwIfAborted();
    // The start is not aborted, because a command whose id is unknown could not be killed.
    const process = await this.stream(command, { ...options, stdin: input !== undefined });
    const ended = new AbortController();
    signal?.addEventListener("abort", () => process.detach(), { signal: ended.signal });
    try {
      signal?.throwIfAborted();
      const waiting = process.wait({ check });
      // The command may print more than fits anywhere before it has read all its input.
      if (input !== undefined) await Promise.race([waiting, feed(process, input, ended.signal)]);
      return await waiting;
    } catch (error) {
      signal?.throwIfAborted();
      throw error;
    } finally {
      ended.abort();
      await process[Symbol.asyncDispose]();
    }
  }

  /** Starts a command whose output you will read. The command waits if you fall behind. */
  async stream(command: Command, options: StreamOptions = {}): Promise<Process> {
    const { stdin, signal, idempotencyKey = newKey() } = options;
    const path = `${this.#path}/commands`;
    const body = { ...commandBody(command, options), stdin: stdin || undefined };
    const request = { body, idempotencyKey, signal };
    if (!stdin)
      return Process.begin(this.#api, this.#path, { create: ["POST", path, request], signal });
    const made = await this.#api.call<Schemas["Command"]>("POST", path, request);
    return Process.begin(this.#api, this.#path, { id: made.process_id, signal });
  }

  /** Starts a command in the background. The sandbox keeps its newest 4 MiB of output. */
  async start(command: Command, options?: StreamOptions): Promise<Process> {
    const process = await this.stream(command, options);
    process.detach();
    return process;
  }

  /** Opens a terminal, by default with the user's shell. All its output is `stdout`. */
  async terminal(
    command: Command = 'exec "$SHELL" -l',
    options: TerminalOptions = {},
  ): Promise<Process> {
    const { cols = 80, rows = 24, idempotencyKey, signal } = options;
    const path = `${this.#path}/terminal-sessions`;
    const body = { ...commandBody(command, options), size: { cols, rows } };
    const { id } = await this.#api.call<Schemas["Session"]>("POST", path, {
      body,
      idempotencyKey,
      signal,
    });
    return Process.begin(this.#api, this.#path, { id, signal });
  }

  /**
   * Goes back to a command or a terminal, whoever has started it.
   *
   * Its output begins at `offset`, which is an earlier `endOffset`. A negative one counts from the
   * end. With `wake: false`, it waits for a sandbox that is asleep.
   */
  attach(
    id: string,
    options: Abortable & { offset?: number; wake?: boolean } = {},
  ): Promise<Process> {
    const { offset, wake, signal } = options;
    return Process.begin(this.#api, this.#path, { id, offset, wake, signal, isBorrowed: true });
  }

  /** Returns what a command or a terminal has printed so far, from `offset` as for `attach`. */
  async output(
    id: string,
    { offset, signal }: Abortable & { offset?: number } = {},
  ): Promise<Output[]> {
    const path = `${this.#path}/processes/${segment(id)}/events`;
    const query = { offset, follow: false };
    const stream = new Stream<Schemas["Frame"]>(this.#api, () => ["GET", path, { query }], signal);
    const transcript = new Transcript(id);
    for (let isWhole = false; !isWhole; ) {
      for (const frame of await stream.read()) {
        transcript.note(frame);
        isWhole ||= frame.type === "closed" && frame.reason === "backend_closed";
      }
    }
    await stream.finish();
    return transcript.unread;
  }

  /** Lists the commands and terminals, oldest first. With `limit`, only the newest of them. */
  async history({ limit, signal }: Limited = {}): Promise<CommandRecord[]> {
    const found = await this.#api.list<CommandRecord>(`${this.#path}/commands`, { limit, signal });
    return found.data.reverse();
  }

  /** Returns one command from the history. */
  async command(processId: string, { signal }: Abortable = {}): Promise<CommandRecord> {
    return this.#api.get(`${this.#path}/commands/${segment(processId)}`, { signal });
  }

  info({ signal }: Abortable = {}): Promise<SandboxInfo> {
    return this.#api.get(this.#path, { signal });
  }

  /** Freezes the sandbox's processes, and keeps it in memory. */
  async pause(options?: Abortable): Promise<void> {
    await this.#act("pause", options);
  }

  /** Saves the sandbox to disk with every process intact, and frees its memory. */
  async suspend(options?: Abortable): Promise<void> {
    await this.#act("suspend", options);
  }

  /** Resumes a paused or suspended sandbox. */
  async wake(options?: Abortable): Promise<void> {
    await this.#act("wake", options);
  }

  /** Ends the sandbox's processes and keeps its files. */
  async stop(options?: Abortable): Promise<void> {
    await this.#act("stop", options);
  }

  /** Boots a stopped or failed sandbox from its files. */
  async boot(options?: Abortable): Promise<void> {
    await this.#act("start", options);
  }

  /** Makes `count` running copies, with the same files, memory and processes: all, or none. */
  async fork(count = 1, options?: Abortable): Promise<Sandbox[]> {
    const { results } = await this.#act<Forked>("fork", options, { count });
    const copies = results.map((result) => Sandbox.#own(result.sandbox_id, this.#client));
    const problems = results.flatMap((result) => result.error ?? []);
    if (problems.length === 0) return copies;
    await Promise.all(copies.map((copy) => copy.delete()));
    const message = `${problems.length} of ${count} copies failed: ${String(problems[0])}`;
    throw new SpaceError(message, { code: "operation_failed" });
  }

  /** Loads a template into the sandbox's Docker, with no network. Returns its name there. */
  async loadImage(
    template: string,
    { name, signal }: Abortable & { name?: string } = {},
  ): Promise<string> {
    const request = { body: { template, name }, slow: true, signal };
    const path = `${this.#path}/images:load`;
    return (await this.#api.call<Schemas["LoadedImage"]>("POST", path, request)).name;
  }

  /** Makes the sandbox's `timeToLive` end this long from now. */
  async renew(timeToLive: Duration, { signal }: Abortable = {}): Promise<void> {
    const body = { time_to_live: duration(timeToLive) };
    await this.#api.call("POST", `${this.#path}:renew`, { body, signal });
  }

  /** Sets a new idle timeout, and restarts the idle timer. */
  async setIdleTimeout(timeout: Duration, { signal }: Abortable = {}): Promise<void> {
    const body = { timeout: duration(timeout) };
    await this.#api.call("POST", `${this.#path}:set_timeout`, { body, signal });
  }

  /** Deletes the sandbox and its checkpoints. It is not an error if it is already gone. */
  async delete({ signal }: Abortable = {}): Promise<void> {
    await this.#api.operate("DELETE", this.#path, { signal }).catch(ignoring(NotFoundError));
  }

  #act<T>(action: string, { signal }: Abortable = {}, body = {}): Promise<T> {
    return this.#api.operate("POST", `${this.#path}:${action}`, { body, signal });
  }
}

async function feed(process: Process, input: string | Uint8Array | Blob, signal: AbortSignal) {
  try {
    await process.write(input, { signal });
    await process.closeStdin({ signal });
  } catch (error) {
    // A command need not read all its input.
    if (!(error instanceof SpaceError && error.details.reason === "input_closed")) throw error;
  }
}
