import type { SandboxInfo, Schemas } from "space-sdk";
import { shortId } from "../lib/format";
import { refresh } from "../lib/query";
import { api } from "./client";

export const SANDBOXES = "/v1/sandboxes";

export function pathOf(sandbox: SandboxInfo): string {
  return `${SANDBOXES}/${sandbox.id}`;
}

export function nameOf(sandbox: SandboxInfo): string {
  return sandbox.name?.trim() || shortId(sandbox.id);
}

/** Makes a request that answers 202, and waits until its operation has succeeded. */
export async function operate(method: string, path: string, body?: object): Promise<void> {
  const accepted = await api().call<Schemas["Accepted"]>(method, path, { body });
  if (method !== "DELETE") refresh(); // To show the transitional state.
  await api().finish(accepted);
}

export function act(sandbox: SandboxInfo, action: string, body?: object): Promise<void> {
  return operate("POST", `${pathOf(sandbox)}:${action}`, body);
}
