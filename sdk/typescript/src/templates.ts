import { type Abortable, type Api, WAIT } from "./api.js";
import { BuildError, NotFoundError } from "./errors.js";
import { ignoring } from "./failures.js";
import type { Build, Release, Schemas, Template } from "./models.js";
import { type AnyPolicy, policyDocument } from "./policy.js";
import { segment, toBlob, toHex } from "./wire.js";

const PATH = "/v1/templates";
const ENDED = ["succeeded", "failed"];
const LINES_IN_AN_ERROR = 30;

export interface FollowOptions extends Abortable {
  /** Is called with each line of the build's log. */
  onLog?: (line: string) => void;
}

export interface ImportOptions extends FollowOptions {
  /** The default is `latest`. */
  tags?: string[];
  /** Logins for registries of images. The server does not store them. */
  logins?: Schemas["CreateBuild"]["logins"];
  /** Every sandbox runs the image's ENTRYPOINT and CMD. */
  start?: boolean;
  /** Nothing comes from the cache, and base images are fetched again. */
  force?: boolean;
}

export interface BuildOptions extends ImportOptions {
  /** A tar file with what the Dockerfile copies. In Node, `packFolder` makes one. */
  context?: Uint8Array | Blob;
  buildArgs?: Record<string, string>;
  target?: string;
  network?: AnyPolicy;
}

/** The images that sandboxes start from. */
export class Templates {
  constructor(private readonly api: Api) {}

  /** Builds a release from the text of a Dockerfile. The build goes on if the caller gives up. */
  async build(name: string, dockerfile: string, options: BuildOptions = {}): Promise<void> {
    const { context, network, signal } = options;
    await this.#start(name, options, {
      dockerfile,
      context_sha256: context && (await this.#upload(toBlob(context), signal)),
      build_args: options.buildArgs,
      target: options.target,
      pull: options.force,
      network_policy: network && policyDocument(network),
    });
  }

  /** Makes a release of an image in a registry, such as "python:3.13-slim". */
  async importImage(name: string, image: string, options: ImportOptions = {}): Promise<void> {
    await this.#start(name, options, { import: image });
  }

  /** Waits for the template's builds that are under way, whoever has started them. */
  async wait(name: string, options: FollowOptions = {}): Promise<void> {
    for (const build of (await this.builds(name, options).catch(ignoring(NotFoundError))) ?? [])
      if (!ENDED.includes(build.state)) await this.#follow(build, options);
  }

  /** Lists a template's builds, newest first. */
  async builds(name: string, { signal }: Abortable = {}): Promise<Build[]> {
    return (await this.api.list<Build>(`${pathOf(name)}/builds`, { signal })).data;
  }

  async cancel(build: Build, { signal }: Abortable = {}): Promise<void> {
    await this.api.call("POST", `${pathOfBuild(build)}:cancel`, { signal });
  }

  /** Lists a template's releases, newest first. A template that does not exist has none. */
  async releases(name: string, { signal }: Abortable = {}): Promise<Release[]> {
    const found = this.api.get<Template>(pathOf(name), { signal });
    return (await found.catch(ignoring(NotFoundError)))?.variants ?? [];
  }

  /** Moves a tag to a release. */
  async tag(release: Release, tag: string, { signal }: Abortable = {}): Promise<void> {
    const path = `/v1/template-releases/${segment(release.id ?? "")}/tag`;
    await this.api.call("PUT", path, { body: { tag }, signal });
  }

  /** Deletes a template with all its releases. Its sandboxes stay. */
  async delete(name: string, { signal }: Abortable = {}): Promise<void> {
    await this.api.call("DELETE", pathOf(name), { signal });
  }

  async list({ signal }: Abortable = {}): Promise<Template[]> {
    return (await this.api.list<Template>(PATH, { signal })).data;
  }

  async #upload(body: Blob, signal?: AbortSignal): Promise<string> {
    const bytes = await body.arrayBuffer();
    const digest = toHex(new Uint8Array(await crypto.subtle.digest("SHA-256", bytes)));
    await this.api.call("PUT", `/v1/uploads/${digest}`, { body, signal });
    return digest;
  }

  async #start(
    name: string,
    options: ImportOptions,
    source: Schemas["CreateBuild"],
  ): Promise<void> {
    const { tags, logins, start, force, signal } = options;
    const body = { ...source, publish_tags: tags, logins, start, force };
    const build = await this.api.call<Build>("POST", `${pathOf(name)}/builds`, { body, signal });
    await this.#follow(build, options);
  }

  async #follow(build: Build, { onLog, signal }: FollowOptions): Promise<void> {
    const path = `${pathOfBuild(build)}/logs`;
    let lastLines: string[] = [];
    let offset = 0;
    let page: Schemas["BuildLog"];
    do {
      page = await this.api.get(path, { query: { offset }, headers: WAIT, signal });
      const lines = page.lines.map((line) => line.text);
      offset += lines.length;
      lastLines = [...lastLines, ...lines].slice(-LINES_IN_AN_ERROR);
      for (const line of lines) onLog?.(line);
    } while (page.lines.length > 0 || !ENDED.includes(page.build.state));
    if (!page.build.error) return;
    const heading = `the build of ${build.template_name} failed: ${page.build.error}`;
    throw new BuildError([heading, ...lastLines].join("\n"), { code: "build_failed" });
  }
}

function pathOf(name: string): string {
  return `${PATH}/${segment(name)}`;
}

function pathOfBuild(build: Build): string {
  return `${pathOf(build.template_name)}/builds/${segment(build.job_id)}`;
}
