import type { EgressDecision } from "space-sdk";
import { handleOf } from "../api/client";
import { editList, ruleText, textOf } from "../api/network";
import { bytes } from "../lib/format";
import { useQuery } from "../lib/query";
import { Badge } from "../ui/Badge";
import { ActionButton } from "../ui/Button";
import { Loaded } from "../ui/Loaded";
import { Table } from "../ui/Table";
import { Time } from "../ui/Time";
import type { Rules } from "./Network";

export function EgressLog({ sandbox, policy, overruled }: Rules) {
  const query = useQuery(sandbox.id, async () => (await handleOf(sandbox).network.log()).reverse());

  // The gateway sets `allow_with` only where an allowlist entry would help. No policy can lift the
  // platform's own denials.
  const remedy = ({ allow_with }: EgressDecision) => {
    if (!allow_with) return null;
    const host = textOf(allow_with);
    const denied = [...(policy?.egress?.deny ?? []), ...overruled.map((each) => each.destination)];
    if (denied.map(textOf).includes(host)) return null;
    if (policy?.egress?.allow?.map(textOf).includes(host)) return <small>Now allowed</small>;
    return (
      <ActionButton
        label="Allow this host"
        subject={host}
        action={() => editList(sandbox, "allow", { add: [allow_with] })}
      />
    );
  };

  return (
    <Loaded query={query}>
      {(entries) => (
        <Table
          label="Egress log"
          rows={entries}
          empty="No connection has been tried yet."
          rowKey="sequence"
          columns={{
            Destination: ({ name, address, port, error, rule }) => (
              <>
                {name ?? address}
                {port && `:${port}`}
                <small>{error ?? `by ${ruleText(rule)}`}</small>
              </>
            ),
            Verdict: (entry) => <Badge state={entry.verdict} />,
            Protocol: (entry) => entry.protocol,
            Traffic: ({ sent_bytes: sent, received_bytes: received }) =>
              sent + received > 0 && `↑ ${bytes(sent)} ↓ ${bytes(received)}`,
            Time: (entry) => <Time at={entry.time} exact />,
          }}
          actions={remedy}
        />
      )}
    </Loaded>
  );
}
