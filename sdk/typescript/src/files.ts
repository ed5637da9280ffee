import type { Abortable, Api, Query, Receiver } from "./api.js";
import { NotFoundError, UnreachableError } from "./errors.js";
import type { FileInfo, Schemas } from "./models.js";
import { gather, newDecoder, toBase64, toBlob, toBytes } from "./wire.js";

/** A sandbox's files. A relative path starts at the working folder. */
export class Files {
  constructor(
    private readonly api: Api,
    private readonly sandboxPath: string,
    private readonly user?: string,
  ) {}

  /** Returns a view of the same files that acts with another user's permissions. */
  asUser(user: string): Files {
    return new Files(this.api, this.sandboxPath, user);
  }

  /** Returns a file, or with `maxBytes` only its start. */
  readBytes(path: string, { maxBytes, signal }: Abortable & { maxBytes?: number } = {}) {
    return this.receive(path, (body) => gather(body, maxBytes), { signal });
  }

  async readText(path: string, { encoding, signal }: Abortable & { encoding?: string } = {}) {
    const decoder = encoding ? new TextDecoder(encoding) : newDecoder();
    return decoder.decode(await this.readBytes(path, { signal }));
  }

  /** Returns a folder as a tar file. The sandbox creates it, so treat it as untrusted. */
  readArchive(path: string, { signal }: Abortable = {}) {
    return this.receive(path, gather, { archive: true, signal });
  }

  /** Passes a file of any size, or with `archive` a folder's tar file, to `receiver` in pieces. */
  receive<T>(
    path: string,
    receiver: Receiver<T>,
    options: Abortable & { archive?: boolean } = {},
  ): Promise<T> {
    const route = `${this.sandboxPath}/files/${options.archive ? "archive" : "content"}`;
    const request = { query: { path, user: this.user }, signal: options.signal };
    // An archive that has broken off cannot say why. A dry run throws the cause, if it is a file.
    const explain = async (error: unknown) => {
      if (options.archive && error instanceof UnreachableError)
        await this.api.get(route, {
          ...request,
          query: { ...request.query, dry_run: true },
          slow: true,
        });
      throw error;
    };
    return this.api.receive(route, (body) => receiver(body).catch(explain), request);
  }

  /** Replaces the file atomically, and creates any missing parent folders. */
  async write(
    path: string,
    data: string | Uint8Array | Blob,
    { mode, signal }: Abortable & { mode?: number } = {},
  ): Promise<void> {
    const query = { path, parents: true, mode: mode?.toString(8).padStart(3, "0") };
    await this.#put("content", toBlob(data), query, signal);
  }

  /** Merges the contents of a tar file into a folder. */
  async writeArchive(
    path: string,
    tar: Uint8Array | Blob,
    { signal }: Abortable = {},
  ): Promise<void> {
    await this.#put("archive", toBlob(tar), { path }, signal);
  }

  /** Appends to a file, up to 16 MiB in one call. */
  async append(path: string, data: string | Uint8Array, { signal }: Abortable = {}): Promise<void> {
    await this.#verb("write", { path, data_base64: toBase64(toBytes(data)), append: true }, signal);
  }

  /** Describes a file. Without `followSymlink`, a symbolic link is described itself. */
  async stat(
    path: string,
    { followSymlink, signal }: Abortable & { followSymlink?: boolean } = {},
  ): Promise<FileInfo> {
    const fields = { path, follow_symlink: followSymlink };
    return (await this.#verb<Schemas["FileStat"]>("stat", fields, signal)).entry;
  }

  async exists(path: string, { signal }: Abortable = {}): Promise<boolean> {
    try {
      await this.stat(path, { signal });
      return true;
    } catch (error) {
      // The sandbox may be what is missing, and not the path.
      if (error instanceof NotFoundError && error.details.resource === "path") return false;
      throw error;
    }
  }

  /** Creates a folder and its parents. It is not an error if the folder exists. */
  async mkdir(path: string, { signal }: Abortable = {}): Promise<void> {
    await this.#verb("mkdir", { path }, signal);
  }

  /** Removes a file or folder. It is not an error if the path does not exist. */
  async remove(
    path: string,
    { recursive, signal }: Abortable & { recursive?: boolean } = {},
  ): Promise<void> {
    await this.#verb("remove", { path, recursive }, signal);
  }

  async rename(oldPath: string, newPath: string, { signal }: Abortable = {}): Promise<void> {
    await this.#verb("rename", { old_path: oldPath, new_path: newPath }, signal);
  }

  /** Lists a folder's entries down to `depth` levels, sorted by path. */
  async list(
    path = ".",
    { depth = 1, signal }: Abortable & { depth?: number } = {},
  ): Promise<FileInfo[]> {
    const { entries } = await this.#verb<Schemas["FileList"]>("list", { path, depth }, signal);
    return entries.sort((a, b) => (a.path < b.path ? -1 : 1));
  }

  /** Lists one page of a folder of any size: folders first, then by name. */
  listPage(
    path: string,
    { offset, limit, signal }: Abortable & { offset?: number; limit: number },
  ): Promise<Schemas["FileList"]> {
    return this.#verb("list", { path, offset, limit }, signal);
  }

  #verb<T>(verb: string, fields: object, signal?: AbortSignal): Promise<T> {
    const body = { ...fields, user: this.user };
    return this.api.call("POST", `${this.sandboxPath}/files:${verb}`, { body, signal });
  }

  #put(form: string, body: Blob, fields: Query, signal?: AbortSignal): Promise<unknown> {
    const query = { ...fields, user: this.user };
    return this.api.call("PUT", `${this.sandboxPath}/files/${form}`, { body, query, signal });
  }
}
