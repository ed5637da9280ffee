// A command's event stream, followed across any number of connections.
import type { Output, Result, Schemas } from "./models.js";
import { fromBase64, join, newDecoder } from "./wire.js";

type Frame = Schemas["Frame"];

/** Keeps what a process's frames have said: its id, its output and its exit. */
export class Transcript {
  readonly unread: Output[] = [];
  /** Just past the output so far. It is unset before the start. */
  offset: number | undefined;
  exit: Frame | undefined;
  #hasGap = false;
  readonly #decoders = { stdout: newDecoder(), stderr: newDecoder() };

  constructor(public processId: string) {}

  note(frame: Frame): void {
    this.processId = frame.process_id ?? this.processId;
    switch (frame.type) {
      case "process_started":
        this.offset = frame.offset;
        break;
      case "stdout":
      case "stderr": {
        const data = fromBase64(frame.data_base64 ?? "");
        const text = this.#decoders[frame.type].decode(data, { stream: true });
        this.offset = (this.offset ?? 0) + data.length;
        this.unread.push({ stream: frame.type, data, text, endOffset: this.offset });
        break;
      }
      case "resync_required":
        this.#hasGap = true;
        break;
      case "process_exited":
        this.exit = frame;
    }
  }

  /** Returns how the command ended, with the unread output. It must have exited. */
  result(): Result {
    const { exit_code, cause, output_truncated } = this.exit as Required<Frame>;
    const bytesOf = (stream: Output["stream"]) =>
      join(this.unread.filter((piece) => piece.stream === stream).map((piece) => piece.data));
    const [stdoutBytes, stderrBytes] = [bytesOf("stdout"), bytesOf("stderr")];
    return {
      ok: exit_code === 0,
      exitCode: exit_code,
      cause,
      // Decoded on demand, because binary output may be longer than the longest string.
      get stdout() {
        return newDecoder().decode(stdoutBytes);
      },
      get stderr() {
        return newDecoder().decode(stderrBytes);
      },
      stdoutBytes,
      stderrBytes,
      outputTruncated: this.#hasGap || output_truncated,
    };
  }
}
