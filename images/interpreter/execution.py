"""One cell, and its output on the way from the kernel to the client."""

import asyncio
import json
from collections.abc import AsyncIterator

from . import limits
from .events import error_event, to_event
from .wire import Json, Message


def to_line(event: Json) -> bytes:
    # Escape non-ASCII characters, because the Python SDK also splits lines at U+2028 and similar.
    return json.dumps(event, ensure_ascii=True, separators=(",", ":")).encode() + b"\n"


class Execution:
    def __init__(self, code: str, variables: dict[str, str]) -> None:
        self.code = code
        self.variables = variables
        # Completed when the cell should be interrupted because nobody wants its result any more.
        self.abandoned: asyncio.Future[None] = asyncio.Future()
        self._unread = bytearray()
        self._changed = asyncio.Event()
        self._failed = False
        self._finished = False

    def abandon(self) -> None:
        if not self.abandoned.done():
            self.abandoned.set_result(None)

    def hear(self, message: Message) -> None:
        if event := to_event(message):
            self.emit(event)

    def emit(self, event: Json) -> None:
        if self.abandoned.done():
            return
        if len(self._unread) > limits.UNREAD_BYTES:
            # Backpressure is not possible here: a kernel would drop output instead of waiting.
            reason = f"The client fell {limits.UNREAD_BYTES >> 20} MiB behind the cell's output."
            event = error_event("OutputLimitExceeded", reason)
            self.abandon()
        if event["type"] == "error":
            if self._failed:
                return
            self._failed = True
        self._unread += to_line(event)
        self._changed.set()

    def finish(self) -> None:
        self._unread += to_line({"type": "end_of_execution"})
        self._finished = True
        self._changed.set()

    async def output(self) -> AsyncIterator[bytes]:
        """Yields the output in whole lines, until the execution ends."""
        while self._unread or not self._finished:
            try:
                async with asyncio.timeout(limits.KEEPALIVE_SECS):
                    await self._changed.wait()
            except TimeoutError:
                yield to_line({"type": "keepalive"})
                continue
            self._changed.clear()
            lines = bytes(self._unread)
            self._unread.clear()
            yield lines
