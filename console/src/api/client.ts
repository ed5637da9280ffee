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
  /** In place of the session's. */
  token?: string;
  headers?: Record<string, string>;
}

/** Not randomUUID, which a page has only over TLS or on loopback. */
export function newKey(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

/** The surfaces have three shapes of error, and a proxy may send a fourth. */
async function refusal(response: Response): Promise<ApiError> {
  const body = (await response.json().catch(() => ({}))) as {
    message?: string;
    error?: string | { message: string };
  };
  const nested = typeof body.error === "string" ? body.error : body.error?.message;
  const message = body.message ?? nested ?? `the server answered ${response.status}`;
  return new ApiError(response.status, message);
}

/** Sends a blob as it is, and any other body as JSON. Throws unless the answer is a success. */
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

/** For `catch`: makes null of those refusals that are an ordinary answer. */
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

/** Joins a list's pages, up to `count` items. */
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
