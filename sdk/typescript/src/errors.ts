// Everything that the SDK throws. The classes differ by what a caller would do next.
import type { Result } from "./models.js";

export interface ErrorFields extends ErrorOptions {
  code?: string;
  status?: number;
  details?: Record<string, string>;
  requestId?: string;
  retryable?: boolean;
  retryAfter?: number;
}

/** The base class of the SDK's errors. */
export class SpaceError extends Error {
  // Each class spells out its name, because a bundler may rename the class.
  override name = "SpaceError";
  readonly code: string | undefined;
  /** The HTTP status, if the error came as a response. */
  readonly status: number | undefined;
  readonly details: Record<string, string>;
  /** Identifies the request in the server's log. */
  readonly requestId: string | undefined;
  readonly retryable: boolean;
  /** The seconds that the server has asked us to wait. */
  readonly retryAfter: number;

  constructor(message: string, fields: ErrorFields = {}) {
    super(message, fields);
    this.code = fields.code;
    this.status = fields.status;
    this.details = fields.details ?? {};
    this.requestId = fields.requestId;
    this.retryable = fields.retryable ?? false;
    this.retryAfter = fields.retryAfter ?? 0;
  }
}

/** A URL or the token is missing or malformed. */
export class ConfigurationError extends SpaceError {
  override name = "ConfigurationError";
}

/** An argument is wrong. `details.field` often names it. */
export class InvalidRequestError extends SpaceError {
  override name = "InvalidRequestError";
}

/** The token is unknown, expired or revoked. */
export class UnauthorizedError extends SpaceError {
  override name = "UnauthorizedError";
}

/** The caller, or the user in the sandbox, may not do this. */
export class ForbiddenError extends SpaceError {
  override name = "ForbiddenError";
}

/** There is no such sandbox, template, checkpoint, file or program. */
export class NotFoundError extends SpaceError {
  override name = "NotFoundError";
}

/** The present state does not allow this: the sandbox is asleep, say, or its disk is full. */
export class ConflictError extends SpaceError {
  override name = "ConflictError";
}

/** The request would exceed one of the organisation's quotas. */
export class QuotaExceededError extends SpaceError {
  override name = "QuotaExceededError";
}

/** The server is busy, full or failing. It may work later. */
export class UnavailableError extends SpaceError {
  override name = "UnavailableError";
}

/** No response arrived, so the request may or may not have taken effect. */
export class UnreachableError extends UnavailableError {
  override name = "UnreachableError";
}

/** A template's build failed. The message ends with the last lines of its log. */
export class BuildError extends SpaceError {
  override name = "BuildError";
}

/** Some events had expired before they were read. Reading on gives those that are left. */
export class EventsExpiredError extends SpaceError {
  override name = "EventsExpiredError";
}

/** A webhook's request was not signed with the secret, or is too old. */
export class SignatureError extends SpaceError {
  override name = "SignatureError";
}

/** A command that was run with `check` did not succeed. */
export class CommandError extends SpaceError {
  override name = "CommandError";

  constructor(readonly result: Result) {
    const cause = result.cause === "exit" ? "" : ` (${result.cause})`;
    const lastWords = (result.stderr || result.stdout).trim().slice(-1000);
    super(`the command ended with ${result.exitCode}${cause}${lastWords && `: ${lastWords}`}`);
  }
}
