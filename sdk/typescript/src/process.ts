import type { Abortable, Api, Query } from "./api.js";
import { sleep } from "./backoff.js";
import { CommandError, ConflictError, NotFoundError, UnreachableError } from "./errors.js";
import { ignoring } from "./failures.js";
import type { Output, Result, Schemas } from "./models.js";
import { Stream, type StreamRequest } from "./stream.js";
import { Transcript } from "./transcript.js";
import { newKey, segment, toBlob } from "./wire.js";

const INPUT_BYTES = 1 << 20; // For each request.
const ASLEEP = ["pausing", "paused", "suspending", "suspended"];
const ASLEEP_PAUSE_MS = 500;

/** Where a handle's process comes from. */
interface Origin extends Abortable {
  id?: string;
  /** A request that makes and starts the process, if it has no id yet. */
  create?: StreamRequest;
  offset?: number;
  wake?: boolean;
  /** Someone else may have started it, so disposing of the handle leaves it running. */
  isBorrowed?: boolean;
}

/**
 * A command or a terminal. Iterating over it yields its output.
 *
 * It reconnects when needed, and waits while its sandbox sleeps. Only one reader may use it at a
 * time. `await using` kills it if it is still running, unless it came from `attach`.
 */
export class Process implements AsyncIterable<Output>, AsyncDisposable {
  readonly #api: Api;
  readonly #sandboxPath: string;
  readonly #origin: Origin;
  readonly #transcript: Transcript;
  readonly #stream: Stream<Schemas["Frame"]>;
  #isUnreachable = false;
  #detachments = 0;
  /** Only a read that the caller has begun may. A reconnection would undo someone's suspend. */
  #mayWake = true;
  /** Settles when the input that was given so far has been sent. */
  #sending: Promise<unknown> = Promise.resolve();

  private constructor(api: Api, sandboxPath: string, origin: Origin) {
    this.#api = api;
    this.#sandboxPath = sandboxPath;
    this.#origin = origin;
    this.#transcript = new Transcript(origin.id ?? "");
    this.#stream = new Stream(api, () => this.#request(), origin.signal);
  }

  /** Reads until the process has started. A sandbox's methods call this. */
  static async begin(api: Api, sandboxPath: string, origin: Origin): Promise<Process> {
    const process = new Process(api, sandboxPath, origin);
    const transcript = process.#transcript;
    while (transcript.offset === undefined && !transcript.exit) await process.#read();
    return process;
  }

  get id(): string {
    return this.#transcript.processId;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.detach();
    if (this.#origin.isBorrowed || this.#transcript.exit || this.#isUnreachable) return;
    await this.kill().catch(ignoring(ConflictError)); // The sandbox is asleep or stopped.
  }

  /** Leaving the loop early detaches. Another loop goes on where that one stopped. */
  async *[Symbol.asyncIterator](): AsyncGenerator<Output, void> {
    try {
      for (;;) {
        const piece = this.#transcript.unread.shift();
        if (piece) yield piece;
        else if (this.#transcript.exit || !(await this.#read())) return;
      }
    } finally {
      this.detach();
    }
  }

  /** Waits for the command to exit. The result has the output not yet iterated over. */
  async wait({ check = false }: { check?: boolean } = {}): Promise<Result> {
    while (!this.#transcript.exit)
      if (!(await this.#read())) throw new DOMException("the process was detached", "AbortError");
    const result = this.#transcript.result();
    if (check && !result.ok) throw new CommandError(result);
    return result;
  }

  /** Sends input, and returns once the process can read it. Calls take effect in their order. */
  write(data: string | Uint8Array | Blob, { signal }: Abortable = {}): Promise<void> {
    const whole = toBlob(data);
    return this.#inTurn(async () => {
      for (let start = 0; start < whole.size; start += INPUT_BYTES)
        await this.#sendInput(whole.slice(start, start + INPUT_BYTES), {}, signal);
    });
  }

  /** Ends the input. On a terminal, this types Ctrl-D. */
  closeStdin({ signal }: Abortable = {}): Promise<void> {
    return this.#inTurn(() => this.#sendInput(new Blob(), { close: true }, signal));
  }

  async resize(cols: number, rows: number, { signal }: Abortable = {}): Promise<void> {
    await this.#api.call("POST", `${this.#path}:resize`, { body: { cols, rows }, signal });
  }

  /** Kills the command and every process that it has started. */
  async kill({ signal }: Abortable = {}): Promise<void> {
    await this.#api.call("POST", `${this.#path}:kill`, { signal }).catch(ignoring(NotFoundError));
  }

  /** Sends a signal to the command's process group. */
  async signal(number: number, { signal }: Abortable = {}): Promise<void> {
    await this.#api.call("POST", `${this.#path}:signal`, { body: { signal: number }, signal });
  }

  /** Stops reading and lets the command run on. A later read resumes at the same byte. */
  detach(): void {
    this.#stream.close();
    this.#detachments++;
    this.#mayWake = true;
  }

  get #path(): string {
    return `${this.#sandboxPath}/processes/${segment(this.id)}`;
  }

  #request(): StreamRequest {
    const { offset } = this.#transcript;
    if (offset === undefined && this.#origin.create) return this.#origin.create;
    const query = {
      offset: offset ?? this.#origin.offset,
      wake: this.#mayWake && this.#origin.wake !== false,
    };
    return ["GET", `${this.#path}/events`, { query }];
  }

  /** Returns false if the process was detached meanwhile. */
  async #read(): Promise<boolean> {
    const detachments = this.#detachments;
    try {
      for (const frame of await this.#stream.read()) {
        this.#transcript.note(frame);
        if (frame.type === "process_started") this.#mayWake = false;
      }
      this.#isUnreachable = false;
    } catch (error) {
      this.#isUnreachable = error instanceof UnreachableError;
      throw error;
    }
    if (this.#transcript.exit) await this.#stream.finish();
    return detachments === this.#detachments;
  }

  // A handler of key presses cannot wait for each write, and requests may overtake each other.
  #inTurn(send: () => Promise<void>): Promise<void> {
    const sent = this.#sending.then(send);
    this.#sending = sent.catch(() => undefined);
    return sent;
  }

  async #sendInput(body: Blob, query: Query, signal = this.#origin.signal): Promise<void> {
    const options = { body, query, signal, idempotencyKey: newKey(), slow: true };
    for (;;) {
      try {
        await this.#api.call("POST", `${this.#path}/input`, options);
        return;
      } catch (error) {
        if (!(error instanceof ConflictError && ASLEEP.includes(error.details.state ?? "")))
          throw error;
        await sleep(ASLEEP_PAUSE_MS, signal);
      }
    }
  }
}
