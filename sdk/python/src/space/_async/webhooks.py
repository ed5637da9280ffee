from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

from .._wire import parse, present, segment, strings
from ..errors import NotFoundError
from ..models import Delivery, Webhook
from .api import AsyncApi


class AsyncWebhooks:
    """Addresses to which the server posts events. Methods accept a Webhook or its id."""

    def __init__(self, api: AsyncApi) -> None:
        self._api = api

    async def create(
        self,
        url: str,
        *,
        name: str | None = None,
        types: Sequence[str] = (),
        secret: str | None = None,
    ) -> Webhook:
        """Adds a webhook for these types of event, or for all. Only this result has its secret."""
        body = present(url=url, name=name, types=strings(types), secret=secret)
        return parse(Webhook, await self._api.call("POST", "/webhooks", body))

    async def get(self, webhook: Webhook | str) -> Webhook:
        return parse(Webhook, await self._api.call("GET", _path(webhook)))

    async def update(
        self,
        webhook: Webhook | str,
        *,
        url: str | None = None,
        name: str | None = None,
        types: Sequence[str] | None = None,
        enabled: bool | None = None,
        secret: str | None = None,
    ) -> Webhook:
        listed = None if types is None else strings(types)
        body = present(url=url, name=name, types=listed, enabled=enabled, secret=secret)
        return parse(Webhook, await self._api.call("PATCH", _path(webhook), body))

    async def delete(self, webhook: Webhook | str) -> None:
        with suppress(NotFoundError):
            await self._api.call("DELETE", _path(webhook))

    async def deliveries(
        self,
        webhook: Webhook | str,
        *,
        state: Literal["pending", "succeeded", "failed"] | None = None,
        limit: int | None = None,
    ) -> list[Delivery]:
        """Lists deliveries, newest first."""
        found = await self._api.collect(f"{_path(webhook)}/deliveries", present(state=state), limit)
        return [parse(Delivery, item) for item in found]

    async def retry(self, webhook: Webhook | str, delivery: Delivery) -> None:
        """Sends a delivery again now, whatever its state."""
        await self._api.call("POST", f"{_path(webhook)}/deliveries/{segment(delivery.id)}:retry")

    async def list(self) -> list[Webhook]:
        return [parse(Webhook, item) for item in await self._api.collect("/webhooks")]


def _path(webhook: Webhook | str) -> str:
    return f"/webhooks/{segment(webhook if isinstance(webhook, str) else webhook.id)}"
