import type { Checkpoint, SandboxInfo } from "space-sdk";
import { handleOf } from "../api/client";
import { act, IN_MEMORY, labelOf, linkTo, unlessCopyable } from "../api/sandboxes";
import { bytes } from "../lib/format";
import { useQuery } from "../lib/query";
import { DeleteButton, DialogButton } from "../ui/Dialog";
import { Field } from "../ui/Form";
import { Toolbar } from "../ui/Heading";
import { Loaded } from "../ui/Loaded";
import { notify } from "../ui/Notice";
import { Table } from "../ui/Table";
import { Time } from "../ui/Time";

function Actions({ sandbox, checkpoint }: { sandbox: SandboxInfo; checkpoint: Checkpoint }) {
  const label = labelOf(checkpoint);
  const rollBack = async () => {
    await act(sandbox, "rollback", { snapshot_name: checkpoint.id, auto_restart: true });
    notify(`Rolled back to ${label}.`);
  };
  return (
    <>
      <a
        href={linkTo(sandbox, "timeline", { since: checkpoint.id })}
        aria-label={`Changes since ${label}`}
      >
        Changes since
      </a>
      <DialogButton
        label="Roll back"
        subject={`to ${label}`}
        title={`Roll back to ${label}?`}
        disabled={unlessCopyable(sandbox, [...IN_MEMORY, "suspended", "stopped", "failed"])}
        submit={rollBack}
      >
        <p>Files and processes go back to that moment. All that has happened since is lost.</p>
      </DialogButton>
      <DeleteButton subject={label} submit={() => handleOf(sandbox).checkpoints.delete(checkpoint)}>
        <p>The sandbox can then no longer go back to it.</p>
      </DeleteButton>
    </>
  );
}

export function Checkpoints({ sandbox }: { sandbox: SandboxInfo }) {
  return (
    <>
      <Toolbar title="Checkpoints">
        <DialogButton
          label="New checkpoint"
          title="New checkpoint"
          verb="Create"
          disabled={unlessCopyable(sandbox)}
          submit={(values) => act(sandbox, "checkpoint", { name: values.optional("name") })}
        >
          <Field label="Name" name="name" placeholder="Optional" />
        </DialogButton>
      </Toolbar>
      <Loaded query={useQuery(sandbox.id, () => handleOf(sandbox).checkpoints.list())}>
        {(checkpoints) => (
          <Table
            label="Checkpoints"
            rows={checkpoints}
            empty="None yet. A checkpoint saves files and processes, to compare with or go back to."
            rowKey="id"
            columns={{
              Name: labelOf,
              Kind: (checkpoint) => checkpoint.retention_tier,
              Size: (checkpoint) => bytes(checkpoint.size_bytes),
              Taken: (checkpoint) => <Time at={checkpoint.created_at} />,
            }}
            actions={(checkpoint) => <Actions sandbox={sandbox} checkpoint={checkpoint} />}
          />
        )}
      </Loaded>
    </>
  );
}
