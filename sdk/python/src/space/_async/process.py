import io
from asyncio import sleep
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

import httpx

from .._transcript import Transcript
from .._wire import as_bytes, segment
from ..errors import CommandError, ConflictError, NotFoundError, UnreachableError
from ..models import Output, Result
from .api import AsyncApi
from .stream import AsyncStream

_INPUT_BYTES = 1 << 20  # For each request.
_INPUT_TIMEOUT_SECONDS = 24 * 3600  # A process may leave its input unread for that long.
_ASLEEP = ("pausing", "paused", "suspending", "suspended")


class AsyncProcess:
    """A command or a terminal. Iterating over it yields its output.

    It reconnects when needed, and waits while its sandbox sleeps. Only one reader may use it at a
    time. Leaving its `with` block kills it if it is still running, unless it came from `attach`.
    """

    def __init__(
        self,
        api: AsyncApi,
        sandbox_path: str,
        process_id: str = "",
        offset: int = 0,
        *,
        is_ours: bool = True,
    ) -> None:
        self.id = process_id
        self._api = api
        self._sandbox_path = sandbox_path
        self._first_offset = offset
        self._is_ours = is_ours
        self._create: httpx.Request | None = None
        # Only a read that the caller has begun may. A reconnection would undo someone's suspend.
        self._may_wake = True
        self._transcript = Transcript()
        self._stream = AsyncStream(api, self._request)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        await self.detach()
        if (
            self._is_ours
            and self._transcript.exit is None
            and not isinstance(error, UnreachableError)
        ):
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

    async def write(self, data: str | bytes) -> None:
        """Sends input, and returns once the process can read it. Text is sent as UTF-8."""
        data = as_bytes(data)
        for start in range(0, len(data), _INPUT_BYTES):
            await self._send_input(data[start : start + _INPUT_BYTES], {})

    async def close_stdin(self) -> None:
        """Ends the input. On a terminal, this types Ctrl-D."""
        await self._send_input(b"", {"close": True})

    async def resize(self, cols: int, rows: int) -> None:
        await self._api.call("POST", f"{self._path}:resize", {"cols": cols, "rows": rows})

    async def kill(self) -> None:
        """Kills the command and every process that it has started."""
        with suppress(NotFoundError):
            await self._api.call("POST", f"{self._path}:kill")

    async def signal(self, number: int) -> None:
        """Sends a signal to the command's process group."""
        await self._api.call("POST", f"{self._path}:signal", {"signal": int(number)})

    async def detach(self) -> None:
        """Stops reading and lets the command run on.

        A later read resumes at the same byte, if the sandbox still has it.
        """
        await self._stream.close()
        self._may_wake = True

    @property
    def _path(self) -> str:
        return f"{self._sandbox_path}/processes/{segment(self.id)}"

    async def _begin(self, create: httpx.Request | None = None) -> Self:
        """Reads until the process has started. `create` makes and starts it in one request."""
        self._create = create
        try:
            while self._transcript.offset is None and self._transcript.exit is None:
                await self._read()
        except BaseException:
            await self.detach()
            raise
        return self

    def _request(self) -> httpx.Request:
        offset = self._transcript.offset
        if offset is None and self._create:
            return self._create
        query = {"offset": self._first_offset if offset is None else offset, "wake": self._may_wake}
        return self._api.request("GET", f"{self._path}/events", query=query)

    async def _read(self) -> None:
        for frame in await self._stream.read():
            self._transcript.note(frame)
            self._may_wake &= frame["type"] != "process_started"
        self.id = self._transcript.process_id or self.id
        if self._transcript.exit is not None:
            await self._stream.finish()

    async def _send_input(self, data: bytes, query: Mapping[str, Any]) -> None:
        headers = self._api.new_key()
        while True:
            try:
                await self._api.call(
                    "POST",
                    f"{self._path}/input",
                    query=query,
                    headers=headers,
                    source=io.BytesIO(data),
                    timeout=_INPUT_TIMEOUT_SECONDS,
                )
            except ConflictError as error:
                if error.details.get("state") not in _ASLEEP:
                    raise
                await sleep(0.5)
            else:
                return
