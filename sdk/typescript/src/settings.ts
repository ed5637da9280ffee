// The server's URLs and token. There is no default, so nothing is sent to a guessed address.
import { ConfigurationError } from "./errors.js";

/** Outside a browser, the URLs and the token default to the variables that `space env` prints. */
export interface ClientOptions {
  apiUrl?: string;
  /** The address for ports. By default the server is asked for it. */
  dataPlaneUrl?: string;
  /** An API key or a login's token. With null, only the routes that need none will answer. */
  token?: string | null;
  /** For how many seconds a transient failure is retried. The default is 30. */
  retryFor?: number;
  /** Replaces the global `fetch`, for a proxy or for logging. */
  fetch?: (url: URL, init: RequestInit) => Promise<Response>;
}

export type Settings = ReturnType<typeof settingsOf>;

export function settingsOf(options: ClientOptions) {
  const dataPlaneUrl = options.dataPlaneUrl ?? variable("SPACE_DATA_PLANE_URL");
  return {
    apiUrl: urlOf(options.apiUrl, "SPACE_API_URL"),
    dataPlaneUrl: dataPlaneUrl && urlOf(dataPlaneUrl, "SPACE_DATA_PLANE_URL"),
    token: options.token === null ? null : tokenOf(options.token),
    retryFor: options.retryFor ?? 30,
    fetch: options.fetch ?? ((url: URL, init: RequestInit) => fetch(url, init)),
  };
}

/** Returns an environment variable, unless it is empty or this is a browser. */
export function variable(name: string): string | undefined {
  const { process } = globalThis as { process?: { env?: Record<string, string | undefined> } };
  return process?.env?.[name]?.trim() || undefined;
}

function required(given: string | undefined, name: string): string {
  const value = given?.trim() ?? variable(name);
  if (value) return value;
  throw new ConfigurationError(
    `${name} is not set: run \`eval "$(space env)"\`, or give the value to the client`,
  );
}

function urlOf(given: string | undefined, name: string): string {
  const text = required(given, name);
  if (!/^https?:\/\/[^/]/.test(text) || !URL.canParse(text))
    throw new ConfigurationError(`${name} must start with http:// or https:// and a host`);
  return text.replace(/(\/v1)?\/*$/, "");
}

function tokenOf(given: string | undefined): string {
  const token = required(given, "SPACE_API_TOKEN");
  // `fetch` would reject such a token too, but its error message would reveal the token.
  if (/[^ -~]/.test(token))
    throw new ConfigurationError("SPACE_API_TOKEN has characters that no token has");
  return token;
}
