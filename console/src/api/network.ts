import { destinationOf, type SandboxInfo, type Schemas } from "space-sdk";
import { api, nullIf } from "./client";
import { operate, pathOf } from "./sandboxes";

export function policyAllowing(allow: Schemas["Destination"][]): Schemas["NetworkPolicy"] {
  return { egress: { default_action: "deny", allow } };
}

/** Parses a list of domains, wildcards, addresses and ranges. The server validates them. */
export function parseDestinations(text: string): Schemas["Destination"][] {
  return (text.match(/[^\s,]+/g) ?? []).map(destinationOf);
}

export function allowlistOf(policy?: Schemas["NetworkPolicy"] | null): Schemas["Destination"][] {
  return policy?.egress?.allow ?? [];
}

export function textOf(destination: Schemas["Destination"]): string {
  return Object.values(destination).join();
}

export function getPolicy(sandbox: SandboxInfo): Promise<Schemas["NetworkPolicy"] | null> {
  return api()
    .get<Schemas["NetworkPolicy"]>(`${pathOf(sandbox)}/network-policy`)
    .catch(nullIf(404));
}

/** Edits only the allowlist. Fetches the policy first, because the page's copy may be stale. */
export async function editAllowlist(
  sandbox: SandboxInfo,
  { add = [], remove = [] }: { add?: Schemas["Destination"][]; remove?: Schemas["Destination"][] },
): Promise<void> {
  const policy = (await getPolicy(sandbox)) ?? policyAllowing([]);
  const dropped = new Set([...add, ...remove].map(textOf));
  const kept = allowlistOf(policy).filter((entry) => !dropped.has(textOf(entry)));
  policy.egress = { default_action: "deny", ...policy.egress, allow: [...kept, ...add] };
  await operate("PATCH", pathOf(sandbox), { network_policy: { mode: "set", policy } });
}
