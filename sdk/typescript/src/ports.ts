import type { Abortable, Api } from "./api.js";
import { fromResponse } from "./failures.js";
import type { Port, Schemas } from "./models.js";
import { type Duration, duration } from "./wire.js";

const TOKEN_MS = 240_000; // How long a token is reused: a minute less than its lifetime.

export interface LinkOptions extends Abortable {
  /** The default is an hour. */
  expiresIn?: Duration;
}

interface Entrance {
  url: string;
  token: string;
  reuseUntil: number;
}

/** Access to the services that listen on ports inside a sandbox. */
export class Ports {
  readonly #entrances = new Map<number, Entrance>();

  constructor(
    private readonly api: Api,
    private readonly sandboxPath: string,
  ) {}

  /** Sends one HTTP request to a port, with no retry. The status is 502 if nothing listens. */
  async fetch(port: number, path = "/", init: RequestInit = {}): Promise<Response> {
    let entrance = this.#entrances.get(port);
    if (!entrance || Date.now() >= entrance.reuseUntil) {
      const body = { port, protocol: "http" };
      entrance = await this.#enter("port-sessions", body, init.signal ?? undefined);
      this.#entrances.set(port, entrance);
    }
    const headers = new Headers(init.headers);
    headers.set("X-Space-Token", entrance.token);
    const url = new URL(`${entrance.url}/${path.replace(/^\//, "")}`);
    // Following a redirect would take the token, and this host's network, where the guest chooses.
    return this.api.fetch(url, { redirect: "manual", ...init, headers });
  }

  /** Returns a browser link that admits anyone who has it. */
  async preview(port: number, { expiresIn, signal }: LinkOptions = {}): Promise<string> {
    const body = { expires_in: duration(expiresIn) };
    return (await this.#act<Schemas["Preview"]>(port, "preview", body, signal)).url;
  }

  /**
   * Returns the address of a browser's debugging port, for Playwright's `connectOverCDP`.
   *
   * It admits anyone who has it. A connection that is open stays so after the address expires.
   */
  async cdpUrl(port = 9222, { expiresIn = "1h", signal }: LinkOptions = {}): Promise<string> {
    const body = { port, protocol: "cdp", expires_in: duration(expiresIn) };
    const entrance = await this.#enter("protocol-sessions", body, signal);
    const url = new URL(`${entrance.url}/json/version`);
    url.searchParams.set("space_preview", entrance.token);
    const response = await this.api.fetch(url, { redirect: "manual", signal });
    if (!response.ok) throw fromResponse(response, await response.text());
    return ((await response.json()) as { webSocketDebuggerUrl: string }).webSocketDebuggerUrl;
  }

  /** Opens the port to anyone who can reach the server, and returns its URL. */
  async publish(port: number, { signal }: Abortable = {}): Promise<string> {
    const body = { visibility: "public" };
    return (await this.#act<Schemas["PortChange"]>(port, "open", body, signal)).exposure.url;
  }

  /** Closes the port, and cuts its open connections at once. */
  async close(port: number, { signal }: Abortable = {}): Promise<void> {
    this.#entrances.delete(port);
    await this.#act(port, "close", {}, signal);
  }

  /** Lists the open ports. */
  async list({ signal }: Abortable = {}): Promise<Port[]> {
    const found = await this.api.get<Schemas["Exposures"]>(`${this.sandboxPath}/ports`, { signal });
    return found.exposures.filter((port) => port.desired_state === "open");
  }

  #act<T>(port: number, action: string, body: object, signal?: AbortSignal): Promise<T> {
    const path = `${this.sandboxPath}/ports/${encodeURIComponent(port)}/${action}`;
    return this.api.call("POST", path, { body, signal });
  }

  async #enter(route: string, body: object, signal?: AbortSignal): Promise<Entrance> {
    const path = `${this.sandboxPath}/${route}`;
    const { id, attach } = await this.api.call<Schemas["Session"]>("POST", path, { body, signal });
    const url = `${await this.api.dataPlaneUrl({ signal })}/v1/sessions/${id}/proxy`;
    return { url, token: attach?.token ?? "", reuseUntil: Date.now() + TOKEN_MS };
  }
}
