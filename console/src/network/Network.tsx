import type { SandboxInfo, Schemas } from "space-sdk";
import {
  editList,
  getOverruled,
  getPolicy,
  type List,
  parseDestinations,
  type Policy,
  ruleText,
  textOf,
} from "../api/network";
import { useQuery } from "../lib/query";
import { ActionButton } from "../ui/Button";
import { DialogButton } from "../ui/Dialog";
import { Facts } from "../ui/Facts";
import { HostsField } from "../ui/fields";
import { Toolbar } from "../ui/Heading";
import { Loaded } from "../ui/Loaded";
import { EgressLog } from "./EgressLog";

export interface Rules {
  sandbox: SandboxInfo;
  policy: Policy | null;
  overruled: Schemas["Overruled"][];
}

const WORDS = {
  allow: { title: "Allowed hosts", verb: "Allow" },
  deny: { title: "Denied hosts", verb: "Deny" },
};

function Hosts({ sandbox, policy, overruled, list }: Rules & { list: List }) {
  const { title, verb } = WORDS[list];
  const entries = policy?.egress?.[list] ?? [];
  const isDefault = (policy?.egress?.default_action ?? "deny") === list;
  return (
    <>
      <Toolbar title={title}>
        <DialogButton
          label={`${verb} hosts`}
          title={`${verb} hosts`}
          verb={verb}
          submit={(values) =>
            editList(sandbox, list, { add: parseDestinations(values.text(list)) })
          }
        >
          <HostsField label="Hosts" name={list} required />
        </DialogButton>
      </Toolbar>
      <ul class="chips" aria-label={title}>
        {entries.map((entry) => {
          const host = textOf(entry);
          const winner =
            list === "allow" && overruled.find((each) => textOf(each.destination) === host);
          return (
            <li key={host} class="card">
              {winner ? (
                <>
                  <s>{host}</s> <small class="bad">denied by {ruleText(winner.rule)}</small>
                </>
              ) : (
                host
              )}
              <ActionButton
                label="Remove"
                subject={host}
                action={() => editList(sandbox, list, { remove: [entry] })}
              />
            </li>
          );
        })}
        <li class="muted">
          {isDefault ? "Any host that no rule names" : entries.length === 0 && "None"}
        </li>
      </ul>
    </>
  );
}

function Settings({ policy }: { policy: Policy | null }) {
  if (!policy)
    return <p class="muted">With no policy, it reaches nothing and nothing is logged.</p>;
  const interception = {
    on: "intercepted",
    off: "not intercepted",
    credential_hosts: "intercepted for credentials",
  };
  const hosts = policy.network_credential_rules?.map((rule) => rule.destination.exact_host);
  return (
    <Facts
      facts={[
        ["TLS", interception[policy.tls_interception ?? "off"]],
        ["Exempt", policy.tls_interception_exemptions?.map(textOf).join(", ")],
        ["Credentials go to", [...new Set(hosts)].join(", ")],
        ["Recorded in", policy.record],
        ["Answered only from the recording", policy.replay],
      ]}
    />
  );
}

export function Network({ sandbox }: { sandbox: SandboxInfo }) {
  const query = useQuery(sandbox.id, () =>
    Promise.all([getPolicy(sandbox), getOverruled(sandbox)]),
  );
  return (
    <Loaded query={query}>
      {([policy, overruled]) => (
        <>
          <Settings policy={policy} />
          <Hosts list="allow" {...{ sandbox, policy, overruled }} />
          <Hosts list="deny" {...{ sandbox, policy, overruled }} />
          <Toolbar title="Egress log" />
          <EgressLog sandbox={sandbox} policy={policy} overruled={overruled} />
        </>
      )}
    </Loaded>
  );
}
