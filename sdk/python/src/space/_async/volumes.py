from contextlib import suppress

from .._wire import parse, present, segment
from ..errors import NotFoundError
from ..models import Volume
from .api import AsyncApi


class AsyncVolumes:
    """Disks that outlive sandboxes. Methods accept a volume's name or id."""

    def __init__(self, api: AsyncApi) -> None:
        self._api = api

    async def create(self, name: str | None = None, *, size_gib: int) -> Volume:
        made = await self._api.call("POST", "/volumes", present(name=name, size_gib=size_gib))
        return await self.get(made["target_id"])

    async def get(self, volume: str) -> Volume:
        return parse(Volume, await self._api.call("GET", f"/volumes/{segment(volume)}"))

    async def delete(self, volume: str) -> None:
        """Deletes a volume with its files. The server refuses while a sandbox has it."""
        with suppress(NotFoundError):
            await self._api.call("DELETE", f"/volumes/{segment(volume)}")

    async def list(self) -> list[Volume]:
        page = await self._api.call("GET", "/volumes")
        found = page["volumes"]
        while after := page["next_after"]:
            page = await self._api.call("GET", "/volumes", query={"after": after})
            found += page["volumes"]
        return [parse(Volume, item) for item in found]
