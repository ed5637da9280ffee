import type { Schemas } from "space-sdk";
import { ADMIN, api } from "../api/client";
import { mebibytes } from "../lib/format";
import { useQuery } from "../lib/query";
import { Badge } from "../ui/Badge";
import { ActionButton } from "../ui/Button";
import { DeleteButton } from "../ui/Dialog";
import { Checkbox } from "../ui/Form";
import { Heading } from "../ui/Heading";
import { ListTable } from "../ui/Table";

type Node = Schemas["Node"];

const NODES = `${ADMIN}/nodes`;

function stateOf(node: Node): string {
  if (node.state !== "ready") return node.state;
  if (node.drain_phase !== "none") return node.drain_phase;
  return node.cordoned ? "cordoned" : "ready";
}

function Memory({ memory_mib, free_mib }: Node) {
  const used = memory_mib - free_mib;
  return (
    <>
      <meter aria-label="Memory in use" value={used} max={memory_mib} />
      {mebibytes(used)} of {mebibytes(memory_mib)}
    </>
  );
}

function Actions(node: Node) {
  const subject = node.name;
  const act = (verb: string, body?: object) =>
    api().call("POST", `${NODES}/${node.id}:${verb}`, { body });
  const button = (label: string) => (
    <ActionButton label={label} subject={subject} action={() => act(label.toLowerCase())} />
  );
  return (
    <>
      {node.drain_phase !== "none" ? (
        button("Undrain")
      ) : (
        <>
          {button(node.cordoned ? "Uncordon" : "Cordon")}
          <DeleteButton label="Drain" subject={subject} submit={() => act("drain")}>
            <p>
              Its sandboxes are suspended. Those that were running wake on other nodes, if any fits.
            </p>
          </DeleteButton>
        </>
      )}
      {["lost", "drained"].includes(stateOf(node)) && (
        <DeleteButton
          label="Remove"
          subject={subject}
          submit={(values) => act("terminate", { forced: values.has("forced") })}
        >
          <p>It leaves the cluster for good.</p>
          <Checkbox name="forced" label="Even if it has the only copy of a sandbox or a volume" />
        </DeleteButton>
      )}
    </>
  );
}

export function Nodes() {
  const { data: cluster } = useQuery(
    "cluster",
    () => api().get<Schemas["Cluster"]>(`${ADMIN}/cluster`),
    "once",
  );
  return (
    <>
      <Heading title="Nodes" below="The machines that run sandboxes." />
      <ListTable<Node>
        label="Nodes"
        path={NODES}
        empty="No worker has joined yet."
        rowKey="id"
        columns={{
          Name: (node) => node.name,
          State: (node) => <Badge state={stateOf(node)} />,
          Engine: (node) => node.runtime,
          Sandboxes: (node) => node.sandboxes,
          Memory,
          "Free disk": (node) => mebibytes(node.disk_free_mib ?? 0),
        }}
        // A lone server is a node with the installation's own id. Its work has nowhere else to go.
        actions={(node) => cluster && cluster.id !== node.id && <Actions {...node} />}
      />
    </>
  );
}
