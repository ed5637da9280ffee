// What needs Node's file system. The main entry stays free of it, so that it runs in a browser.
import { createWriteStream, openAsBlob } from "node:fs";
import { mkdtemp, realpath, rename, rm, stat, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { packTar } from "modern-tar/fs";
import type { Abortable } from "./api.js";
import type { Files } from "./files.js";
import { gather, newKey } from "./wire.js";

/** Copies a file of any size to `path`, or merges a folder's contents into it. */
export async function upload(
  files: Files,
  local: string,
  path: string,
  { signal }: Abortable = {},
): Promise<void> {
  const found = await stat(local);
  if (!found.isDirectory())
    return files.write(path, await openAsBlob(local), { mode: found.mode & 0o777, signal });
  // The archive is kept in a file, because a retry must send it again.
  const scratch = await mkdtemp(join(tmpdir(), "space-"));
  try {
    const archive = join(scratch, "upload.tar");
    await pipeline(packTar(await realpath(local)), createWriteStream(archive), { signal });
    await files.writeArchive(path, await openAsBlob(archive), { signal });
  } finally {
    await rm(scratch, { recursive: true });
  }
}

/** Downloads a file of any size. `local` is replaced only once all of it has arrived. */
export function download(
  files: Files,
  path: string,
  local: string,
  { signal }: Abortable = {},
): Promise<void> {
  return save(files, path, local, { signal });
}

/** Saves a folder as a tar file. The sandbox creates the archive, so treat it as untrusted. */
export function downloadArchive(
  files: Files,
  path: string,
  local: string,
  { signal }: Abortable = {},
): Promise<void> {
  return save(files, path, local, { archive: true, signal });
}

/** Returns a folder as a tar file in memory, for a build's context. */
export async function packFolder(folder: string): Promise<Uint8Array> {
  return gather(packTar(await realpath(folder)));
}

async function save(
  files: Files,
  path: string,
  local: string,
  options: Abortable & { archive?: boolean },
): Promise<void> {
  const draft = join(dirname(local), `.${newKey()}.part`);
  try {
    await files.receive(path, (body) => writeFile(draft, body), options);
    await rename(draft, local);
  } finally {
    await rm(draft, { force: true });
  }
}
