import type { Schemas } from "space-sdk";
import { ADMIN, api } from "../api/client";
import { mebibytes, shortDigest } from "../lib/format";
import { Badge } from "../ui/Badge";
import { ActionButton } from "../ui/Button";
import { CreateButton, DeleteButton, DialogButton } from "../ui/Dialog";
import { SizeFields, sizeOf, TemplateField } from "../ui/fields";
import { Field, type Values } from "../ui/Form";
import { Heading } from "../ui/Heading";
import { ListTable } from "../ui/Table";

type Pool = Schemas["Pool"];

const POOLS = `${ADMIN}/warm-pools`;

/** A plain PUT would replace a pool of the same release and size. */
function create(body: object) {
  return api().call("PUT", POOLS, { body, headers: { "If-None-Match": "*" } });
}

/** Returns a pool's current settings. A PUT replaces the whole pool, so it must repeat them. */
function settingsOf(pool: Pool) {
  const { org_id, template_name, vcpu, memory_mib, disk_mib, target_ready_slots } = pool;
  const pace = { refill_per_tick: pool.refill_per_tick, max_warming_slots: pool.max_warming_slots };
  return { org_id, template_name, vcpu, memory_mib, disk_mib, target_ready_slots, ...pace };
}

function targetOf(values: Values) {
  return { target_ready_slots: values.number("target_ready_slots") };
}

function TargetField({ count }: { count: number }) {
  return (
    <Field
      label="Ready slots"
      name="target_ready_slots"
      type="number"
      defaultValue={count}
      required
    />
  );
}

function State({ enabled, tags, problem, ready_slots, target_ready_slots }: Pool) {
  if (!enabled) return <Badge state="disabled" />;
  const isOutdated = tags.length === 0;
  return (
    <>
      <Badge
        state={isOutdated ? "outdated" : ready_slots < target_ready_slots ? "filling" : "ready"}
      />
      <small>
        {problem ?? (isOutdated && "No tag names its release, so only a create by digest uses it.")}
      </small>
    </>
  );
}

function Actions(pool: Pool) {
  const subject = pool.template_name;
  const remove = () => api().call("POST", `${POOLS}/${pool.id}:remove`);
  const resize = (values: Values) => {
    const body = { ...settingsOf(pool), content_hash: pool.content_hash, ...targetOf(values) };
    return api().call("PUT", POOLS, { body });
  };
  const isManual = pool.managed_by === "manual";
  return (
    <>
      {isManual && pool.enabled && pool.tags.length === 0 && (
        <ActionButton
          label="Move to latest"
          subject={subject}
          action={() => create(settingsOf(pool)).then(remove)}
        />
      )}
      <DialogButton
        label={pool.enabled ? "Resize" : "Enable"}
        subject={subject}
        title={`The pool of ${subject}`}
        submit={resize}
      >
        <TargetField count={pool.target_ready_slots} />
        {!isManual && <p>Its policy then no longer sizes it.</p>}
      </DialogButton>
      {pool.enabled && (
        <ActionButton
          label="Disable"
          subject={subject}
          action={() => api().call("DELETE", `${POOLS}/${pool.id}`)}
        />
      )}
      {isManual && (
        <DeleteButton label="Remove" subject={subject} submit={remove}>
          <p>
            Its ready slots are freed. If a policy covers this template, that makes a pool again.
          </p>
        </DeleteButton>
      )}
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
        <CreateButton
          label="New pool"
          submit={(values) =>
            create({
              template_name: values.text("template_name"),
              ...sizeOf(values),
              ...targetOf(values),
            })
          }
        >
          <TemplateField name="template_name" />
          <TargetField count={2} />
          <SizeFields />
        </CreateButton>
      </Heading>
      <ListTable<Pool>
        label="Warm pools"
        path={POOLS}
        empty="No pools yet."
        rowKey="id"
        columns={{
          Template: (pool) => (
            <>
              {pool.template_name}
              <small>{pool.tags.join(", ") || shortDigest(pool.content_hash)}</small>
            </>
          ),
          State,
          Size: (pool) => `${pool.vcpu} vCPU, ${mebibytes(pool.memory_mib)}`,
          Ready: (pool) => `${pool.ready_slots} of ${pool.target_ready_slots}`,
          Claimed: (pool) => pool.claimed_slots,
        }}
        actions={Actions}
      />
    </>
  );
}
