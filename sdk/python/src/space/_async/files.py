import base64
import io
import os
import tempfile
import uuid
from asyncio import to_thread
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from .._archives import pack_folder
from .._wire import as_bytes, parse, present
from ..errors import NotFoundError, UnreachableError
from ..models import FileInfo
from .api import AsyncApi

LocalPath = str | os.PathLike[str]


class _FullError(Exception):
    pass


class _Buffer(io.BytesIO):
    def __init__(self, max_bytes: int | None) -> None:
        super().__init__()
        self._max_bytes = max_bytes

    def write(self, data: Any, /) -> int:
        count = super().write(data)
        if self._max_bytes is not None and self.tell() > self._max_bytes:
            raise _FullError
        return count


class AsyncFiles:
    """A sandbox's files. A relative path starts at the working folder."""

    def __init__(self, api: AsyncApi, sandbox_path: str, user: str | None = None) -> None:
        self._api = api
        self._sandbox_path = sandbox_path
        self._user = user

    def as_user(self, user: str) -> "AsyncFiles":
        """Returns a view of the same files that acts with another user's permissions."""
        return AsyncFiles(self._api, self._sandbox_path, user)

    async def read_bytes(self, path: str, *, max_bytes: int | None = None) -> bytes:
        """Returns a file, or with `max_bytes` only its start."""
        sink = _Buffer(max_bytes)
        with suppress(_FullError):
            await self._transfer("GET", "content", sink=sink, path=path)
        return sink.getvalue()[:max_bytes]

    async def read_text(self, path: str, encoding: str = "utf-8") -> str:
        return (await self.read_bytes(path)).decode(encoding)

    async def write(self, path: str, data: str | bytes, *, mode: int | None = None) -> None:
        """Replaces the file atomically, and creates any missing parent folders."""
        await self._put_file(path, io.BytesIO(as_bytes(data)), mode)

    async def append(self, path: str, data: str | bytes) -> None:
        """Appends to a file, up to 16 MiB in one call."""
        encoded = base64.b64encode(as_bytes(data)).decode()
        await self._verb("write", path=path, data_base64=encoded, append=True)

    async def upload(self, local: LocalPath, path: str) -> None:
        """Copies a file of any size to `path`, or merges a folder's contents into it."""
        local = Path(local).resolve()
        if not local.is_dir():
            with local.open("rb") as source:
                await self._put_file(path, source, local.stat().st_mode & 0o777)
            return
        with tempfile.TemporaryFile() as archive:
            await to_thread(pack_folder, local, archive)
            await self._transfer("PUT", "archive", archive, path=path)

    async def download(self, path: str, local: LocalPath) -> None:
        """Downloads a file of any size. `local` is replaced only once all of it has arrived."""
        await self._save("content", path, Path(local))

    async def download_archive(self, path: str, local: LocalPath) -> None:
        """Saves a folder as a tar file.

        The sandbox creates the archive, so treat it as untrusted.
        """
        try:
            await self._save("archive", path, Path(local))
        except UnreachableError:
            # An archive that has broken off cannot say why. A dry run raises the cause.
            await self._transfer("GET", "archive", path=path, dry_run=True)
            raise

    async def stat(self, path: str) -> FileInfo:
        """Describes a file. If `path` is a symbolic link, describes the link itself."""
        return parse(FileInfo, (await self._verb("stat", path=path))["entry"])

    async def exists(self, path: str) -> bool:
        try:
            await self.stat(path)
        except NotFoundError as error:
            if error.details.get("resource") != "path":  # The sandbox is missing, not the path.
                raise
            return False
        return True

    async def mkdir(self, path: str) -> None:
        """Creates a folder and its parents. It is not an error if the folder exists."""
        await self._verb("mkdir", path=path)

    async def remove(self, path: str, *, recursive: bool = False) -> None:
        """Removes a file or folder. It is not an error if the path does not exist."""
        await self._verb("remove", path=path, recursive=recursive)

    async def rename(self, old_path: str, new_path: str) -> None:
        await self._verb("rename", old_path=old_path, new_path=new_path)

    async def list(self, path: str = ".", *, depth: int = 1) -> list[FileInfo]:
        """Lists a folder's entries down to `depth` levels, sorted by path."""
        entries = (await self._verb("list", path=path, depth=depth))["entries"]
        return sorted((parse(FileInfo, entry) for entry in entries), key=lambda entry: entry.path)

    async def _verb(self, verb: str, **fields: Any) -> Any:
        body = present(user=self._user, **fields)
        return await self._api.call("POST", f"{self._sandbox_path}/files:{verb}", body)

    async def _transfer(
        self,
        method: str,
        form: str,
        source: IO[bytes] | None = None,
        sink: IO[bytes] | None = None,
        **fields: Any,
    ) -> None:
        path, query = f"{self._sandbox_path}/files/{form}", present(user=self._user, **fields)
        await self._api.call(method, path, query=query, source=source, sink=sink)

    async def _put_file(self, path: str, source: IO[bytes], mode: int | None) -> None:
        octal = None if mode is None else f"{mode:03o}"
        await self._transfer("PUT", "content", source, path=path, parents=True, mode=octal)

    async def _save(self, form: str, path: str, local: Path) -> None:
        draft = local.parent / f".{uuid.uuid4()}.part"
        try:
            with draft.open("wb") as sink:
                await self._transfer("GET", form, sink=sink, path=path)
            draft.replace(local)
        finally:
            draft.unlink(missing_ok=True)
