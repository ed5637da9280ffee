// The server's responses. Fields have the API's names. Newer servers may add new states.
import type { components } from "./schema.js";

/** Every schema of the native API and of the admin API, by its name in the OpenAPI documents. */
export type Schemas = components["schemas"];

export type Build = Schemas["Build"];
export type Change = Schemas["SnapshotChanges"]["files"][number];
export type Checkpoint = Schemas["Snapshot"];
export type CommandRecord = Schemas["CommandRecord"];
export type Credential = Schemas["Credential"];
export type Delivery = Schemas["Delivery"];
export type EgressDecision = Schemas["EgressEntry"];
export type EventType = NonNullable<Schemas["CreateWebhook"]["types"]>[number];
export type FileInfo = Schemas["FileEntry"];
export type Port = Schemas["Exposure"];
export type Release = Schemas["Release"];
export type SandboxInfo = Schemas["Sandbox"];
export type SpaceEvent = Schemas["Event"];
export type Template = Schemas["Template"];
export type Volume = Schemas["Volume"];
export type Webhook = Schemas["Webhook"];

export interface Page<T> {
  data: T[];
  next_cursor: string | null;
}

/** A chunk of a command's output. `text` omits a split character until the rest arrives. */
export interface Output {
  stream: "stdout" | "stderr";
  data: Uint8Array;
  text: string;
  /** Pass it to `attach`, to go on after this chunk. */
  endOffset: number;
}

/** How a command ended. */
export interface Result {
  ok: boolean;
  exitCode: number;
  /** `exit`, `signal`, `timeout`, `out_of_memory` or `sandbox_stopped`. */
  cause: string;
  stdout: string;
  stderr: string;
  stdoutBytes: Uint8Array;
  stderrBytes: Uint8Array;
  outputTruncated: boolean;
}
