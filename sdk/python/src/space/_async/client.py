from collections.abc import Mapping
from typing import Self

from .._settings import Settings
from .._wire import parse, present
from ..models import SandboxInfo
from .api import AsyncApi
from .credentials import AsyncCredentials
from .events import AsyncEvents
from .templates import AsyncTemplates
from .volumes import AsyncVolumes
from .webhooks import AsyncWebhooks


class AsyncClient:
    """A client for one server, whose connections any number of sandboxes may share.

    Omitted arguments come from the environment variables that `space env` prints. A request or
    stream that fails with a transient error is retried for `retry_for` seconds.
    """

    def __init__(
        self,
        *,
        api_url: str | None = None,
        data_plane_url: str | None = None,
        token: str | None = None,
        retry_for: float = 30,
    ) -> None:
        self._api = AsyncApi(Settings.resolve(api_url, data_plane_url, token, retry_for))
        self.credentials = AsyncCredentials(self._api)
        self.templates = AsyncTemplates(self._api)
        self.volumes = AsyncVolumes(self._api)
        self.events = AsyncEvents(self._api)
        self.webhooks = AsyncWebhooks(self._api)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._api.close()

    async def sandboxes(
        self,
        *,
        name: str | None = None,
        state: str | None = None,
        metadata: Mapping[str, str | int | bool] | None = None,
    ) -> list[SandboxInfo]:
        """Lists the sandboxes that match the filters, newest first."""
        query = {f"metadata.{key}": value for key, value in (metadata or {}).items()}
        found = await self._api.collect("/sandboxes", query | present(name=name, state=state))
        return [parse(SandboxInfo, item) for item in found]
