"""Turns each way in which the server can fail into one of our errors."""

import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import httpx

from . import errors
from .errors import SpaceError, UnavailableError, UnreachableError

_CLASSES: dict[str, type[SpaceError]] = {
    "invalid_request": errors.InvalidRequestError,
    "unauthorized": errors.UnauthorizedError,
    "forbidden": errors.ForbiddenError,
    "not_found": errors.NotFoundError,
    "conflict": errors.ConflictError,
    "idempotency_conflict": errors.ConflictError,
    "failed_precondition": errors.ConflictError,
    "route_state_invalid": errors.ConflictError,
    "quota_exceeded": errors.QuotaExceededError,
    "capacity_unavailable": UnavailableError,
}
_PASSING_STATUSES = (429, 502, 503, 504)


def from_fields(fields: Mapping[str, Any], retry_after: float = 0) -> SpaceError:
    """Builds an error from the body of an error response, or from an `error` frame."""
    retryable = bool(fields.get("retryable"))
    return _CLASSES.get(fields["code"], UnavailableError if retryable else SpaceError)(
        fields["message"],
        code=fields["code"],
        details={item["key"]: item["value"] for item in fields.get("details") or ()},
        request_id=fields.get("request_id"),
        retryable=retryable,
        retry_after=retry_after,
    )


def from_last_frame(frame: Mapping[str, Any]) -> SpaceError | None:
    """Returns the error that a frame gives as the reason why its stream is about to end."""
    if frame["type"] == "error":
        return from_fields(frame)
    if frame["type"] == "stream.error":
        return errors.UnauthorizedError(frame["message"], code="unauthorized")
    if frame["type"] == "closed" and frame["reason"] == "revoked":
        return errors.ConflictError("the command's session or key was revoked", code="conflict")
    return None


def from_response(response: httpx.Response) -> SpaceError:
    header = response.headers.get("Retry-After", "")
    retry_after = int(header) if header.isdecimal() else 0
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        body = response.json()
        # The data plane nests the fields under "error".
        return from_fields(body.get("error", body), retry_after)
    # The body is not in SPACE's error format, so it came from a proxy or from another service.
    retryable = response.status_code in _PASSING_STATUSES
    return (UnavailableError if retryable else SpaceError)(
        f"{_origin(response.url)} answered {response.status_code}: {response.text[:200].strip()}",
        retryable=retryable,
        retry_after=retry_after,
    )


def from_operation(operation: Mapping[str, Any]) -> SpaceError:
    details = dict(operation["terminal_error"] or {})
    code = operation["terminal_error_code"] or "operation_failed"
    message = f"{operation['kind']} failed: {details.pop('message', operation['state'])}"
    return _CLASSES.get(code, SpaceError)(message, code=code, details=details)


@contextmanager
def reaching(url: httpx.URL) -> Iterator[None]:
    """Translates the HTTP library's connection errors inside the block into the SDK's errors."""
    try:
        yield
    except httpx.RequestError as error:
        raise UnreachableError(
            f"no answer from the server at {_origin(url)} ({str(error) or repr(error)})",
            retryable=not _is_untrusted(error),
        ) from error


def _is_untrusted(error: BaseException | None) -> bool:
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None


def _origin(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"
