"""Everything that the SDK raises. The classes differ by what a caller would do next."""

from collections.abc import Mapping

from .models import Result


class SpaceError(Exception):
    """The base class of the SDK's errors.

    `code` and `details` come from the API. `request_id` identifies the request in the server's log.
    """

    def __init__(
        self,
        message: str,
        *,
        code: str | None = None,
        details: Mapping[str, str] | None = None,
        request_id: str | None = None,
        retryable: bool = False,
        retry_after: float = 0,
    ) -> None:
        super().__init__(message)
        self.code = code
        self.details = dict(details or {})
        self.request_id = request_id
        self.retryable = retryable
        self.retry_after = retry_after


class ConfigurationError(SpaceError):
    """A URL or the token is missing or malformed."""


class InvalidRequestError(SpaceError):
    """An argument is wrong. `details["field"]` often names it."""


class UnauthorizedError(SpaceError):
    """The token is unknown, expired or revoked."""


class ForbiddenError(SpaceError):
    """The caller, or the user in the sandbox, may not do this."""


class NotFoundError(SpaceError):
    """There is no such sandbox, template, checkpoint, file or program."""


class ConflictError(SpaceError):
    """The present state does not allow this: the sandbox is asleep, say, or its disk is full."""


class QuotaExceededError(SpaceError):
    """The request would exceed one of the organisation's quotas."""


class UnavailableError(SpaceError):
    """The server is busy, full or failing. It may work later."""


class UnreachableError(UnavailableError):
    """No response arrived, so the request may or may not have taken effect."""


class BuildError(SpaceError):
    """A template's build failed. The message ends with the last lines of its log."""


class EventsExpiredError(SpaceError):
    """Some events had expired before they were read. Reading on gives those that are left."""


class SignatureError(SpaceError):
    """A webhook's request was not signed with the secret, or is too old."""


class CommandError(SpaceError):
    """A command that was run with `check=True` did not succeed."""

    def __init__(self, result: Result) -> None:
        super().__init__(str(result.exit_code))
        self.args = (result,)  # Lets the error be pickled, as between worker processes.
        self.result = result

    def __str__(self) -> str:
        result = self.result
        cause = "" if result.cause == "exit" else f" ({result.cause})"
        last_words = (result.stderr or result.stdout).strip()[-1000:]
        return f"the command ended with {result.exit_code}{cause}: {last_words}".removesuffix(": ")
