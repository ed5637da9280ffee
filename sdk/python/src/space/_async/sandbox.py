import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, Self, TypedDict, Unpack

from .._wire import Duration, duration, parse, present, segment
from ..errors import NotFoundError, SpaceError, UnreachableError
from ..models import Checkpoint, Result, SandboxInfo
from ..policy import AnyPolicy, document_of
from .api import AsyncApi
from .checkpoints import AsyncCheckpoints
from .client import AsyncClient
from .files import AsyncFiles
from .network import AsyncNetwork
from .ports import AsyncPorts
from .process import AsyncProcess

Command = str | Sequence[str]


class CommandOptions(TypedDict, total=False):
    env: Mapping[str, str] | None
    cwd: str | None
    user: str | None
    timeout: Duration | None


class AsyncSandbox:
    """A sandbox, from `create`, `connect` or `fork`.

    Leaving its `with` block deletes it, unless it came from `connect`.
    """

    def __init__(self, sandbox_id: str, api: AsyncApi, *, owns_api: bool, is_ours: bool) -> None:
        self.id = sandbox_id
        self._api = api
        self._owns_api = owns_api
        self._is_ours = is_ours
        self._path = f"/sandboxes/{segment(sandbox_id)}"
        self.files = AsyncFiles(api, self._path)
        self.checkpoints = AsyncCheckpoints(api, self._path)
        self.network = AsyncNetwork(api, self._path)
        self.ports = AsyncPorts(api, self._path)

    @classmethod
    async def create(
        cls,
        template: str | None = None,
        *,
        checkpoint: Checkpoint | str | None = None,
        name: str | None = None,
        env: Mapping[str, str] | None = None,
        metadata: Mapping[str, str | int | bool] | None = None,
        vcpu: int | None = None,
        memory_mib: int | None = None,
        disk_mib: int | None = None,
        containers: bool | None = None,
        network: AnyPolicy | None = None,
        idle_timeout: Duration | None = None,
        idle_action: Literal["suspend", "delete"] | None = None,
        max_lifetime: Duration | None = None,
        extra: Mapping[str, Any] | None = None,
        client: AsyncClient | None = None,
    ) -> Self:
        """Makes a sandbox from a template or a checkpoint, and waits until it runs.

        The default template is SPACE_TEMPLATE, or else `seed`. `extra` holds any other fields of
        the API's create.
        """
        if template is None and checkpoint is None:
            template = os.environ.get("SPACE_TEMPLATE") or "seed"
        body = present(
            template=template,
            snapshot_id=checkpoint.id if isinstance(checkpoint, Checkpoint) else checkpoint,
            name=name,
            env=env,
            metadata=metadata,
            resources=present(vcpu=vcpu, memory_mib=memory_mib, disk_mib=disk_mib) or None,
            containers=containers,
            network_policy=None if network is None else document_of(network),
            idle_timeout=duration(idle_timeout),
            idle_action=idle_action,
            max_lifetime=duration(max_lifetime),
        )
        api, box = (client or AsyncClient())._api, None
        try:
            # Wait in a separate request, so that on an interrupt we already have the id to delete.
            accepted = await api.call("POST", "/sandboxes", body | dict(extra or {}))
            box = cls(accepted["sandbox_id"], api, owns_api=client is None, is_ours=True)
            await api.finish(accepted)
        except BaseException as error:
            if box and not isinstance(error, UnreachableError):
                with suppress(SpaceError):
                    await box.delete()
            if client is None:
                await api.close()
            raise
        return box

    @classmethod
    async def connect(cls, sandbox_id: str, *, client: AsyncClient | None = None) -> Self:
        """Returns a handle to an existing sandbox, without changing its state."""
        api = (client or AsyncClient())._api
        box = cls(sandbox_id, api, owns_api=client is None, is_ours=False)
        try:
            await box.info()
        except BaseException:
            await box.disconnect()
            raise
        return box

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id}>"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await (self.delete() if self._is_ours else self.disconnect())

    async def run(
        self, command: Command, *, check: bool = False, **options: Unpack[CommandOptions]
    ) -> Result:
        """Runs a command and waits for it to exit.

        A string is run by bash (or sh if there is no bash), and a list is run without a shell. A
        non-zero exit code raises only if `check` is set. An interrupt kills the command.
        """
        async with await self.stream(command, **options) as process:
            return await process.wait(check=check)

    async def stream(self, command: Command, **options: Unpack[CommandOptions]) -> AsyncProcess:
        """Starts a command whose output you will read. The command waits if you fall behind."""
        if unknown := options.keys() - CommandOptions.__annotations__:
            raise TypeError(f"a command has no option {min(unknown)!r}")
        given = command if isinstance(command, str) else list(command)
        body = present(**{**options, "command": given, "timeout": duration(options.get("timeout"))})
        process = AsyncProcess(self._api, self._path, body)
        await process._start()
        return process

    async def start(self, command: Command, **options: Unpack[CommandOptions]) -> AsyncProcess:
        """Starts a command in the background. The sandbox keeps its newest 4 MiB of output."""
        process = await self.stream(command, **options)
        await process.detach()
        return process

    async def info(self) -> SandboxInfo:
        return parse(SandboxInfo, await self._api.call("GET", self._path))

    async def pause(self) -> None:
        """Freezes the sandbox's processes, and keeps it in memory."""
        await self._act("pause")

    async def suspend(self) -> None:
        """Saves the sandbox to disk with every process intact, and frees its memory."""
        await self._act("suspend")

    async def wake(self) -> None:
        """Resumes a paused or suspended sandbox."""
        await self._act("wake")

    async def stop(self) -> None:
        """Ends the sandbox's processes and keeps its files."""
        await self._act("stop")

    async def boot(self) -> None:
        """Boots a stopped or failed sandbox from its files."""
        await self._act("start")

    async def fork(self, count: int = 1) -> list[Self]:
        """Makes `count` running copies, with the same files, memory and processes.

        Either all the copies are made, or none.
        """
        results = (await self._act("fork", count=count))["results"]
        copies = [self._sibling(result["sandbox_id"]) for result in results]
        if problems := [result["error"] for result in results if result["error"]]:
            for copy in copies:
                await copy.delete()
            message = f"{len(problems)} of {count} copies failed: {problems[0]}"
            raise SpaceError(message, code="operation_failed")
        return copies

    async def load_image(self, template: str, *, name: str | None = None) -> str:
        """Loads a template into the sandbox's Docker, with no network. Returns its name there."""
        body = present(template=template, name=name)
        loaded = await self._api.call("POST", f"{self._path}/images:load", body, timeout=3600)
        return str(loaded["name"])

    async def set_idle_timeout(self, timeout: Duration) -> None:
        """Sets a new idle timeout, and restarts the idle timer."""
        await self._api.call("POST", f"{self._path}:set_timeout", {"timeout": duration(timeout)})

    async def delete(self) -> None:
        """Deletes the sandbox and its checkpoints. It is not an error if it is already gone."""
        try:
            with suppress(NotFoundError):
                await self._api.operate("DELETE", self._path)
        finally:
            await self.disconnect()

    async def disconnect(self) -> None:
        """Closes this handle's connections, unless a shared client owns them. The sandbox stays."""
        if self._owns_api:
            await self._api.close()

    async def _act(self, action: str, **fields: Any) -> Any:
        return await self._api.operate("POST", f"{self._path}:{action}", fields)

    def _sibling(self, sandbox_id: str) -> Self:
        api = AsyncApi(self._api.settings) if self._owns_api else self._api
        return type(self)(sandbox_id, api, owns_api=self._owns_api, is_ours=True)
