// Disposable Linux machines for AI agents. This entry needs only what Node and browsers share.
/// <reference lib="esnext.disposable" preserve="true" />
export type { Abortable, Api, CallOptions, Limited, Query, Receiver } from "./api.js";
export type { Checkpoints } from "./checkpoints.js";
export { Client, type SandboxFilter } from "./client.js";
export type { CredentialOptions, Credentials } from "./credentials.js";
export * from "./errors.js";
export type { EventFilter, Events, EventStream } from "./events.js";
export type { Files } from "./files.js";
export type * from "./models.js";
export type { Network } from "./network.js";
export type {
  Command,
  CommandOptions,
  ConnectOptions,
  CreateOptions,
  Mount,
  RunOptions,
  StreamOptions,
  TerminalOptions,
} from "./options.js";
export { type AnyPolicy, destinationOf, type NetworkPolicy, policyDocument } from "./policy.js";
export type { LinkOptions, Ports } from "./ports.js";
export type { Process } from "./process.js";
export { Sandbox } from "./sandbox.js";
export type { ClientOptions } from "./settings.js";
export { type AnyHeaders, verifyWebhook } from "./signatures.js";
export type { BuildOptions, FollowOptions, ImportOptions, Templates } from "./templates.js";
export type { Volumes } from "./volumes.js";
export type { DeliveryFilter, WebhookOptions, Webhooks } from "./webhooks.js";
export { type Duration, fromBase64, newKey, toBase64 } from "./wire.js";
