import type { Schemas } from "space-sdk";
import { ADMIN, api } from "../api/client";
import { bytes, MIB, shortDigest } from "../lib/format";
import { useQuery } from "../lib/query";
import { Badge } from "../ui/Badge";
import { ActionButton } from "../ui/Button";
import { DialogButton } from "../ui/Dialog";
import { SizeFields, sizeOf, TemplateField } from "../ui/fields";
import { Field, type Values } from "../ui/Form";
import { Heading } from "../ui/Heading";
import { Loaded } from "../ui/Loaded";
import { Table } from "../ui/Table";

const POOLS = `${ADMIN}/warm-pools`;

function put(values: Values, settings: object) {
  const body = { ...settings, target_ready_slots: values.number("target") };
  return api().call("PUT", POOLS, { body });
}

/** Returns a pool's current settings. A PUT replaces the whole pool, so it must repeat them. */
function settingsOf(pool: Schemas["Pool"]) {
  const { org_id, template_name, content_hash, vcpu, memory_mib, disk_mib } = pool;
  const pace = { refill_per_tick: pool.refill_per_tick, max_warming_slots: pool.max_warming_slots };
  return { org_id, template_name, content_hash, vcpu, memory_mib, disk_mib, ...pace };
}

function stateOf(pool: Schemas["Pool"]): string {
  if (!pool.enabled) return "disabled";
  return pool.ready_slots < pool.target_ready_slots ? "filling" : "ready";
}

function TargetField({ count }: { count: number }) {
  return <Field label="Ready slots" name="target" type="number" defaultValue={count} required />;
}

function PoolActions(pool: Schemas["Pool"]) {
  return (
    <>
      <DialogButton
        label={pool.enabled ? "Resize" : "Enable"}
        subject={pool.template_name}
        title={`The pool of ${pool.template_name}`}
        submit={(values) => put(values, settingsOf(pool))}
      >
        <TargetField count={pool.target_ready_slots} />
      </DialogButton>
      <ActionButton
        label="Disable"
        subject={pool.template_name}
        disabled={!pool.enabled}
        action={() => api().call("DELETE", `${POOLS}/${pool.id}`)}
      />
    </>
  );
}

export function Pools() {
  return (
    <>
      <Heading
        title="Warm pools"
        below="Sandboxes that are booted ahead, so that a create is quick."
      >
        <DialogButton
          label="New pool"
          title="New pool"
          verb="Create"
          kind="primary"
          submit={(values) =>
            put(values, { template_name: values.text("template"), ...sizeOf(values) })
          }
        >
          <TemplateField />
          <TargetField count={2} />
          <SizeFields />
        </DialogButton>
      </Heading>
      <Loaded query={useQuery(POOLS, () => api().get<Schemas["Pool"][]>(POOLS))}>
        {(pools) => (
          <Table
            label="Warm pools"
            rows={pools}
            empty="No pools yet."
            rowKey="id"
            columns={{
              Template: (pool) => (
                <>
                  {pool.template_name}
                  <small>{shortDigest(pool.content_hash)}</small>
                </>
              ),
              State: (pool) => (
                <>
                  <Badge state={stateOf(pool)} />
                  <small>{pool.problem}</small>
                </>
              ),
              Size: (pool) => `${pool.vcpu} vCPU, ${bytes(pool.memory_mib * MIB)}`,
              Ready: (pool) => `${pool.ready_slots} of ${pool.target_ready_slots}`,
              Claimed: (pool) => pool.claimed_slots,
            }}
            actions={(pool) => <PoolActions {...pool} />}
          />
        )}
      </Loaded>
    </>
  );
}
