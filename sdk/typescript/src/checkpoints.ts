import type { Abortable, Api } from "./api.js";
import { NotFoundError, SpaceError } from "./errors.js";
import { ignoring } from "./failures.js";
import type { Change, Checkpoint, Schemas } from "./models.js";
import { type Duration, duration, gather, segment } from "./wire.js";

/**
 * A sandbox's checkpoints, which are saved states that include its memory.
 *
 * Methods accept a Checkpoint, its name or its id.
 */
export class Checkpoints {
  constructor(
    private readonly api: Api,
    private readonly sandboxPath: string,
  ) {}

  async create(
    name?: string,
    { retention, signal }: Abortable & { retention?: Duration } = {},
  ): Promise<Checkpoint> {
    const body = { name, retention: duration(retention) };
    const result = await this.api.operate<{ controller_response: { snapshot_id: string } }>(
      "POST",
      `${this.sandboxPath}:checkpoint`,
      { body, signal },
    );
    return this.api.get(this.#pathOf(result.controller_response.snapshot_id), { signal });
  }

  /**
   * Returns the sandbox to a checkpoint, discarding everything that has happened since.
   *
   * With `wake: false` the sandbox is left suspended.
   */
  async rollback(
    checkpoint: Checkpoint | string,
    { wake = true, signal }: Abortable & { wake?: boolean } = {},
  ): Promise<void> {
    const name = typeof checkpoint === "string" ? checkpoint : checkpoint.id;
    const body = { snapshot_name: name, auto_restart: wake };
    await this.api.operate("POST", `${this.sandboxPath}:rollback`, { body, signal });
  }

  /** Lists the files under `path` that have changed since. This does not wake the sandbox. */
  async changes(
    checkpoint: Checkpoint | string,
    path = "/",
    { signal }: Abortable = {},
  ): Promise<Change[]> {
    const route = `${await this.#find(checkpoint, signal)}/changes`;
    const { files, total } = await this.api.get<Schemas["SnapshotChanges"]>(route, {
      query: { path },
      signal,
    });
    // Throw on a truncated list, which the caller could mistake for a complete one.
    if (total > files.length)
      throw new SpaceError(`${total} files have changed: ask for one folder at a time`);
    return files;
  }

  /**
   * Returns what has changed in a folder since the checkpoint, for `git apply`.
   *
   * `path` is absolute. This does not wake a suspended sandbox.
   */
  async patch(checkpoint: Checkpoint | string, path: string, { signal }: Abortable = {}) {
    const route = `${await this.#find(checkpoint, signal)}/patch`;
    return this.api.receive(route, gather, { query: { path }, slow: true, signal });
  }

  async delete(checkpoint: Checkpoint | string, { signal }: Abortable = {}): Promise<void> {
    const path = await this.#find(checkpoint, signal);
    // An earlier attempt may already have deleted it.
    await this.api.call("DELETE", path, { signal }).catch(ignoring(NotFoundError));
  }

  /** Lists the checkpoints, newest first. */
  async list({ signal }: Abortable = {}): Promise<Checkpoint[]> {
    const { data } = await this.api.list<Checkpoint>(`${this.sandboxPath}/snapshots`, { signal });
    return data.filter((snapshot) => snapshot.retention_tier !== "suspend");
  }

  /** Returns a checkpoint's route. */
  async #find(checkpoint: Checkpoint | string, signal?: AbortSignal): Promise<string> {
    if (typeof checkpoint !== "string") return this.#pathOf(checkpoint.id);
    const found = (await this.list({ signal })).find(({ id, label }) =>
      [id, label].includes(checkpoint),
    );
    if (found) return this.#pathOf(found.id);
    throw new NotFoundError(`the sandbox has no checkpoint '${checkpoint}'`, { code: "not_found" });
  }

  #pathOf(id: string): string {
    return `${this.sandboxPath}/snapshots/${segment(id)}`;
  }
}
