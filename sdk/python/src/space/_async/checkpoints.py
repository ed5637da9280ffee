import io
from contextlib import suppress

from .._wire import Duration, duration, parse, present, segment
from ..errors import NotFoundError, SpaceError
from ..models import Change, Checkpoint
from .api import AsyncApi


class AsyncCheckpoints:
    """A sandbox's checkpoints, which are saved states that include its memory.

    Methods accept a Checkpoint, its name or its id.
    """

    def __init__(self, api: AsyncApi, sandbox_path: str) -> None:
        self._api = api
        self._sandbox_path = sandbox_path

    async def create(
        self, name: str | None = None, *, retention: Duration | None = None
    ) -> Checkpoint:
        body = present(name=name, retention=duration(retention))
        result = await self._api.operate("POST", f"{self._sandbox_path}:checkpoint", body)
        path = self._path_of(result["controller_response"]["snapshot_id"])
        return parse(Checkpoint, await self._api.call("GET", path))

    async def rollback(self, checkpoint: Checkpoint | str, *, wake: bool = True) -> None:
        """Returns the sandbox to a checkpoint, discarding everything that has happened since.

        With `wake=False` the sandbox is left suspended.
        """
        name = checkpoint if isinstance(checkpoint, str) else checkpoint.id
        body = {"snapshot_name": name, "auto_restart": wake}
        await self._api.operate("POST", f"{self._sandbox_path}:rollback", body)

    async def changes(self, checkpoint: Checkpoint | str, path: str = "/") -> list[Change]:
        """Lists the files under `path` that have changed since the checkpoint.

        This does not wake a suspended sandbox.
        """
        route = f"{self._path_of(await self._id_of(checkpoint))}/changes"
        answer = await self._api.call("GET", route, query={"path": path})
        # Raise on a truncated list, which the caller could mistake for a complete one.
        if answer["total"] > len(answer["files"]):
            raise SpaceError(f"{answer['total']} files have changed: ask for one folder at a time")
        return [parse(Change, file) for file in answer["files"]]

    async def patch(self, checkpoint: Checkpoint | str, path: str) -> bytes:
        """Returns what has changed in a folder since the checkpoint, for `git apply`.

        `path` is absolute. This does not wake a suspended sandbox.
        """
        route, sink = f"{self._path_of(await self._id_of(checkpoint))}/patch", io.BytesIO()
        await self._api.call("GET", route, query={"path": path}, sink=sink, timeout=900)
        return sink.getvalue()

    async def delete(self, checkpoint: Checkpoint | str) -> None:
        path = self._path_of(await self._id_of(checkpoint))
        with suppress(NotFoundError):  # An earlier attempt may already have deleted it.
            await self._api.call("DELETE", path)

    async def list(self) -> list[Checkpoint]:
        """Lists the checkpoints, newest first."""
        found = await self._api.collect(f"{self._sandbox_path}/snapshots")
        return [parse(Checkpoint, item) for item in found if item["retention_tier"] != "suspend"]

    async def _id_of(self, checkpoint: Checkpoint | str) -> str:
        if isinstance(checkpoint, Checkpoint):
            return checkpoint.id
        for found in await self.list():
            if checkpoint in (found.name, found.id):
                return found.id
        raise NotFoundError(f"the sandbox has no checkpoint {checkpoint!r}", code="not_found")

    def _path_of(self, checkpoint_id: str) -> str:
        return f"{self._sandbox_path}/snapshots/{segment(checkpoint_id)}"
