import type { SandboxInfo } from "space-sdk";
import {
  act,
  IN_MEMORY,
  nameOf,
  operate,
  pathOf,
  unlessCopyable,
  unlessIn,
} from "../api/sandboxes";
import { shortId } from "../lib/format";
import { ActionButton } from "../ui/Button";
import { DialogButton } from "../ui/Dialog";
import { Facts } from "../ui/Facts";
import { Field, type Values } from "../ui/Form";
import { Time } from "../ui/Time";

function Fork({ sandbox }: { sandbox: SandboxInfo }) {
  const fork = async (values: Values) => {
    const body = { count: values.number("count") };
    const { results } = await act<{ results: { error: string | null }[] }>(sandbox, "fork", body);
    const problems = results.flatMap((copy) => copy.error ?? []);
    if (problems.length > 0)
      throw new Error(
        `${problems.length} of ${results.length} copies failed: ${String(problems[0])}`,
      );
    location.hash = "#/sandboxes";
  };
  return (
    <DialogButton
      label="Fork"
      title={`Fork ${nameOf(sandbox)}`}
      disabled={unlessCopyable(sandbox)}
      submit={fork}
    >
      <Field
        label="Copies"
        name="count"
        type="number"
        defaultValue={1}
        hint="Each has the same files and running processes."
        required
      />
    </DialogButton>
  );
}

function Delete({ sandbox }: { sandbox: SandboxInfo }) {
  const { id, forked_from, created_at } = sandbox;
  const remove = async () => {
    await operate("DELETE", pathOf(sandbox));
    location.hash = "#/sandboxes";
  };
  return (
    <DialogButton label="Delete" title={`Delete ${nameOf(sandbox)}?`} kind="danger" submit={remove}>
      <Facts
        facts={[
          ["ID", shortId(id)],
          ["Fork of", forked_from && shortId(forked_from)],
          ["Created", <Time at={created_at} />],
        ]}
      />
      <p>Its files and checkpoints go with it. This cannot be undone.</p>
    </DialogButton>
  );
}

export function Lifecycle({ sandbox }: { sandbox: SandboxInfo }) {
  const { state } = sandbox;
  // An action and its opposite share one button, so that the keyboard focus survives a change of
  // state.
  const button = (label: string, from: string[]) => (
    <ActionButton
      label={label}
      disabled={unlessIn(sandbox, from)}
      action={() => act(sandbox, label.toLowerCase())}
    />
  );
  return (
    <>
      {state === "paused" ? button("Resume", [state]) : button("Pause", ["running"])}
      {state === "suspended" ? button("Wake", [state]) : button("Suspend", IN_MEMORY)}
      {state === "stopped" || state === "failed" ? (
        button("Start", [state])
      ) : (
        <DialogButton
          label="Stop"
          title={`Stop ${nameOf(sandbox)}?`}
          disabled={unlessIn(sandbox, [...IN_MEMORY, "suspended"])}
          submit={() => act(sandbox, "stop")}
        >
          <p>Its processes end. Its files are kept.</p>
        </DialogButton>
      )}
      <Fork sandbox={sandbox} />
      <Delete sandbox={sandbox} />
    </>
  );
}
