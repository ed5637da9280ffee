import { useState } from "preact/hooks";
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
import { useGrowing } from "../ui/useGrowing";
import { compare, type Comparison } from "./comparison";
import { FileDiff } from "./FileDiff";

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
          Change: (file) => <Badge state={file.kind} />,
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
  const work = JSON.stringify([
    commands.at(-1)?.number,
    commands.filter((each) => !each.ended_at).length,
    sandbox.rolled_back_at,
  ]);
  const query = useQuery(
    JSON.stringify([since, folder, round, notNow]),
    async () => (notNow ? undefined : { work, comparison: await compare(sandbox, since, folder) }),
    "once",
  );
  if (notNow) return <Empty>{notNow} Files can be compared while it runs or is suspended.</Empty>;
  const isStale = query.data && query.data.work !== work;
  return (
    <>
      <Loaded query={query}>
        {(found) =>
          found && (
            <>
              {isStale && (
                <p class="summary busy" role="status">
                  More has happened since this comparison.
                  <Button label="Compare again" onClick={() => setRound(round + 1)} />
                </p>
              )}
              <Result sandbox={sandbox} comparison={found.comparison} />
            </>
          )
        }
      </Loaded>
      {!isStale && (query.data ?? query.error) && (
        <p class="summary muted">
          /tmp is not compared.
          <Button label="Compare again" onClick={() => setRound(round + 1)} />
        </p>
      )}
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
  return (
    <section aria-label="Changed files">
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
