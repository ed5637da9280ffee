import { destinationOf, type SandboxInfo, type Schemas } from "space-sdk";
import { words } from "../lib/format";
import { api, nullIf } from "./client";
import { operate, pathOf } from "./sandboxes";

export type Destination = Schemas["Destination"];
export type Policy = Schemas["NetworkPolicy"];
export type List = "allow" | "deny";

export function policyAllowing(allow: Destination[]): Policy {
  return { egress: { default_action: "deny", allow } };
}

/** Parses a list of domains, wildcards, addresses and ranges. The server validates them. */
export function parseDestinations(text: string): Destination[] {
  return words(text).map(destinationOf);
}

export function textOf({ port, ...host }: Destination): string {
  return [...Object.values(host), ...(port ? [port] : [])].join(":");
}

/** Rewords a rule as the gateway names it, such as `deny {"domain":"example.com"}`. */
export function ruleText(rule: string): string {
  if (rule === "default_action") return "the policy's default";
  const [, list, entry] = /^(allow|deny|firewall) (\{.*\})$/.exec(rule) ?? [];
  return list && entry ? `the ${list} rule for ${textOf(JSON.parse(entry) as Destination)}` : rule;
}

export function getPolicy(sandbox: SandboxInfo): Promise<Policy | null> {
  return api()
    .get<Policy>(`${pathOf(sandbox)}/network-policy`)
    .catch(nullIf(404));
}

export function getOverruled(sandbox: SandboxInfo): Promise<Schemas["Overruled"][]> {
  return api().get(`${pathOf(sandbox)}/network-policy/overruled`);
}

/** Edits one of the policy's lists. Fetches the policy first, as the page's copy may be stale. */
export async function editList(
  sandbox: SandboxInfo,
  list: List,
  { add = [], remove = [] }: { add?: Destination[]; remove?: Destination[] },
): Promise<void> {
  const policy = (await getPolicy(sandbox)) ?? policyAllowing([]);
  const dropped = new Set([...add, ...remove].map(textOf));
  const kept = (policy.egress?.[list] ?? []).filter((entry) => !dropped.has(textOf(entry)));
  policy.egress = { default_action: "deny", ...policy.egress, [list]: [...kept, ...add] };
  await operate("PATCH", pathOf(sandbox), { network_policy: { mode: "set", policy } });
}
