import type { Abortable, Api } from "./api.js";
import { NotFoundError } from "./errors.js";
import { ignoring } from "./failures.js";
import type { Credential, Schemas } from "./models.js";
import { newKey, segment } from "./wire.js";

const PATH = "/v1/credential-references";

export interface CredentialOptions extends Abortable {
  /** The only hosts that the secret may be sent to. */
  hosts: readonly string[];
  name?: string;
  /** The default is Authorization. */
  headerName?: string;
  /** The default is basic with a `username`, bearer for Authorization, and raw otherwise. */
  scheme?: Schemas["CreateCredential"]["scheme"];
  username?: string;
}

/** Secrets that the server adds to a sandbox's requests, and that the sandbox never sees. */
export class Credentials {
  constructor(private readonly api: Api) {}

  async add(secret: string, options: CredentialOptions): Promise<Credential> {
    const { hosts, name, headerName = "Authorization", scheme, username, signal } = options;
    const usual = headerName.toLowerCase() === "authorization" ? "bearer" : "raw";
    const body: Schemas["CreateCredential"] = {
      provider: "inline",
      request_id: newKey(), // This route's idempotency key.
      secret,
      hosts: [...hosts],
      name,
      header_name: headerName,
      scheme: scheme ?? (username ? "basic" : usual),
      username,
    };
    const made = await this.api.call<Schemas["CredentialReference"]>("POST", PATH, {
      body,
      signal,
    });
    return this.get(made.credential_reference_id, { signal });
  }

  /** Finds a credential by its name or id. */
  async get(name: string, options?: Abortable): Promise<Credential> {
    const all = await this.list(options);
    const found = all.find((each) => [each.name, each.credential_reference_id].includes(name));
    if (found) return found;
    throw new NotFoundError(`there is no credential '${name}'`, { code: "not_found" });
  }

  /** Replaces the secret. Running sandboxes use the new one once this returns. */
  async rotate(credential: Credential, secret: string, { signal }: Abortable = {}): Promise<void> {
    await this.api.call("POST", `${pathOf(credential)}:rotate`, { body: { secret }, signal });
  }

  /** Deletes a credential. The server refuses while a sandbox's policy uses it. */
  async delete(credential: Credential, { signal }: Abortable = {}): Promise<void> {
    await this.api.call("DELETE", pathOf(credential), { signal }).catch(ignoring(NotFoundError));
  }

  async list({ signal }: Abortable = {}): Promise<Credential[]> {
    return (await this.api.list<Credential>(PATH, { signal })).data;
  }
}

function pathOf(credential: Credential): string {
  return `${PATH}/${segment(credential.credential_reference_id)}`;
}
