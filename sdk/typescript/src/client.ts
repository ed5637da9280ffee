import { Api, type Limited } from "./api.js";
import { Credentials } from "./credentials.js";
import { Events } from "./events.js";
import type { SandboxInfo, Schemas } from "./models.js";
import type { ClientOptions } from "./settings.js";
import { Templates } from "./templates.js";
import { Volumes } from "./volumes.js";
import { Webhooks } from "./webhooks.js";

export interface SandboxFilter extends Limited {
  name?: string;
  state?: string;
  metadata?: Schemas["Metadata"];
}

/** A client for one server. `fetch` owns the connections, so there is nothing to close. */
export class Client {
  /** For the routes that have no method, such as the admin API's. */
  readonly api: Api;
  readonly credentials: Credentials;
  readonly templates: Templates;
  readonly volumes: Volumes;
  readonly events: Events;
  readonly webhooks: Webhooks;

  constructor(options: ClientOptions = {}) {
    this.api = new Api(options);
    this.credentials = new Credentials(this.api);
    this.templates = new Templates(this.api);
    this.volumes = new Volumes(this.api);
    this.events = new Events(this.api);
    this.webhooks = new Webhooks(this.api);
  }

  /** Lists the sandboxes that match the filters, newest first. */
  async sandboxes(filter: SandboxFilter = {}): Promise<SandboxInfo[]> {
    const { name, state, metadata = {}, limit, signal } = filter;
    const pairs = Object.entries(metadata).map(
      ([key, value]) => [`metadata.${key}`, value] as const,
    );
    const query = { name, state, ...Object.fromEntries(pairs) };
    return (await this.api.list<SandboxInfo>("/v1/sandboxes", { query, limit, signal })).data;
  }
}
