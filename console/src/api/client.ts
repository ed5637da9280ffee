import { withQuery } from "../lib/route";
import { session } from "./session";

export const ADMIN = "/admin/api/v1";

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

interface Options {
  /** A token to send instead of the session's token. */
  token?: string;
  headers?: Record<string, string>;
}

/** Makes an idempotency key. randomUUID is avoided because it needs TLS or loopback. */
export function newKey(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

/** Reads an error response. Our APIs have three error formats, and a proxy may send a fourth. */
async function refusal(response: Response): Promise<ApiError> {
  const body = (await response.json().catch(() => ({}))) as {
    message?: string;
    error?: string | { message: string };
  };
  const nested = typeof body.error === "string" ? body.error : body.error?.message;
  const message = body.message ?? nested ?? `the server answered ${response.status}`;
  return new ApiError(response.status, message);
}

/** Sends a Blob body unchanged, and any other body as JSON. Throws unless the response is 2xx. */
export async function send(
  method: string,
  path: string,
  body?: object,
  { token = session.value?.token, headers: extra }: Options = {},
): Promise<Response> {
  const isJson = body !== undefined && !(body instanceof Blob);
  const headers = new Headers({
    ...(token && { Authorization: `Bearer ${token}` }),
    ...(method !== "GET" && { "Idempotency-Key": newKey() }),
    ...(isJson && { "Content-Type": "application/json" }),
    ...extra,
  });
  const response = await fetch(path, {
    method,
    headers,
    body: isJson ? JSON.stringify(body) : body,
    cache: "no-store",
  }).catch(() => {
    throw new Error("the server cannot be reached");
  });
  if (response.ok) return response;
  if (response.status === 401 && token === session.value?.token) session.value = null;
  throw await refusal(response);
}

export async function call<T>(...request: Parameters<typeof send>): Promise<T> {
  return (await send(...request)).json() as Promise<T>;
}

export function get<T>(path: string, options?: Options): Promise<T> {
  return call("GET", path, undefined, options);
}

/** Returns a `catch` handler that turns errors with the given HTTP statuses into null. */
export function nullIf(...statuses: number[]): (error: unknown) => null {
  return (error) => {
    if (error instanceof ApiError && statuses.includes(error.status)) return null;
    throw error;
  };
}

export interface Page<T> {
  data: T[];
  next_cursor: string | null;
}

/** Fetches the pages of a list and joins them, up to `count` items. */
export async function list<T>(path: string, count = Infinity): Promise<Page<T>> {
  const all: Page<T> = { data: [], next_cursor: null };
  do {
    const limit = String(Math.min(count - all.data.length, 1000));
    const cursor = all.next_cursor;
    const page = await get<Page<T>>(withQuery(path, { limit, ...(cursor && { cursor }) }));
    all.data.push(...page.data);
    all.next_cursor = page.next_cursor;
  } while (all.next_cursor && all.data.length < count);
  return all;
}
