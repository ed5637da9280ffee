import type { EgressDecision, SandboxInfo } from "space-sdk";
import { handleOf } from "../api/client";
import { editAllowlist, textOf } from "../api/network";
import { bytes } from "../lib/format";
import { useQuery } from "../lib/query";
import { Badge } from "../ui/Badge";
import { ActionButton } from "../ui/Button";
import { Loaded } from "../ui/Loaded";
import { Table } from "../ui/Table";
import { Time } from "../ui/Time";

export function EgressLog({ sandbox, allowed }: { sandbox: SandboxInfo; allowed: string[] }) {
  const query = useQuery(sandbox.id, async () => (await handleOf(sandbox).network.log()).reverse());

  // The gateway sets `allow_with` only where an allowlist entry would help. No policy can lift the
  // platform's own denials.
  const remedy = ({ allow_with }: EgressDecision) => {
    if (!allow_with) return null;
    const done = allowed.includes(textOf(allow_with));
    return (
      <ActionButton
        label={done ? "Now allowed" : "Allow this host"}
        subject={textOf(allow_with)}
        disabled={done}
        action={() => editAllowlist(sandbox, { add: [allow_with] })}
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
            Time: (entry) => <Time at={entry.time} exact />,
            Verdict: (entry) => <Badge state={entry.verdict} />,
            Destination: ({ name, address, port, error, rule }) => (
              <>
                {name ?? address}
                {port && `:${port}`}
                <small>{error ?? rule}</small>
              </>
            ),
            Protocol: (entry) => entry.protocol,
            Traffic: ({ sent_bytes: sent, received_bytes: received }) =>
              sent + received > 0 && `↑ ${bytes(sent)} ↓ ${bytes(received)}`,
          }}
          actions={remedy}
        />
      )}
    </Loaded>
  );
}
