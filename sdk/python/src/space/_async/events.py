from collections import deque
from collections.abc import Sequence
from typing import Any, Self

import httpx

from .._wire import parse, present, strings
from ..errors import EventsExpiredError
from ..models import Event
from .api import AsyncApi
from .stream import AsyncStream


class AsyncEventStream:
    """Yields events as they happen, each once and in order, across restarts of the server.

    `position` is the sequence number up to which it has yielded them.
    """

    def __init__(self, api: AsyncApi, query: dict[str, Any]) -> None:
        self.position = 0
        self._api = api
        self._query = query
        self._stream = AsyncStream(api, self._request)
        self._frames: deque[Any] = deque()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        while (frame := await self._next_frame())["type"].startswith("stream."):
            if frame["type"] == "stream.gap":
                raise EventsExpiredError(f"{frame['missed']} events have expired")
        return parse(Event, frame)

    async def close(self) -> None:
        await self._stream.close()

    def _request(self) -> httpx.Request:
        return self._api.request("GET", "/events", query=self._query)

    async def _next_frame(self) -> Any:
        while not self._frames:
            self._frames += await self._stream.read()
        frame = self._frames.popleft()
        self.position = frame.get("sequence", self.position)
        return frame


class AsyncEvents:
    """What has happened to the organisation's sandboxes and builds in the last 7 days."""

    def __init__(self, api: AsyncApi) -> None:
        self._api = api

    async def stream(
        self, *, after: int | None = None, types: Sequence[str] = (), sandbox_id: str | None = None
    ) -> AsyncEventStream:
        """Opens a stream of the events after that sequence number, or else of those to come."""
        stream = AsyncEventStream(self._api, _query(after, types, sandbox_id))
        await stream._next_frame()  # The first frame only says where the stream starts.
        return stream

    async def list(
        self,
        *,
        after: int = 0,
        types: Sequence[str] = (),
        sandbox_id: str | None = None,
        limit: int | None = None,
    ) -> list[Event]:
        """Lists events, oldest first."""
        found = await self._api.collect("/events", _query(after, types, sandbox_id), limit)
        return [parse(Event, item) for item in found]


def _query(after: int | None, types: Sequence[str], sandbox_id: str | None) -> dict[str, Any]:
    return present(after=after, types=",".join(strings(types)) or None, sandbox_id=sandbox_id)
