import { parsePatch, type StructuredPatch } from "diff";
import type { Change, SandboxInfo, Schemas } from "space-sdk";
import { api } from "../api/client";
import { pathOf } from "../api/sandboxes";
import { messageOf } from "../lib/format";
import { toBlob } from "../lib/save";

export interface ChangedFile {
  path: string;
  kind: string;
  /** A patch knows only the executable bit. */
  mode: number | undefined;
  /** A file that becomes a link, or a link that becomes a file, has two. */
  patches: StructuredPatch[];
  added: number;
  removed: number;
}

export interface Comparison {
  at: string;
  files: ChangedFile[];
  /** What a patch leaves out: ignored files, those in .git, empty folders and changes of owner. */
  others: Change[];
  /** How many more have changed than the server lists. */
  unlisted: number;
  patch?: Blob;
  /** Why there is no patch. */
  problem?: string;
}

/** Parses each file's part, with its name. The library would drop spaces from the name's end. */
function partsOf(patch: string): [string, StructuredPatch][] {
  return patch.split(/(?<=\n)(?=diff --git )/).flatMap((text) => {
    const [part] = text ? parsePatch(text) : [];
    if (!part) return [];
    const parsed = (part.isDelete ? part.oldFileName : part.newFileName) ?? "";
    return [[/^diff --git a\/(.*) b\/\1\n/.exec(text)?.[1] ?? parsed.slice("b/".length), part]];
  });
}

function filesOf(patch: string, folder: string, listed: Change[]): ChangedFile[] {
  const modes = new Map(listed.map(({ path, mode }) => [path, mode]));
  const files = new Map<string, ChangedFile>();
  for (const [name, part] of partsOf(patch)) {
    const path = folder.replace(/\/*$/, "/") + name;
    const known = files.get(path);
    const lines = part.hunks.flatMap((hunk) => hunk.lines);
    const count = (sign: string) => lines.filter((line) => line.startsWith(sign)).length;
    files.set(path, {
      path,
      mode: modes.get(path),
      kind: known ? "modified" : part.isCreate ? "created" : part.isDelete ? "removed" : "modified",
      patches: [...(known?.patches ?? []), part],
      added: (known?.added ?? 0) + count("+"),
      removed: (known?.removed ?? 0) + count("-"),
    });
  }
  return [...files.values()];
}

/** Leaves out the folders that have changed only by being the way to another change. */
function withoutParents(changes: Change[]): Change[] {
  const parents = new Set(changes.map(({ path }) => path.slice(0, path.lastIndexOf("/"))));
  return changes.filter(({ path, kind }) => kind === "modified" || !parents.has(path));
}

/** Compares a folder with a checkpoint, or with the template if `since` is empty. */
export async function compare(
  sandbox: SandboxInfo,
  since: string,
  folder: string,
  signal: AbortSignal,
): Promise<Comparison> {
  const at = new Date().toISOString();
  const route = pathOf(sandbox) + (since && `/snapshots/${encodeURIComponent(since)}`);
  const request = { query: { path: folder }, slow: true, signal };
  // One after the other, because a node makes only two comparisons at once.
  const list = await api().get<Schemas["SnapshotChanges"]>(`${route}/changes`, request);
  if (list.total === 0) return { at, files: [], others: [], unlisted: 0 };
  const outcome = await api()
    .receive(`${route}/patch`, toBlob, request)
    .then(async (patch) => ({ patch, files: filesOf(await patch.text(), folder, list.files) }))
    .catch((error: unknown) => ({ problem: messageOf(error), files: [] }));
  const patched = new Set(outcome.files.map((file) => file.path));
  const others = withoutParents(list.files).filter(({ path }) => !patched.has(path));
  return { ...outcome, at, others, unlisted: list.total - list.files.length };
}
