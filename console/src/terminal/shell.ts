import type { Terminal } from "@xterm/xterm";
import { fromBase64, newKey, type Schemas, SpaceError, toBase64 } from "space-sdk";
import { api } from "../api/client";
import { messageOf } from "../lib/format";

/**
 * The connection's state. A detached shell still runs and can be reattached. An ended one cannot.
 */
export interface Status {
  phase: "detached" | "attaching" | "attached" | "ended";
  message?: string;
}

type Frame = Schemas["Frame"];

const COMMAND = ["sh", "-c", 'exec "$(command -v bash || echo sh)"'];

/**
 * Connects a screen to one terminal session, which may span several WebSocket connections. The
 * SDK's terminal would hold one of the six HTTP connections that a browser allows to a server.
 */
export class Shell {
  // Repeating the create with the same key and body gives a new token for the same session.
  readonly #key = newKey();
  readonly #request: object;
  #status: Status = { phase: "detached" };
  #sessionId?: string;
  #socket?: WebSocket;
  #lastEventId?: number;
  #sequence = 0;

  constructor(
    private readonly sandboxPath: string,
    readonly screen: Terminal,
    private readonly onStatus: (status: Status) => void,
  ) {
    this.#request = { command: COMMAND, size: { cols: screen.cols, rows: screen.rows } };
    screen.onData((text) => this.#type(new TextEncoder().encode(text)));
    screen.onBinary((text) => this.#type(fromBase64(btoa(text))));
    screen.onResize(() => this.#resize());
  }

  async attach(): Promise<void> {
    this.#become({ phase: "attaching" });
    try {
      const dataPlaneUrl = await api().dataPlaneUrl();
      const { id, attach } = await api().call<Schemas["Session"]>(
        "POST",
        `${this.sandboxPath}/terminal-sessions`,
        { body: this.#request, idempotencyKey: this.#key },
      );
      this.#sessionId = id;
      if (this.#status.phase === "ended") return;
      if (!attach) {
        this.#become({ phase: "ended", message: "The session has ended." });
        return;
      }
      const url = new URL(attach.url, dataPlaneUrl);
      url.protocol = url.protocol.replace("http", "ws");
      if (this.#lastEventId !== undefined) url.search = `last_event_id=${this.#lastEventId}`;
      this.#socket = new WebSocket(url, attach.token);
      this.#socket.onmessage = ({ data }) => this.#receive(JSON.parse(data as string) as Frame);
      this.#socket.onclose = () => this.#become({ phase: "detached", message: "Reconnecting…" });
    } catch (error) {
      const isFinal = error instanceof SpaceError && (error.status ?? Infinity) < 429;
      this.#become({ phase: isFinal ? "ended" : "detached", message: messageOf(error) });
    }
  }

  /** Ends the shell, which would otherwise wait in the sandbox for a client that never returns. */
  hangUp(): void {
    const { phase } = this.#status;
    this.#send({ type: "close" });
    this.#become({ phase: "ended", message: "The terminal was closed." });
    this.#socket?.close();
    if (this.#sessionId && phase !== "attached" && phase !== "ended")
      api()
        .call("DELETE", `${this.sandboxPath}/sessions/${this.#sessionId}`)
        .catch(() => null);
  }

  #receive(frame: Frame): void {
    if (this.#status.phase === "ended") return;
    this.#lastEventId = frame.event_id ?? this.#lastEventId;
    switch (frame.type) {
      case "process_started":
        this.#become({ phase: "attached" });
        {
          this.#resize();
          return;
        }
      case "stdout":
      case "stderr": {
        this.screen.write(fromBase64(frame.data_base64 ?? ""));
        return;
      }
      case "resync_required": {
        this.screen.reset();
        return;
      }
      case "process_exited": {
        this.#become({
          phase: "ended",
          message: `The shell exited with ${String(frame.exit_code)}.`,
        });
        return;
      }
      case "closed":
        if (frame.reason === "revoked")
          this.#become({ phase: "ended", message: "The session was revoked." });
        return;
      case "error":
        // A pause or a suspend ends the connection, but not the shell.
        if (frame.retryable || frame.details?.some(({ value }) => value === "sandbox_not_running"))
          return;
        {
          this.#become({ phase: "ended", message: frame.message });
          return;
        }
    }
  }

  #type(bytes: Uint8Array): void {
    this.#send({ type: "input", seq: ++this.#sequence, data_base64: toBase64(bytes) });
  }

  #resize(): void {
    this.#send({ type: "resize", cols: this.screen.cols, rows: this.screen.rows });
  }

  #send(frame: object): void {
    if (this.#status.phase === "attached" && this.#socket?.readyState === WebSocket.OPEN)
      this.#socket.send(JSON.stringify(frame));
  }

  #become(status: Status): void {
    if (this.#status.phase === "ended") return;
    this.#status = status;
    this.onStatus(status);
  }
}
