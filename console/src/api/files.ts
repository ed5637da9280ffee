import { withQuery } from "../lib/route";
import { call, send } from "./client";
import { pathOf } from "./sandboxes";
import type { FileEntry, Sandbox } from "./types";

export async function stat(sandbox: Sandbox, path: string): Promise<FileEntry> {
  const body = { path, follow_symlink: true };
  return (await call<{ entry: FileEntry }>("POST", `${pathOf(sandbox)}/files:stat`, body)).entry;
}

/** Lists a folder's entries: folders first, then by name. */
export async function listFolder(sandbox: Sandbox, path: string): Promise<FileEntry[]> {
  const url = `${pathOf(sandbox)}/files:list`;
  const { entries } = await call<{ entries: FileEntry[] }>("POST", url, { path });
  const rank = (entry: FileEntry) => Number(entry.file_type !== "directory");
  return entries.sort((a, b) => rank(a) - rank(b) || a.name.localeCompare(b.name));
}

export async function readStart(sandbox: Sandbox, path: string, length: number) {
  const response = await send("POST", `${pathOf(sandbox)}/files:read`, { path, length });
  return new Uint8Array(await response.arrayBuffer());
}

export async function upload(sandbox: Sandbox, folder: string, file: File): Promise<void> {
  const path = `${folder.replace(/\/$/, "")}/${file.name}`;
  await send("PUT", withQuery(`${pathOf(sandbox)}/files/content`, { path }), file);
}

/** Downloads a file, or a folder as a tar archive. A plain link could not carry the token. */
export async function download(sandbox: Sandbox, entry: FileEntry): Promise<void> {
  const [route, suffix] = entry.file_type === "directory" ? ["archive", ".tar"] : ["content", ""];
  const url = withQuery(`${pathOf(sandbox)}/files/${route}`, { path: entry.path });
  const href = URL.createObjectURL(await (await send("GET", url)).blob());
  Object.assign(document.createElement("a"), { href, download: entry.name + suffix }).click();
  URL.revokeObjectURL(href);
}
