import type { Checkpoint, SandboxInfo, Schemas } from "space-sdk";
import { shortId } from "../lib/format";
import { refresh } from "../lib/query";
import { withQuery } from "../lib/route";
import { api, outcomeOf } from "./client";

export const SANDBOXES = "/v1/sandboxes";

export function pathOf(sandbox: SandboxInfo): string {
  return `${SANDBOXES}/${sandbox.id}`;
}

export const IN_MEMORY = ["running", "paused"];

export function linkTo(
  sandbox: { id: string },
  tab = "",
  query: Record<string, string> = {},
): string {
  return withQuery(`#/sandboxes/${sandbox.id}${tab && `/${tab}`}`, query);
}

export function nameOf(sandbox: SandboxInfo): string {
  return sandbox.name?.trim() || shortId(sandbox.id);
}

export function labelOf(checkpoint: Checkpoint): string {
  return checkpoint.label ?? shortId(checkpoint.id);
}

/** Makes a request that answers 202, and waits until its operation has succeeded. */
export async function operate<T>(method: string, path: string, body?: object): Promise<T> {
  const accepted = await api().call<Schemas["Accepted"]>(method, path, { body });
  if (method !== "DELETE") refresh(); // To show the transitional state.
  return outcomeOf(accepted);
}

export function act<T>(sandbox: SandboxInfo, action: string, body?: object): Promise<T> {
  return operate("POST", `${pathOf(sandbox)}:${action}`, body);
}

/** Returns why the server would refuse an action that needs one of these states, if it would. */
export function unlessIn(sandbox: SandboxInfo, states: string[]): string | undefined {
  return states.includes(sandbox.state) ? undefined : `The sandbox is ${sandbox.state}.`;
}

/** The same, for a fork, a checkpoint or a rollback. */
export function unlessCopyable(sandbox: SandboxInfo, states = IN_MEMORY): string | undefined {
  return sandbox.volume_mounts?.length
    ? "A sandbox with volumes cannot be copied or rolled back."
    : unlessIn(sandbox, states);
}
