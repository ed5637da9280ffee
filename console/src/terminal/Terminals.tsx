import { useEffect, useRef } from "preact/hooks";
import type { SandboxInfo, Schemas } from "space-sdk";
import { api, handleOf } from "../api/client";
import { linkTo, pathOf, unlessIn } from "../api/sandboxes";
import { commandLine } from "../lib/format";
import { useQuery } from "../lib/query";
import { setQuery, useParameter } from "../lib/route";
import { Button } from "../ui/Button";
import { DeleteButton } from "../ui/Dialog";
import { Empty, Problem } from "../ui/Loaded";
import { NavLink } from "../ui/NavLink";
import { notify } from "../ui/Notice";
import { useAction } from "../ui/useAction";
import { TerminalPane } from "./TerminalPane";

type Process = Schemas["Process"];

const SIGHUP = 1;
const SHELL = 'exec "$(command -v bash || echo sh)"';

function isOurs({ command }: Process): boolean {
  return commandLine(command) === SHELL;
}

function titleOf(process: Process): string {
  return `${isOurs(process) ? "Shell" : commandLine(process.command).slice(0, 24)} ${String(process.pid)}`;
}

/** Lists the terminals that run in a sandbox, whoever has opened them, and shows one. */
export function Terminals({ sandbox }: { sandbox: SandboxInfo }) {
  const path = `${pathOf(sandbox)}/processes`;
  const notNow = unlessIn(sandbox, ["running"]);
  const { data: terminals, error } = useQuery(String(notNow), async () =>
    notNow ? undefined : (await api().list<Process>(path)).data.filter((each) => each.terminal),
  );
  const shown = useParameter("terminal");
  const current = terminals?.find((each) => each.process_id === shown);

  const { busy, run } = useAction((message) => notify(message, "bad"));
  const isHere = useRef(true);
  useEffect(() => () => (isHere.current = false), []);
  const open = () =>
    run(async () => {
      const process = await handleOf(sandbox).terminal(SHELL);
      process.detach();
      if (isHere.current) setQuery({ terminal: process.id });
    });
  // On arriving, show the newest of the console's own terminals, or open the first.
  useEffect(() => {
    if (!terminals || shown) return;
    const newest = terminals.findLast(isOurs);
    if (newest) setQuery({ terminal: newest.process_id });
    else open();
  }, [terminals === undefined, shown]);

  return (
    <>
      <div class="toolbar">
        <nav class="pills" aria-label="Terminals">
          {terminals?.map((each) => (
            <NavLink
              href={linkTo(sandbox, "terminal", { terminal: each.process_id })}
              current={each === current}
            >
              {titleOf(each)}
            </NavLink>
          ))}
        </nav>
        <div class="buttons">
          <Button label="New terminal" disabled={notNow} busy={busy} onClick={open} />
          {current && (
            <DeleteButton
              label="End"
              subject={titleOf(current)}
              submit={() =>
                api().call("POST", `${path}/${encodeURIComponent(shown)}:signal`, {
                  body: { signal: SIGHUP },
                })
              }
            >
              <p>It is hung up, which ends its jobs. To keep them, just leave the page.</p>
            </DeleteButton>
          )}
        </div>
      </div>
      <Problem message={error} />
      {shown ? (
        <TerminalPane
          key={shown}
          sandbox={sandbox}
          id={shown}
          isOurs={current && isOurs(current)}
        />
      ) : (
        notNow && <Empty>{notNow}</Empty>
      )}
    </>
  );
}
