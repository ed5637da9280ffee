// The options for making a sandbox and for running a command, and the requests that they become.
import type { Abortable } from "./api.js";
import type { Client } from "./client.js";
import type { Checkpoint, Schemas } from "./models.js";
import { type AnyPolicy, policyDocument } from "./policy.js";
import { variable } from "./settings.js";
import { type Duration, duration } from "./wire.js";

export interface ConnectOptions extends Abortable {
  /** The default is a client with the settings of the environment. */
  client?: Client;
}

/** A volume to attach, by its name or id. Several sandboxes may share one that is read-only. */
export interface Mount {
  volume: string;
  readOnly?: boolean;
}

export interface CreateOptions extends ConnectOptions {
  /** The default is SPACE_TEMPLATE, or else `seed`. */
  template?: string;
  /** A checkpoint or its id, in place of a template. */
  checkpoint?: Checkpoint | string;
  name?: string;
  env?: Record<string, string>;
  metadata?: Schemas["Metadata"];
  vcpu?: number;
  memoryMib?: number;
  diskMib?: number;
  containers?: boolean;
  /** Maps a path to a volume. */
  volumes?: Record<string, Mount | string>;
  network?: AnyPolicy;
  idleTimeout?: Duration;
  idleAction?: Schemas["CreateSandbox"]["idle_action"];
  maxLifetime?: Duration;
  /** The sandbox is deleted after running this long, even if it is busy, unless it is renewed. */
  timeToLive?: Duration;
  /** Any other fields of the API's create. */
  extra?: Schemas["CreateSandbox"];
}

/** A string is run by bash (or sh if there is no bash), and an array is run without a shell. */
export type Command = string | readonly string[];

export interface CommandOptions extends Abortable {
  env?: Record<string, string>;
  cwd?: string;
  user?: string;
  timeout?: Duration;
  /** A second call with the same key joins the first one's command, and starts no other. */
  idempotencyKey?: string;
}

export interface RunOptions extends CommandOptions {
  /** Throws CommandError unless the exit code is 0. */
  check?: boolean;
  input?: string | Uint8Array | Blob;
}

export interface StreamOptions extends CommandOptions {
  /** Keeps the command's input open for `write`. */
  stdin?: boolean;
}

export type TerminalOptions = CommandOptions & Partial<Schemas["TerminalSize"]>;

export async function sandboxBody(
  client: Client,
  options: CreateOptions,
): Promise<Schemas["CreateSandbox"]> {
  const { checkpoint, name, env, metadata, containers, volumes, network, signal } = options;
  const mounts = Object.entries(volumes ?? {}).map(([path, given]) =>
    mountOf(client, path, given, signal),
  );
  const resources = {
    vcpu: options.vcpu,
    memory_mib: options.memoryMib,
    disk_mib: options.diskMib,
  };
  const usualTemplate =
    checkpoint === undefined ? (variable("SPACE_TEMPLATE") ?? "seed") : undefined;
  return {
    template: options.template ?? usualTemplate,
    snapshot_id: typeof checkpoint === "object" ? checkpoint.id : checkpoint,
    name,
    env,
    metadata,
    resources: Object.values(resources).some((size) => size !== undefined) ? resources : undefined,
    containers,
    volume_mounts: volumes && (await Promise.all(mounts)),
    network_policy: network && policyDocument(network),
    idle_timeout: duration(options.idleTimeout),
    idle_action: options.idleAction,
    max_lifetime: duration(options.maxLifetime),
    time_to_live: duration(options.timeToLive),
    ...options.extra,
  };
}

export function commandBody(command: Command, { env, cwd, user, timeout }: CommandOptions) {
  return { command, env, cwd, user, timeout: duration(timeout) };
}

async function mountOf(
  client: Client,
  mount: string,
  given: Mount | string,
  signal?: AbortSignal,
): Promise<Schemas["VolumeMount"]> {
  const { volume, readOnly }: Mount = typeof given === "string" ? { volume: given } : given;
  const { volume_id } = await client.volumes.get(volume, { signal }); // A create takes only an id.
  return { mount, volume_id, permissions: readOnly ? "read_only" : "read_write" };
}
