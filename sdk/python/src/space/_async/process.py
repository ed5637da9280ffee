import time
import uuid
from asyncio import sleep
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from typing import Any, Self

import httpx

from .._backoff import Backoff
from .._failures import reaching
from .._transcript import Transcript
from .._wire import present
from ..errors import (
    CommandError,
    ConflictError,
    NotFoundError,
    SpaceError,
    UnauthorizedError,
    UnreachableError,
)
from ..models import Output, Result
from .api import AsyncApi

# A connection that lasts this long resets the retry backoff, even if it carried no output.
_STEADY_SECONDS = 5


class AsyncProcess:
    """A started command. Iterating over it yields its output, and reconnects when needed.

    Only one reader may use it at a time. Leaving its `with` block kills the command, if it is still
    running.
    """

    def __init__(self, api: AsyncApi, sandbox_path: str, command: Mapping[str, Any]) -> None:
        self.id = ""
        self._api = api
        self._sandbox_path = sandbox_path
        self._command = command
        self._key = str(uuid.uuid4())
        self._token = ""
        self._transcript = Transcript()
        self._backoff = Backoff(api.settings.retry_for)
        self._connection: tuple[httpx.Response, AsyncIterator[bytes]] | None = None
        self._connected_at = 0.0

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        await self.detach()
        if self._transcript.exit is None and not isinstance(error, UnreachableError):
            with suppress(ConflictError):  # The sandbox is paused, suspended or stopped.
                await self.kill()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Output:
        while not self._transcript.unread:
            if self._transcript.exit is not None:
                raise StopAsyncIteration
            await self._read()
        return self._transcript.unread.popleft()

    async def wait(self, *, check: bool = False) -> Result:
        """Waits for the command to exit. The result has the output not yet iterated over."""
        transcript = self._transcript
        while transcript.exit is None:
            await self._read()
        result = Result(
            exit_code=transcript.exit["exit_code"],
            cause=transcript.exit["cause"],
            stdout_bytes=b"".join(o.data for o in transcript.unread if o.stream == "stdout"),
            stderr_bytes=b"".join(o.data for o in transcript.unread if o.stream == "stderr"),
            output_truncated=transcript.has_gap,
        )
        if check and not result.ok:
            raise CommandError(result)
        return result

    async def kill(self) -> None:
        """Kills the command and every process that it has started."""
        with suppress(NotFoundError):
            await self._api.call("POST", f"{self._sandbox_path}/processes/{self.id}:kill")

    async def signal(self, number: int) -> None:
        """Sends a signal to the command's process group."""
        path = f"{self._sandbox_path}/processes/{self.id}:signal"
        await self._api.call("POST", path, {"signal": int(number)})

    async def detach(self) -> None:
        """Stops reading and lets the command run on.

        A later read resumes at the same byte, if the sandbox still has it.
        """
        if self._connection:
            response, self._connection = self._connection[0], None
            await response.aclose()

    async def _start(self) -> None:
        await self._get_token()
        await self._attach()  # The first attachment starts the process.

    async def _get_token(self) -> None:
        """Gets a token for attaching, by sending the create request.

        Creating a command does not run it, and repeating the request with the same idempotency key
        returns a new token for the same command.
        """
        path, headers = f"{self._sandbox_path}/commands", {"Idempotency-Key": self._key}
        created = await self._api.call("POST", path, self._command, headers=headers)
        # A different id means that the idempotency key has expired. Attaching would run the command
        # a second time.
        if self.id not in ("", created["process_id"]):
            raise ConflictError("a command can be read for 24 hours only", code="conflict")
        self.id, self._token = created["process_id"], created["attach"]["token"]

    async def _attach(self) -> tuple[httpx.Response, AsyncIterator[bytes]]:
        is_token_new = False
        while self._connection is None:
            try:
                response = await self._api.open(self._events_request())
            except SpaceError as error:
                if isinstance(error, UnauthorizedError) and not is_token_new:
                    await self._get_token()
                    is_token_new = True
                else:
                    await self._recover(error)
            else:
                self._transcript.begin_connection()
                self._connection = response, response.aiter_bytes()
                self._connected_at = time.monotonic()
        return self._connection

    def _events_request(self) -> httpx.Request:
        # With "Prefer: patient" a slow reader blocks the process instead of being detached, and so
        # loses no output.
        headers = {"Authorization": f"Bearer {self._token}", "Prefer": "patient"}
        headers |= present(**{"Last-Event-ID": self._transcript.last_event_id})
        url = f"{self._api.settings.data_plane_url}/v1/sessions/{self.id}/events"
        return httpx.Request("GET", url, headers=headers)

    async def _read(self) -> None:
        """Reads the next chunk of the stream. If the stream has broken, backs off for a retry."""
        response, pieces = await self._attach()
        transcript, position = self._transcript, self._transcript.last_event_id
        try:
            with reaching(response.url):
                piece = await anext(pieces, None)
            if piece is None:
                raise UnreachableError("the stream ended before the command did", retryable=True)
        except UnreachableError as error:
            await self.detach()
            if time.monotonic() - self._connected_at > _STEADY_SECONDS:
                self._backoff.reset()
            await self._recover(transcript.why_it_ended() or error)
            return
        transcript.feed(piece)
        if transcript.last_event_id != position:
            self._backoff.reset()
        if transcript.exit is not None:
            # Drain the response, so that the connection can be reused for the next command.
            with suppress(httpx.RequestError):
                async for _ in pieces:
                    pass
            await self.detach()

    async def _recover(self, error: SpaceError) -> None:
        try:
            pause = self._backoff.after(error)
        except SpaceError:
            self._backoff.reset()  # The caller may read again later, for example after a wake.
            raise
        await sleep(pause)
