import { get, nullIf } from "./client";
import { operate, pathOf } from "./sandboxes";
import type { Destination, NetworkPolicy, Sandbox } from "./types";

export function policyAllowing(allow: Destination[]): NetworkPolicy {
  return { egress: { default_action: "deny", allow } };
}

/** Parses a list of domains, wildcards, addresses and ranges. The server validates them. */
export function parseDestinations(text: string): Destination[] {
  return (text.match(/[^\s,]+/g) ?? []).map((word) => {
    if (/^[\d.]+$/.test(word)) return { ip: word };
    if (/^[\d.]+\/\d+$/.test(word)) return { cidr: word };
    return word.startsWith("*") ? { wildcard_domain: word } : { domain: word };
  });
}

export function textOf(destination: Destination): string {
  return Object.values(destination).join();
}

export function getPolicy(sandbox: Sandbox): Promise<NetworkPolicy | null> {
  return get<NetworkPolicy>(`${pathOf(sandbox)}/network-policy`).catch(nullIf(404));
}

/** Edits only the allowlist. Fetches the policy first, because the page's copy may be stale. */
export async function editAllowlist(
  sandbox: Sandbox,
  { add = [], remove = [] }: { add?: Destination[]; remove?: Destination[] },
): Promise<void> {
  const policy = (await getPolicy(sandbox)) ?? policyAllowing([]);
  const dropped = new Set([...add, ...remove].map(textOf));
  const kept = policy.egress.allow.filter((entry) => !dropped.has(textOf(entry)));
  policy.egress.allow = [...kept, ...add];
  await operate("PATCH", pathOf(sandbox), { network_policy: { mode: "set", policy } });
}
