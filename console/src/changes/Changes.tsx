import { useEffect, useRef, useState } from "preact/hooks";
import type { Change, Checkpoint, CommandRecord, SandboxInfo } from "space-sdk";
import { Disk } from "../api/files";
import { labelOf, nameOf, unlessIn } from "../api/sandboxes";
import { bytes, counted, visible } from "../lib/format";
import { useQuery } from "../lib/query";
import { setQuery, useParameter } from "../lib/route";
import { save } from "../lib/save";
import { Badge } from "../ui/Badge";
import { Button } from "../ui/Button";
import { Choice } from "../ui/Choice";
import { Fold } from "../ui/Fold";
import { Toolbar } from "../ui/Heading";
import { Empty, Loaded, Problem } from "../ui/Loaded";
import { Table } from "../ui/Table";
import { Time } from "../ui/Time";
import { useGrowing } from "../ui/useGrowing";
import { compare, type Comparison } from "./comparison";
import { FileDiff, Risks } from "./FileDiff";

// More than this starts folded, so that one generated file does not bury the rest.
const OPEN_FILES = 20;
const OPEN_LINES = 400;

interface Props {
  sandbox: SandboxInfo;
  checkpoints: Checkpoint[];
  commands: CommandRecord[];
}

function Others({ changes, startsOpen }: { changes: Change[]; startsOpen: boolean }) {
  const [rows, more] = useGrowing(changes, 100, "file");
  const summary = `${counted(changes.length, "other change")}, such as to ignored files or .git`;
  return (
    <Fold class="others" summary={summary} startsOpen={startsOpen}>
      <Table
        label="Other changes"
        rows={rows}
        empty=""
        rowKey="path"
        columns={{
          Path: ({ path }) => <code>{visible(path)}</code>,
          Change: (file) => (
            <>
              <Badge state={file.kind} /> <Risks change={file} />
            </>
          ),
          Size: (file) => (file.file_type === "file" ? bytes(file.size_bytes) : file.file_type),
        }}
      />
      {more}
    </Fold>
  );
}

function Result({ sandbox, comparison }: { sandbox: SandboxInfo; comparison: Comparison }) {
  const { files, others, unlisted, patch, problem } = comparison;
  const [shown, more] = useGrowing(files, 100, "file");
  const total = (field: "added" | "removed") => files.reduce((sum, file) => sum + file[field], 0);
  const disk = new Disk(sandbox);
  if (files.length + others.length === 0 && !problem) return <Empty>No file has changed.</Empty>;
  return (
    <>
      <Problem message={problem && `There is no diff: ${problem}`} />
      {patch && (
        <p class="summary">
          <span>{counted(files.length, "file")}</span>
          <span class="good">+{total("added")}</span>
          <span class="bad">−{total("removed")}</span>
          {others.length > 0 && <span>{counted(others.length + unlisted, "other change")}</span>}
          {files.length > 0 && (
            <Button
              label="Download patch"
              onClick={() => save(`${nameOf(sandbox)}.patch`, patch)}
            />
          )}
        </p>
      )}
      {shown.map((file, index) => (
        <FileDiff
          key={file.path}
          file={file}
          link={sandbox.state === "running" && file.kind !== "removed" && disk.linkTo(file.path)}
          startsOpen={index < OPEN_FILES && file.added + file.removed <= OPEN_LINES}
        />
      ))}
      {more}
      {others.length > 0 && <Others changes={others} startsOpen={files.length === 0} />}
      {unlisted > 0 && (
        <p class="muted">
          {counted(unlisted, "more change")} cannot be listed. Name a smaller folder.
        </p>
      )}
    </>
  );
}

/** A comparison reads every file's metadata, so it is repeated only when the reader asks. */
function Compared({ sandbox, commands, since, folder }: Props & { since: string; folder: string }) {
  const [round, setRound] = useState(0);
  const notNow = unlessIn(sandbox, ["running", "suspended"]);
  // A diff that is being read stays, even if the sandbox is paused meanwhile.
  const hasBegun = useRef(false);
  hasBegun.current ||= !notNow;
  const running = commands.filter((each) => !each.ended_at).length;
  const work = JSON.stringify([commands.at(-1)?.number, running, sandbox.rolled_back_at]);
  const query = useQuery<{ work: string; comparison: Comparison } | null>(
    JSON.stringify([since, folder, round, hasBegun.current]),
    async (_, signal) =>
      hasBegun.current ? { work, comparison: await compare(sandbox, since, folder, signal) } : null,
    "once",
  );
  if (!hasBegun.current)
    return <Empty>{notNow} Files can be compared while it runs or is suspended.</Empty>;
  const again = (
    <Button label="Compare again" disabled={notNow} onClick={() => setRound(round + 1)} />
  );
  return (
    <>
      <Loaded query={query}>
        {(found) =>
          found && (
            <>
              <p class={`summary ${found.work === work ? "muted" : "busy"}`}>
                <span>
                  As of <Time at={found.comparison.at} exact />, without /tmp.{" "}
                  {found.work !== work
                    ? "More has happened since."
                    : sandbox.state === "running" && "The sandbox may have changed files since."}
                </span>
                {again}
              </p>
              <Result sandbox={sandbox} comparison={found.comparison} />
            </>
          )
        }
      </Loaded>
      {query.error && again}
    </>
  );
}

export function Changes(props: Props) {
  const since = useParameter("since");
  const folder = useParameter("folder") || "/";
  const baselines = props.checkpoints.map((each): [string, string] => [
    each.id,
    `Since ${labelOf(each)}`,
  ]);
  const section = useRef<HTMLElement>(null);
  // A checkpoint's link may be far down the timeline.
  useEffect(() => {
    if (since) section.current?.firstElementChild?.scrollIntoView({ block: "nearest" });
  }, [since]);
  return (
    <section ref={section} aria-label="Changed files">
      <Toolbar title="Changed files">
        <input
          aria-label="Folder"
          placeholder="In any folder"
          key={folder}
          defaultValue={folder === "/" ? "" : folder}
          onChange={(event) => setQuery({ folder: event.currentTarget.value.trim() })}
        />
        <Choice
          label="Compared with"
          parameter="since"
          options={[["", "Since the template"], ...baselines]}
        />
      </Toolbar>
      <Compared {...props} since={since} folder={folder} />
    </section>
  );
}
