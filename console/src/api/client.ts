// The SDK's client for the session.
import { type Api, Client, Sandbox, type SandboxInfo, SpaceError } from "space-sdk";
import { session } from "./session";

export const ADMIN = "/admin/api/v1";

function client(token = session.value?.token): Client {
  return new Client({
    apiUrl: location.origin,
    token: token ?? null,
    // A page shows a failure at once, and its queries load again by themselves.
    retryFor: 0,
    fetch: async (url, init) => {
      const response = await fetch(url, init);
      if (response.status === 401 && token === session.value?.token) session.value = null;
      return response;
    },
  });
}

/** Reaches any route, with the session's token unless another is given. */
export function api(token?: string): Api {
  return client(token).api;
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
