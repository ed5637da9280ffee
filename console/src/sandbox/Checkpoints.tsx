import { useState } from "preact/hooks";
import type { Checkpoint, SandboxInfo } from "space-sdk";
import { handleOf } from "../api/client";
import { act, pathOf } from "../api/sandboxes";
import { bytes, shortId } from "../lib/format";
import { Button } from "../ui/Button";
import { DialogButton } from "../ui/Dialog";
import { Field } from "../ui/Form";
import { Toolbar } from "../ui/Heading";
import { notify } from "../ui/Notice";
import { PagedTable } from "../ui/Table";
import { Time } from "../ui/Time";
import { ChangedFiles } from "./ChangedFiles";
import { IN_MEMORY } from "./Lifecycle";

function labelOf(snapshot: Checkpoint): string {
  return snapshot.label ?? shortId(snapshot.id);
}

export function Checkpoints({ sandbox }: { sandbox: SandboxInfo }) {
  const path = `${pathOf(sandbox)}/snapshots`;
  // `at` is the time of the click, so that clicking the same checkpoint again repeats the
  // comparison.
  const [compared, setCompared] = useState<{ snapshot: Checkpoint; at: number }>();

  const actions = (snapshot: Checkpoint) => {
    const label = labelOf(snapshot);
    const rollBack = async () => {
      await act(sandbox, "rollback", { snapshot_name: snapshot.id, auto_restart: true });
      setCompared(undefined);
      notify(`Rolled back to ${label}.`);
    };
    const remove = async () => {
      await handleOf(sandbox).checkpoints.delete(snapshot);
      setCompared(undefined);
    };
    return (
      <>
        <Button
          label="Changes"
          subject={`since ${label}`}
          onClick={() => setCompared({ snapshot, at: Date.now() })}
        />
        <DialogButton
          label="Roll back"
          subject={`to ${label}`}
          title={`Roll back to ${label}?`}
          submit={rollBack}
        >
          <p>Files and processes go back to that moment. All that has happened since is lost.</p>
        </DialogButton>
        <DialogButton
          label="Delete"
          subject={label}
          title={`Delete ${label}?`}
          kind="danger"
          submit={remove}
        >
          <p>The sandbox can then no longer go back to it.</p>
        </DialogButton>
      </>
    );
  };

  return (
    <>
      <Toolbar title="Checkpoints">
        <DialogButton
          label="New checkpoint"
          title="New checkpoint"
          verb="Create"
          disabled={!IN_MEMORY.includes(sandbox.state)}
          submit={(values) => act(sandbox, "checkpoint", { name: values.optional("name") })}
        >
          <Field label="Name" name="name" placeholder="Optional" />
        </DialogButton>
      </Toolbar>
      <PagedTable<Checkpoint>
        label="Checkpoints"
        path={path}
        empty="None yet. A checkpoint saves files and processes, to compare with or go back to."
        rowKey="id"
        columns={{
          Name: labelOf,
          Kind: (snapshot) => snapshot.retention_tier,
          Size: (snapshot) => bytes(snapshot.size_bytes),
          Taken: (snapshot) => <Time at={snapshot.created_at} />,
        }}
        actions={actions}
      />
      {compared && (
        <>
          <Toolbar title={`Changed since ${labelOf(compared.snapshot)}`} />
          <ChangedFiles key={compared.at} sandbox={sandbox} snapshot={compared.snapshot} />
        </>
      )}
    </>
  );
}
