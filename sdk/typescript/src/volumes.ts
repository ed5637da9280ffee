import type { Abortable, Api } from "./api.js";
import { NotFoundError } from "./errors.js";
import { ignoring } from "./failures.js";
import type { Schemas, Volume } from "./models.js";
import { segment } from "./wire.js";

const PATH = "/v1/volumes";

/** Disks that outlive sandboxes. Methods accept a volume's name or id. */
export class Volumes {
  constructor(private readonly api: Api) {}

  async create({
    name,
    sizeGib,
    signal,
  }: Abortable & { name?: string; sizeGib: number }): Promise<Volume> {
    const body = { name, size_gib: sizeGib };
    const made = await this.api.call<Schemas["Operation"]>("POST", PATH, { body, signal });
    return this.get(made.target_id, { signal });
  }

  async get(volume: string, { signal }: Abortable = {}): Promise<Volume> {
    return this.api.get(`${PATH}/${segment(volume)}`, { signal });
  }

  /** Deletes a volume with its files. The server refuses while a sandbox has it. */
  async delete(volume: string, { signal }: Abortable = {}): Promise<void> {
    const path = `${PATH}/${segment(volume)}`;
    await this.api.call("DELETE", path, { signal }).catch(ignoring(NotFoundError));
  }

  async list({ signal }: Abortable = {}): Promise<Volume[]> {
    const found: Volume[] = [];
    let after: string | undefined;
    do {
      const page = await this.api.get<Schemas["Volumes"]>(PATH, { query: { after }, signal });
      found.push(...page.volumes);
      after = page.next_after ?? undefined;
    } while (after);
    return found;
  }
}
