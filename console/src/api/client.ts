// The SDK's client for the session.
import { type Api, Client, Sandbox, type SandboxInfo, type Schemas, SpaceError } from "space-sdk";
import { fetchOnce } from "./repeats";
import { session } from "./session";

export const ADMIN = "/admin/api/v1";

export function client(token = session.value?.token, retryFor = 0): Client {
  return new Client({
    apiUrl: location.origin,
    token: token ?? null,
    retryFor,
    fetch: async (url, init) => {
      const response = await fetchOnce(url, init);
      if (response.status === 401 && token === session.value?.token) session.value = null;
      return response;
    },
  });
}

/**
 * Reaches any route, with the session's token unless another is given. Nothing is retried: a page
 * shows a failure at once, and its queries load again by themselves.
 */
export function api(token?: string): Api {
  return client(token).api;
}

/** Waits for an operation. It is under way by now, so a short outage must not read as a failure. */
export function outcomeOf<T>(accepted: Schemas["Accepted"]): Promise<T> {
  return client(undefined, 60).api.finish(accepted);
}

export function handleOf(sandbox: SandboxInfo): Sandbox {
  return new Sandbox(sandbox.id, client());
}

/** Returns a `catch` handler that turns errors with the given HTTP statuses into null. */
export function nullIf(...statuses: number[]): (error: unknown) => null {
  return (error) => {
    if (error instanceof SpaceError && statuses.includes(error.status ?? 0)) return null;
    throw error;
  };
}
