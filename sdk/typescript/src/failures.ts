// Turns each way in which the server can fail into one of our errors.
import * as errors from "./errors.js";
import { type ErrorFields, SpaceError, UnavailableError, UnreachableError } from "./errors.js";
import type { Schemas } from "./models.js";

const CLASSES = new Map<string | undefined, typeof SpaceError>([
  ["invalid_request", errors.InvalidRequestError],
  ["unauthorized", errors.UnauthorizedError],
  ["forbidden", errors.ForbiddenError],
  ["not_found", errors.NotFoundError],
  ["conflict", errors.ConflictError],
  ["idempotency_conflict", errors.ConflictError],
  ["failed_precondition", errors.ConflictError],
  ["route_state_invalid", errors.ConflictError],
  ["quota_exceeded", errors.QuotaExceededError],
  ["capacity_unavailable", UnavailableError],
]);
const PASSING_STATUSES = [429, 502, 503, 504];

type Fields = Partial<Schemas["Error"]>;

/** Builds an error from the body of an error response, or from an `error` frame. */
function fromFields(fields: Fields, more: ErrorFields = {}): SpaceError {
  const { code, message = "", retryable } = fields;
  const Class = CLASSES.get(code) ?? (retryable ? UnavailableError : SpaceError);
  const details = Object.fromEntries((fields.details ?? []).map(({ key, value }) => [key, value]));
  return new Class(message, { code, details, requestId: fields.request_id, retryable, ...more });
}

/** Returns the error that a frame gives as the reason why its stream is about to end. */
export function fromLastFrame(frame: Schemas["Frame"]): SpaceError | undefined {
  if (frame.type === "error") return fromFields(frame);
  if (frame.type === "stream.error") return fromFields({ ...frame, code: "unauthorized" });
  if (frame.type === "closed" && frame.reason === "revoked")
    return fromFields({ code: "conflict", message: "the command's session or key was revoked" });
  return undefined;
}

export function fromResponse(response: Response, text: string): SpaceError {
  const { status, headers } = response;
  const more = { status, retryAfter: Number(headers.get("Retry-After")) || 0 };
  const retryable = PASSING_STATUSES.includes(status);
  const fields = fieldsOf(text);
  if (fields?.message) return fromFields({ retryable, ...fields }, more);
  // The body is not in SPACE's error format, so it came from a proxy or from another service.
  const message = `the server answered ${status}: ${text.slice(0, 200).trim()}`;
  return fromFields({ message, retryable }, more);
}

/** The data plane nests the fields under "error", and the login routes put only a text there. */
function fieldsOf(text: string): Fields | undefined {
  try {
    const body = JSON.parse(text) as Fields & { error?: Fields | string };
    return typeof body.error === "string" ? { message: body.error } : (body.error ?? body);
  } catch {
    return undefined;
  }
}

export function fromOperation(operation: Schemas["Operation"]): SpaceError {
  const { message, ...details } = (operation.terminal_error ?? {}) as Record<string, string>;
  const code = operation.terminal_error_code ?? "operation_failed";
  const Class = CLASSES.get(code) ?? SpaceError;
  return new Class(`${operation.kind} failed: ${message ?? operation.state}`, { code, details });
}

/** Translates an error of `fetch`. Node gives the reason as its cause, and browsers give none. */
export function fromConnection(url: URL, cause: unknown): UnreachableError {
  const reason = ((cause as Error).cause ?? cause) as Error & { code?: unknown };
  const isUntrusted = /CERT|UNABLE_TO_VERIFY/.test(String(reason.code));
  return new UnreachableError(`no answer from the server at ${url.origin} (${reason.message})`, {
    retryable: !isUntrusted,
    cause,
  });
}

/** Returns a `catch` handler that drops the errors of one class. */
export function ignoring(Class: typeof SpaceError): (error: unknown) => undefined {
  return (error) => {
    if (error instanceof Class) return undefined;
    throw error;
  };
}
