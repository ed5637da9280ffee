import type { Schemas } from "space-sdk";
import { ADMIN, api } from "../api/client";
import { mebibytes } from "../lib/format";
import { useQuery } from "../lib/query";
import { Figure } from "../ui/Figure";
import { Problem } from "../ui/Loaded";

function Allowance(props: {
  label: string;
  of: Schemas["Allowance"];
  format?: (amount: number) => string;
}) {
  const {
    label,
    of: { used, limit },
    format = String,
  } = props;
  return limit === null ? (
    <Figure label={label} value={format(used)} note="no limit" />
  ) : (
    <Figure
      label={label}
      value={format(used)}
      note={`of ${format(limit)}`}
      share={limit ? used / limit : 1}
    />
  );
}

/** What an organisation uses of its quota. */
export function Usage({ path }: { path: string }) {
  const { data: usage, error } = useQuery(path, () => api().get<Schemas["Usage"]>(path));
  if (!usage) return <Problem message={error} />;
  return (
    <section class="figures" aria-label="Quota">
      <Allowance label="Sandboxes" of={usage.sandboxes} />
      <Allowance label="vCPUs" of={usage.vcpu} />
      <Allowance label="Memory" of={usage.memory_mib} format={mebibytes} />
      <Allowance label="Storage" of={usage.storage_mib} format={mebibytes} />
    </section>
  );
}

/** What all the nodes together have left. It is for admins. */
export function Capacity() {
  const path = `${ADMIN}/capacity`;
  const { data: room, error } = useQuery(path, () => api().get<Schemas["Capacity"]>(path));
  if (!room) return <Problem message={error} />;
  const used = room.memory_mib - room.free_mib;
  return (
    <section class="figures" aria-label="Capacity">
      <Figure
        label="Node memory"
        value={mebibytes(used)}
        note={`of ${mebibytes(room.memory_mib)}`}
        share={used / (room.memory_mib || 1)}
      />
      <Figure label="Node disk" value={mebibytes(room.disk_free_mib)} note="free" />
      <Figure
        label="Queue"
        value={room.waiting}
        note="waiting to start"
        tone={room.waiting > 0 ? "busy" : undefined}
      />
    </section>
  );
}
