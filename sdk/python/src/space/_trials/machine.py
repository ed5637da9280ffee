"""Commands and files for a trial that has a whole sandbox.

A failure that the task's own commands can cause is a result, or an OSError. Any other is a
SpaceError, which the frameworks report as an error of the trial, and do not score.
"""

import asyncio
import errno
import logging
import os
import tarfile
import tempfile
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from .. import AsyncSandbox, NotFoundError, Output, Result, SpaceError, UnavailableError
from .._async.files import AsyncFiles

_log = logging.getLogger("space")
_FILE_ERRORS = (
    errno.ENOENT,
    errno.EACCES,
    errno.EPERM,
    errno.EISDIR,
    errno.ENOTDIR,
    errno.ENOSPC,
    errno.EROFS,
    errno.ELOOP,
    errno.ENAMETOOLONG,
)


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    cwd: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    user: str | None = None
    timeout: float | None = None
    input: bytes | None = None
    keep_bytes: int = 256 << 20  # Of the end of each stream.
    on_output: Callable[[Output], Awaitable[None]] | None = None
    outlives_caller: bool = False  # Whether it runs on if its caller is cancelled.


def file_error(message: str, path: str) -> OSError | None:
    """Returns the OSError whose usual words a message ends with, if there is one."""
    for number in _FILE_ERRORS:
        if message.strip().lower().endswith(os.strerror(number).lower()):
            return OSError(number, os.strerror(number), path)
    return None


class Machine:
    def __init__(self, sandbox: AsyncSandbox) -> None:
        self.sandbox = sandbox

    async def run(self, command: Command) -> Result:
        """Runs a command. One that cannot start has a shell's exit code for that, 126 or 127."""
        if command.input is None:
            return await self._run(command)
        async with self.scratch_file() as path:
            try:
                with _as_os_error(path):
                    await self.files(command.user).write(path, command.input, mode=0o600)
            except OSError as error:  # The task has filled the disk, say.
                return Result(126, "exit", b"", f"cannot pass input: {error}\n".encode(), False)
            argv = ["/bin/sh", "-c", 'exec "$@" < "$0"', path, *command.argv]
            return await self._run(replace(command, argv=argv))

    async def write(self, path: str, data: bytes, user: str | None) -> None:
        with _as_os_error(path):
            await self.files(user).write(path, data)

    async def read(self, path: str, user: str | None, max_bytes: int) -> bytes:
        """Returns a file, or its first `max_bytes` and at least one more."""
        with _as_os_error(path):
            return await self.files(user).read_bytes(path, max_bytes=max_bytes + 1)

    async def upload(self, local: Path, path: str) -> None:
        """Copies a file or a folder's contents in, as root."""
        with _as_os_error(path):
            await self.files("root").upload(local, path)

    async def download(self, path: str, local: Path) -> None:
        local.parent.mkdir(parents=True, exist_ok=True)
        with _as_os_error(path):
            await self.files("root").download(path, local)

    async def download_folder(self, path: str, local: Path) -> None:
        local.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as folder:
            archive = Path(folder, "archive.tar")
            with _as_os_error(path):
                await self.files("root").download_archive(path, archive)
            await asyncio.to_thread(_unpack, archive, local)

    def files(self, user: str | None) -> AsyncFiles:
        return self.sandbox.files.as_user(user) if user else self.sandbox.files

    @asynccontextmanager
    async def scratch_file(self) -> AsyncIterator[str]:
        path = f"/tmp/.trial-{uuid.uuid4()}"
        try:
            yield path
        finally:
            with suppress(SpaceError):
                await self.files("root").remove(path, recursive=True)

    async def _run(self, command: Command) -> Result:
        kept = {"stdout": bytearray(), "stderr": bytearray()}
        try:
            process = await self.sandbox.stream(
                command.argv,
                cwd=command.cwd,
                env=command.env,
                user=command.user,
                timeout=command.timeout,
            )
        except SpaceError as error:
            if (exit_code := _exit_code_for(error, command)) is None:
                raise
            return Result(exit_code, "exit", b"", f"{error}\n".encode(), False)
        async with AsyncExitStack() as cleanup:
            if command.outlives_caller:
                cleanup.push_async_callback(process.detach)
            else:
                await cleanup.enter_async_context(process)
            async for output in process:
                kept[output.stream] += output.data
                del kept[output.stream][: -command.keep_bytes]
                if command.on_output:
                    await command.on_output(output)
            result = await process.wait()
        if result.cause == "sandbox_stopped":
            why = (await self.sandbox.info()).failure_message or "it was stopped"
            raise UnavailableError(f"the sandbox {self.sandbox.id} ended during a command: {why}")
        return replace(
            result, stdout_bytes=bytes(kept["stdout"]), stderr_bytes=bytes(kept["stderr"])
        )


def _exit_code_for(error: SpaceError, command: Command) -> int | None:
    if error.details.get("reason") == "program_not_found":
        return 127
    is_unknown_user = error.code == "invalid_request" and (command.user or "\0") in str(error)
    is_refused = error.details.get("reason") == "program_not_executable" or is_unknown_user
    return 126 if is_refused or file_error(str(error), "") else None


@contextmanager
def _as_os_error(path: str) -> Iterator[None]:
    try:
        yield
    except SpaceError as error:
        is_missing = isinstance(error, NotFoundError) and error.details.get("resource") == "path"
        if own := file_error(os.strerror(errno.ENOENT) if is_missing else str(error), path):
            raise own from error
        raise


def _unpack(archive: Path, local: Path) -> None:
    def safe(member: tarfile.TarInfo, folder: str) -> tarfile.TarInfo | None:
        try:
            return tarfile.data_filter(member, folder)
        except tarfile.FilterError as error:
            _log.warning("left out of a download: %s", error)
            return None

    with tarfile.open(archive) as tar:
        tar.extractall(local, filter=safe)
