import type { Schemas } from "space-sdk";
import { ADMIN, api } from "../api/client";
import { bytes, MIB } from "../lib/format";
import { useQuery } from "../lib/query";
import { Badge } from "../ui/Badge";
import { ActionButton } from "../ui/Button";
import { DialogButton } from "../ui/Dialog";
import { Heading } from "../ui/Heading";
import { Loaded } from "../ui/Loaded";
import { Table } from "../ui/Table";

const NODES = `${ADMIN}/nodes`;

function stateOf(node: Schemas["Node"]): string {
  if (node.state !== "ready") return node.state;
  if (node.drain_phase !== "none") return node.drain_phase;
  return node.cordoned ? "cordoned" : "ready";
}

function Memory({ memory_mib, free_mib }: Schemas["Node"]) {
  const used = memory_mib - free_mib;
  return (
    <>
      <meter aria-label="Memory in use" value={used} max={memory_mib} />
      {bytes(used * MIB)} of {bytes(memory_mib * MIB)}
    </>
  );
}

function NodeActions(node: Schemas["Node"]) {
  const verb = (label: string) => ({
    label,
    subject: node.name,
    action: () => api().call("POST", `${NODES}/${node.id}:${label.toLowerCase()}`),
  });
  if (node.drain_phase !== "none") return <ActionButton {...verb("Undrain")} />;
  const { action: drain, ...button } = verb("Drain");
  return (
    <>
      <ActionButton {...verb(node.cordoned ? "Uncordon" : "Cordon")} />
      <DialogButton {...button} title={`Drain ${node.name}?`} kind="danger" submit={drain}>
        <p>
          Its sandboxes are suspended. Those that were running wake on other nodes, if any fits.
        </p>
      </DialogButton>
    </>
  );
}

export function Nodes() {
  return (
    <>
      <Heading title="Nodes" below="The machines that run sandboxes." />
      <Loaded query={useQuery(NODES, () => api().get<Schemas["Node"][]>(NODES))}>
        {(nodes) => (
          <Table
            label="Nodes"
            rows={nodes}
            empty="No worker has joined yet."
            rowKey="id"
            columns={{
              Name: (node) => node.name,
              State: (node) => <Badge state={stateOf(node)} />,
              Engine: (node) => node.runtime,
              Sandboxes: (node) => node.sandboxes,
              Memory: (node) => <Memory {...node} />,
            }}
            actions={(node) => <NodeActions {...node} />}
          />
        )}
      </Loaded>
    </>
  );
}
