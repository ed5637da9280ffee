import type { FileInfo, SandboxInfo } from "space-sdk";
import { handleOf } from "./client";

/** Lists a folder's entries: folders first, then by name. */
export async function listFolder(sandbox: SandboxInfo, path: string): Promise<FileInfo[]> {
  const entries = await handleOf(sandbox).files.list(path);
  const rank = (entry: FileInfo) => Number(entry.file_type !== "directory");
  return entries.sort((a, b) => rank(a) - rank(b) || a.name.localeCompare(b.name));
}

export function readStart(sandbox: SandboxInfo, path: string, maxBytes: number) {
  return handleOf(sandbox).files.readBytes(path, { maxBytes });
}

export function upload(sandbox: SandboxInfo, folder: string, file: File): Promise<void> {
  return handleOf(sandbox).files.write(`${folder.replace(/\/$/, "")}/${file.name}`, file);
}

/** Downloads a file, or a folder as a tar archive. A plain link could not carry the token. */
export async function download(sandbox: SandboxInfo, entry: FileInfo): Promise<void> {
  const archive = entry.file_type === "directory";
  const blob = await handleOf(sandbox).files.receive(entry.path, toBlob, { archive });
  const href = URL.createObjectURL(blob);
  const download = archive ? `${entry.name}.tar` : entry.name;
  Object.assign(document.createElement("a"), { href, download }).click();
  URL.revokeObjectURL(href);
}

async function toBlob(body: AsyncIterable<Uint8Array>): Promise<Blob> {
  // A browser can keep Blobs on disk, so a large file need not fit in the page's memory.
  const pieces = [];
  for await (const piece of body) pieces.push(new Blob([piece as BlobPart]));
  return new Blob(pieces, { type: "application/octet-stream" });
}
