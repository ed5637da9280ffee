import type { Terminal } from "@xterm/xterm";
import { fromBase64, type Process, type Sandbox, SpaceError } from "space-sdk";
import { messageOf, MIB } from "../lib/format";

const SCROLLBACK_BYTES = MIB;
// It is longer than the page needs to notice a pause, so that a retry does not wake the sandbox.
const RETRY_MS = 1500;

/** Shows one of a sandbox's terminals on a screen. The terminal runs on when this is closed. */
export class Connection {
  readonly #closing = new AbortController();
  #process: Process | undefined;
  #typed: Uint8Array<ArrayBuffer>[] = [];
  #isSending = false;
  #isReplaying = false;

  constructor(
    private readonly sandbox: Sandbox,
    private readonly id: string,
    private readonly screen: Terminal,
    private readonly hasControl: boolean,
    private readonly report: (status: string) => void,
  ) {
    const listeners = [
      screen.onData((text) => this.#type(new TextEncoder().encode(text))),
      screen.onBinary((text) => this.#type(fromBase64(btoa(text)))),
      screen.onResize(() => this.#resize()),
    ];
    this.#closing.signal.onabort = () => listeners.forEach((listener) => listener.dispose());
    report("Connecting…");
    void this.#run();
  }

  close(): void {
    this.#closing.abort();
  }

  async #run(): Promise<void> {
    const { signal } = this.#closing;
    for (;;) {
      const ending = await this.#relay(signal).catch((error: unknown) =>
        error instanceof SpaceError && !error.retryable && !("state" in error.details)
          ? messageOf(error)
          : null,
      );
      this.#process = undefined;
      if (signal.aborted) return;
      this.report(ending ?? "Reconnecting…");
      if (ending) return;
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }

  /** Returns how the terminal has ended, or null if it may come back. */
  async #relay(signal: AbortSignal): Promise<string | null> {
    const past = await this.sandbox.output(this.id, { offset: -SCROLLBACK_BYTES, signal });
    this.screen.reset();
    // The emulator answers a program's questions, and old answers must not be typed again.
    this.#isReplaying = true;
    await Promise.all(past.map(({ data }) => this.#show(data)));
    this.#isReplaying = false;

    const offset = past.at(-1)?.endOffset;
    const process = await this.sandbox.attach(this.id, { offset, wake: false, signal });
    this.#process = process;
    this.report(this.hasControl ? "Connected" : "Watching");
    this.#resize();
    void this.#send();
    for await (const { data } of process) await this.#show(data);
    const { cause, exitCode } = await process.wait();
    // A rollback stops the machine too, but the checkpoint may have this terminal.
    return cause === "sandbox_stopped" ? null : `It exited with ${exitCode}.`;
  }

  #show(data: Uint8Array): Promise<void> {
    return new Promise((resolve) => this.screen.write(data, resolve));
  }

  #type(bytes: Uint8Array<ArrayBuffer>): void {
    if (this.#isReplaying || !this.hasControl) return;
    this.#typed.push(bytes);
    void this.#send();
  }

  /** Keys that are pressed during one request go together in the next. */
  async #send(): Promise<void> {
    if (this.#isSending) return;
    this.#isSending = true;
    while (this.#process && this.#typed.length > 0) {
      await this.#process.write(new Blob(this.#typed.splice(0))).catch((error: unknown) => {
        if (this.#process) this.report(`Some input may be lost: ${messageOf(error)}`);
      });
    }
    this.#isSending = false;
  }

  #resize(): void {
    if (!this.hasControl) return;
    // If this fails, so does the stream, and the next connection sends the size again.
    this.#process?.resize(this.screen.cols, this.screen.rows).catch(() => undefined);
  }
}
