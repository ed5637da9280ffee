import type { StructuredPatch, StructuredPatchHunk } from "diff";
import { visible } from "../lib/format";
import { Badge } from "../ui/Badge";
import { Fold } from "../ui/Fold";
import { useGrowing } from "../ui/useGrowing";
import type { ChangedFile } from "./comparison";

const SYMLINK = "120000";
const STYLES: Record<string, string> = { "+": "good", "-": "bad", "\\": "quiet", "@": "quiet" };

interface Line {
  sign: string;
  text: string;
  before?: number | false;
  after?: number | false;
}

function linesOf({ oldStart, newStart, lines }: StructuredPatchHunk): Line[] {
  let [before, after] = [oldStart, newStart];
  const numbered = lines.map((line) => {
    const sign = line.charAt(0);
    return {
      sign,
      text: line.slice(1),
      before: "- ".includes(sign) && before++,
      after: "+ ".includes(sign) && after++,
    };
  });
  return Math.max(oldStart, newStart) > 1 ? [{ sign: "@", text: "⋯" }, ...numbered] : numbered;
}

/** Says what the lines do not. */
function remarkOn({
  oldMode,
  newMode,
  hunks,
  isCreate,
  isDelete,
}: StructuredPatch): string | undefined {
  if ([oldMode, newMode].includes(SYMLINK)) return "A symbolic link.";
  if (newMode?.endsWith("755") && oldMode !== newMode) return "It is now executable.";
  if (!isCreate && !isDelete && oldMode !== newMode) return "It is no longer executable.";
  return hunks.length === 0 ? "A binary or empty file." : undefined;
}

function Lines({ patch, path }: { patch: StructuredPatch; path: string }) {
  const [lines, more] = useGrowing(patch.hunks.flatMap(linesOf), 1000, "line");
  const remark = remarkOn(patch);
  return (
    <>
      {remark && <p class="muted">{remark}</p>}
      <table aria-label={`Diff of ${path}`}>
        <tbody>
          {lines.map(({ sign, text, before, after }) => (
            <tr class={STYLES[sign]}>
              <td>{before}</td>
              <td>{after}</td>
              <td>{"+-".includes(sign) && sign}</td>
              <td>{visible(text)}</td>
            </tr>
          ))}
        </tbody>
      </table>
      {more}
    </>
  );
}

/** Names the permissions that a reviewer should not overlook. */
export function Risks({
  change: { mode = 0, kind },
}: {
  change: Pick<ChangedFile, "mode" | "kind">;
}) {
  const isFile = (mode & 0o170000) === 0o100000;
  const bits = Object.entries({ setuid: 0o4000, setgid: 0o2000, "writable by all": 0o2 });
  return bits.map(
    ([name, bit]) =>
      isFile && kind !== "removed" && (mode & bit) !== 0 && <Badge state={name} tone="bad" />,
  );
}

export function FileDiff({
  file,
  link,
  startsOpen,
}: {
  file: ChangedFile;
  link: string | false;
  startsOpen: boolean;
}) {
  const summary = (
    <>
      <code>{visible(file.path)}</code>
      {file.added > 0 && <small class="good">+{file.added}</small>}
      {file.removed > 0 && <small class="bad">−{file.removed}</small>}
      <Risks change={file} />
      <Badge state={file.kind} />
      {link && (
        <a href={link} aria-label={`Open ${file.path}`}>
          Open
        </a>
      )}
    </>
  );
  return (
    <Fold class="card diff" summary={summary} startsOpen={startsOpen}>
      {file.patches.map((patch) => (
        <Lines patch={patch} path={file.path} />
      ))}
    </Fold>
  );
}
