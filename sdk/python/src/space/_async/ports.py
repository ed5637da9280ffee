import time
from collections.abc import Mapping
from typing import Any

import httpx

from .._failures import from_response
from .._wire import Duration, duration, parse, present
from ..models import Port
from .api import AsyncApi

_TOKEN_SECONDS = 240  # How long a token is reused: a minute less than its lifetime.


class AsyncPorts:
    """Access to the services that listen on ports inside a sandbox."""

    def __init__(self, api: AsyncApi, sandbox_path: str) -> None:
        self._api = api
        self._sandbox_path = sandbox_path
        self._sessions: dict[int, tuple[float, Any]] = {}

    async def request(
        self,
        port: int,
        method: str = "GET",
        path: str = "/",
        *,
        headers: Mapping[str, str] | None = None,
        content: str | bytes | None = None,
        json: Any = None,
    ) -> httpx.Response:
        """Sends one HTTP request to a port, with no retry. The status is 502 if nothing listens."""
        session = await self._session(port)
        url = f"{await self._proxy(session)}/{path.removeprefix('/')}"
        request = httpx.Request(method, url, headers=headers, content=content, json=json)
        request.headers["X-Space-Token"] = session["attach"]["token"]
        return await self._api.send(request)

    async def preview(self, port: int, *, expires_in: Duration | None = None) -> str:
        """Returns a browser link that admits anyone who has it. By default it lasts an hour."""
        body = present(expires_in=duration(expires_in))
        return str((await self._act(port, "preview", body))["url"])

    async def cdp_url(self, port: int = 9222, *, expires_in: Duration = "1h") -> str:
        """Returns the address of a browser's debugging port, for Playwright's `connect_over_cdp`.

        It admits anyone who has it. A connection that is open stays so after the address expires.
        """
        body = {"port": port, "protocol": "cdp", "expires_in": duration(expires_in)}
        session = await self._api.call("POST", f"{self._sandbox_path}/protocol-sessions", body)
        request = httpx.Request(
            "GET",
            f"{await self._proxy(session)}/json/version",
            params={"space_preview": session["attach"]["token"]},
        )
        response = await self._api.send(request)
        if response.is_error:
            raise from_response(response)
        return str(response.json()["webSocketDebuggerUrl"])

    async def publish(self, port: int) -> str:
        """Opens the port to anyone who can reach the server, and returns its URL."""
        return str((await self._act(port, "open", {"visibility": "public"}))["exposure"]["url"])

    async def close(self, port: int) -> None:
        """Closes the port, and cuts its open connections at once."""
        self._sessions.pop(port, None)
        await self._act(port, "close", {})

    async def list(self) -> list[Port]:
        """Lists the open ports."""
        found = (await self._api.call("GET", f"{self._sandbox_path}/ports"))["exposures"]
        return [parse(Port, item) for item in found if item["desired_state"] == "open"]

    async def _proxy(self, session: Any) -> str:
        return f"{await self._api.data_plane_url()}/v1/sessions/{session['id']}/proxy"

    async def _act(self, port: int, action: str, body: Mapping[str, Any]) -> Any:
        return await self._api.call("POST", f"{self._sandbox_path}/ports/{port:d}/{action}", body)

    async def _session(self, port: int) -> Any:
        deadline, session = self._sessions.get(port, (0.0, None))
        if time.time() >= deadline:
            body = {"port": port, "protocol": "http"}
            session = await self._api.call("POST", f"{self._sandbox_path}/port-sessions", body)
            self._sessions[port] = time.time() + _TOKEN_SECONDS, session
        return session
