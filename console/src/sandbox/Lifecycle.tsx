import type { SandboxInfo } from "space-sdk";
import { handleOf } from "../api/client";
import { act, nameOf, operate, pathOf } from "../api/sandboxes";
import { ActionButton } from "../ui/Button";
import { DialogButton } from "../ui/Dialog";
import { Field, type Values } from "../ui/Form";

export const IN_MEMORY = ["running", "paused"];

export function Lifecycle({ sandbox }: { sandbox: SandboxInfo }) {
  const { state } = sandbox;
  const name = nameOf(sandbox);

  // An action and its opposite share one button, so that the keyboard focus survives a change of
  // state.
  const button = (label: string, from: string[]) => (
    <ActionButton
      label={label}
      disabled={!from.includes(state)}
      action={() => act(sandbox, label.toLowerCase())}
    />
  );
  const fork = async (values: Values) => {
    await handleOf(sandbox).fork(values.number("count"));
    location.hash = "#/sandboxes";
  };
  const remove = async () => {
    await operate("DELETE", pathOf(sandbox));
    location.hash = "#/sandboxes";
  };

  return (
    <>
      {state === "paused" ? button("Resume", [state]) : button("Pause", ["running"])}
      {state === "suspended" ? button("Wake", [state]) : button("Suspend", IN_MEMORY)}
      {state === "stopped" || state === "failed" ? (
        button("Start", [state])
      ) : (
        <DialogButton
          label="Stop"
          title={`Stop ${name}?`}
          disabled={![...IN_MEMORY, "suspended"].includes(state)}
          submit={() => act(sandbox, "stop")}
        >
          <p>Its processes end. Its files are kept.</p>
        </DialogButton>
      )}
      <DialogButton
        label="Fork"
        title={`Fork ${name}`}
        disabled={!IN_MEMORY.includes(state)}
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
      <DialogButton label="Delete" title={`Delete ${name}?`} kind="danger" submit={remove}>
        <p>Its files and checkpoints go with it. This cannot be undone.</p>
      </DialogButton>
    </>
  );
}
