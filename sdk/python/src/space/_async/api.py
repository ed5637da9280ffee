"""The HTTP layer: idempotency keys, retries, pagination and waiting for operations."""

import uuid
from asyncio import sleep
from collections.abc import AsyncIterator, Mapping
from typing import IO, Any

import httpx

from .._backoff import Backoff
from .._failures import from_operation, from_response, reaching
from .._settings import LONGEST_WAIT_SECONDS, Settings
from ..errors import SpaceError

_PIECE_BYTES = 1 << 20
_WAIT = {"Prefer": f"wait={LONGEST_WAIT_SECONDS}"}


class AsyncApi:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._data_plane_url = settings.data_plane_url
        self._http = httpx.AsyncClient(**settings.http_options())

    async def close(self) -> None:
        """Closes the connections. A later request opens new ones."""
        old, self._http = self._http, httpx.AsyncClient(**self.settings.http_options())
        await old.aclose()

    @staticmethod
    def new_key(key: str | None = None) -> dict[str, str]:
        return {"Idempotency-Key": key or str(uuid.uuid4())}

    def request(
        self,
        method: str,
        path: str,
        body: Mapping[str, Any] | None = None,
        *,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        content: bytes | AsyncIterator[bytes] | None = None,
    ) -> httpx.Request:
        """Builds a management request."""
        url = f"{self.settings.api_url}/v1{path}"
        headers = {"Authorization": f"Bearer {self.settings.token}", **(headers or {})}
        return httpx.Request(method, url, params=query, headers=headers, json=body, content=content)

    async def data_plane_url(self) -> str:
        """Returns the address for ports. If it was not given, the server is asked."""
        if not self._data_plane_url:
            request = httpx.Request("GET", f"{self.settings.api_url}/auth/v1/config")
            self._data_plane_url = (await _receive(await self.open(request), None))[
                "data_plane_url"
            ]
        return self._data_plane_url

    async def send(self, request: httpx.Request, *, stream: bool = False) -> httpx.Response:
        """Sends a request once, and returns the response whatever its status."""
        with reaching(request.url):
            return await self._http.send(request, stream=stream)

    async def open(self, request: httpx.Request) -> httpx.Response:
        """Sends a request once, and raises on an error status.

        The caller must close the response.
        """
        response = await self.send(request, stream=True)
        if response.is_success:
            return response
        with reaching(request.url):
            await response.aread()
        raise from_response(response)

    async def call(
        self,
        method: str,
        path: str,
        body: Mapping[str, Any] | None = None,
        *,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        source: IO[bytes] | None = None,
        sink: IO[bytes] | None = None,
        timeout: float | None = None,
    ) -> Any:
        """Makes a management request. Retries reuse one idempotency key, so it takes effect once.

        The request's body may be read from `source`, and the response's body written to `sink`.
        """
        headers = {**self.new_key(), **(headers or {})}
        backoff = Backoff(self.settings.retry_for)
        while True:
            content = None if source is None else _content(source)
            request = self.request(
                method, path, body, query=query, headers=headers, content=content
            )
            if timeout is not None:
                request.extensions["timeout"] = httpx.Timeout(timeout, connect=10).as_dict()
            try:
                return await _receive(await self.open(request), sink)
            except SpaceError as error:
                pause = backoff.after(error)
            await sleep(pause)

    async def collect(
        self, path: str, query: Mapping[str, Any] | None = None, limit: int | None = None
    ) -> list[Any]:
        """Fetches the pages of a list, and returns all its items, or the first `limit`."""
        page = await self.call("GET", path, query=query)
        items: list[Any] = page["data"]
        while (cursor := page["next_cursor"]) and (limit is None or len(items) < limit):
            page = await self.call("GET", path, query={**(query or {}), "cursor": cursor})
            items += page["data"]
        return items[:limit]

    async def operate(self, method: str, path: str, body: Mapping[str, Any] | None = None) -> Any:
        """Starts an operation, and returns its result."""
        return await self.finish(await self.call(method, path, body, headers=_WAIT))

    async def finish(self, accepted: Mapping[str, Any]) -> Any:
        """Waits for an accepted operation to end, and returns its result."""
        operation = accepted.get("operation")
        while operation is None or operation["completed_at"] is None:
            path = f"/operations/{accepted['operation_id']}"
            operation = await self.call("GET", path, headers=_WAIT)
        if operation["state"] != "succeeded":
            raise from_operation(operation)
        return operation["result"]


def _content(source: IO[bytes]) -> bytes | AsyncIterator[bytes]:
    """Returns a small file whole. The server writes it faster if it is told the length."""
    source.seek(0)
    first = source.read(_PIECE_BYTES)
    second = source.read(_PIECE_BYTES)
    return _pieces(first + second, source) if second else first


async def _pieces(start: bytes, source: IO[bytes]) -> AsyncIterator[bytes]:
    yield start
    while piece := source.read(_PIECE_BYTES):
        yield piece


async def _receive(response: httpx.Response, sink: IO[bytes] | None) -> Any:
    try:
        with reaching(response.url):
            if sink is None:
                return _json_of(response) if await response.aread() else None
            sink.seek(0)
            sink.truncate()
            async for piece in response.aiter_bytes():
                sink.write(piece)
    finally:
        await response.aclose()


def _json_of(response: httpx.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        raise from_response(response) from None
