"""A stream of server-sent events that resumes by itself."""

import time
from asyncio import sleep
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any

import httpx

from .._backoff import Backoff
from .._failures import from_last_frame, reaching
from .._sse import EventParser
from ..errors import SpaceError, UnreachableError
from .api import AsyncApi

# A connection that lasts this long resets the retry backoff, even if it carried nothing new.
_STEADY_SECONDS = 5


class AsyncStream:
    """`request` is called for each connection, so a later one may ask in another way."""

    def __init__(self, api: AsyncApi, request: Callable[[], httpx.Request]) -> None:
        self._api = api
        self._request = request
        self._backoff = Backoff(api.settings.retry_for)
        self._last_event_id: str | None = None
        self._connection: tuple[httpx.Response, AsyncIterator[bytes]] | None = None
        self._connected_at = 0.0
        self._parser = EventParser()
        self._farewell: SpaceError | None = None

    async def read(self) -> list[Any]:
        """Returns the next events' data. After a broken connection, it waits and returns none."""
        try:
            response, pieces = self._connection or await self._connect()
            with reaching(response.url):
                piece = await anext(pieces, None)
            if piece is None:
                raise self._farewell or UnreachableError("the stream ended early", retryable=True)
        except SpaceError as error:
            await self._recover(error)
            return []
        frames = []
        for event_id, frame in self._parser.feed(piece):
            if event_id not in (None, self._last_event_id):
                self._last_event_id = event_id
                self._backoff.reset()
            self._farewell = from_last_frame(frame) or self._farewell
            frames.append(frame)
        return frames

    async def finish(self) -> None:
        """Reads to the end, so that the connection can be used again."""
        if self._connection:
            with suppress(httpx.RequestError):
                async for _ in self._connection[1]:
                    pass
        await self.close()

    async def close(self) -> None:
        """Closes the connection. A later read opens another, and goes on from the same event."""
        if self._connection:
            response, self._connection = self._connection[0], None
            await response.aclose()

    async def _connect(self) -> tuple[httpx.Response, AsyncIterator[bytes]]:
        request = self._request()
        # With "Prefer: patient" a slow reader holds the writer up instead of being cut off.
        request.headers.update({"Accept": "text/event-stream", "Prefer": "patient"})
        if self._last_event_id:
            request.headers["Last-Event-ID"] = self._last_event_id
        response = await self._api.open(request)
        self._parser, self._farewell, self._connected_at = EventParser(), None, time.monotonic()
        self._connection = response, response.aiter_bytes()
        return self._connection

    async def _recover(self, error: SpaceError) -> None:
        had_connected = self._connection is not None
        await self.close()
        # The next connection waits for the sandbox that has just gone to sleep.
        if had_connected and "state" in error.details:
            return
        if had_connected and time.monotonic() - self._connected_at > _STEADY_SECONDS:
            self._backoff.reset()
        try:
            pause = self._backoff.after(error)
        except SpaceError:
            self._backoff.reset()  # The caller may read again later.
            raise
        await sleep(pause)
