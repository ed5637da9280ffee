import type { SandboxInfo, Schemas } from "space-sdk";
import { allowlistOf, editAllowlist, getPolicy, parseDestinations, textOf } from "../api/network";
import { useQuery } from "../lib/query";
import { ActionButton } from "../ui/Button";
import { DialogButton } from "../ui/Dialog";
import { HostsField } from "../ui/fields";
import { Toolbar } from "../ui/Heading";
import { Loaded } from "../ui/Loaded";
import { EgressLog } from "./EgressLog";

function Allowlist({
  sandbox,
  policy,
}: {
  sandbox: SandboxInfo;
  policy: Schemas["NetworkPolicy"] | null;
}) {
  if (!policy)
    return <p class="muted">With no policy, it reaches nothing and nothing is logged.</p>;
  const allow = allowlistOf(policy);
  return (
    <ul class="chips" aria-label="Allowed hosts">
      {allow.map((entry) => (
        <li key={textOf(entry)} class="card">
          {textOf(entry)}
          <ActionButton
            label="Remove"
            subject={textOf(entry)}
            action={() => editAllowlist(sandbox, { remove: [entry] })}
          />
        </li>
      ))}
      <li class="muted">
        {policy.egress?.default_action === "allow"
          ? "Any host that no rule denies"
          : allow.length === 0 && "None"}
      </li>
    </ul>
  );
}

export function Network({ sandbox }: { sandbox: SandboxInfo }) {
  const policy = useQuery(sandbox.id, () => getPolicy(sandbox), "after-actions");
  return (
    <>
      <Toolbar title="Allowed hosts">
        <DialogButton
          label="Add hosts"
          title="Add hosts"
          verb="Allow"
          submit={(values) =>
            editAllowlist(sandbox, { add: parseDestinations(values.text("hosts")) })
          }
        >
          <HostsField required />
        </DialogButton>
      </Toolbar>
      <Loaded query={policy}>{(found) => <Allowlist sandbox={sandbox} policy={found} />}</Loaded>
      <Toolbar title="Egress log" />
      <EgressLog sandbox={sandbox} allowed={allowlistOf(policy.data).map(textOf)} />
    </>
  );
}
