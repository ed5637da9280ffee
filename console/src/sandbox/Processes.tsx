import type { SandboxInfo, Schemas } from "space-sdk";
import { api } from "../api/client";
import { pathOf } from "../api/sandboxes";
import { commandLine } from "../lib/format";
import { ActionButton } from "../ui/Button";
import { PagedTable } from "../ui/Table";
import { Metrics } from "./Metrics";

const SIGTERM = 15;

export function Processes({ sandbox }: { sandbox: SandboxInfo }) {
  const path = `${pathOf(sandbox)}/processes`;
  return (
    <>
      <Metrics sandbox={sandbox} />
      <PagedTable<Schemas["Process"]>
        label="Processes"
        path={path}
        empty="No command is running."
        rowKey="process_id"
        columns={{
          PID: (process) => process.pid,
          Command: (process) => <code class="clamped">{commandLine(process.command)}</code>,
          User: (process) => process.user,
          Folder: (process) => process.cwd,
        }}
        actions={({ process_id, pid }) => {
          // The guest chose this id, so it is untrusted and must be escaped.
          const process = `${path}/${encodeURIComponent(process_id)}`;
          return (
            <>
              <ActionButton
                label="Terminate"
                subject={`process ${String(pid)}`}
                action={() =>
                  api().call("POST", `${process}:signal`, { body: { signal: SIGTERM } })
                }
              />
              <ActionButton
                label="Kill"
                subject={`process ${String(pid)}`}
                kind="danger"
                action={() => api().call("POST", `${process}:kill`)}
              />
            </>
          );
        }}
      />
    </>
  );
}
