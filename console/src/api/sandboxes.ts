import { shortId } from "../lib/format";
import { refresh } from "../lib/query";
import { call, get } from "./client";
import type { Operation, Sandbox } from "./types";

export const SANDBOXES = "/v1/sandboxes";

export function pathOf(sandbox: Sandbox): string {
  return `${SANDBOXES}/${sandbox.id}`;
}

export function nameOf(sandbox: Sandbox): string {
  return sandbox.name?.trim() || shortId(sandbox.id);
}

/** Makes a request that answers 202, and waits until its operation has succeeded. */
export async function operate(method: string, path: string, body?: object): Promise<Operation> {
  const accepted = await call<{ operation_id: string }>(method, path, body);
  if (method !== "DELETE") refresh(); // To show the transitional state.
  for (;;) {
    const operation = await get<Operation>(`/v1/operations/${accepted.operation_id}`, {
      headers: { Prefer: "wait=30" },
    });
    if (operation.state === "succeeded") return operation;
    if (operation.completed_at) throw new Error(operation.progress_message);
  }
}

export function act(sandbox: Sandbox, action: string, body?: object): Promise<Operation> {
  return operate("POST", `${pathOf(sandbox)}:${action}`, body);
}
