import asyncio
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Literal, Self, TypedDict, Unpack

from .._background import AsyncBackground
from .._wire import Duration, duration, parse, present, segment
from ..errors import ConflictError, NotFoundError, SpaceError, UnreachableError
from ..models import Checkpoint, CommandRecord, Mount, Result, SandboxInfo
from ..policy import AnyPolicy, document_of
from .api import AsyncApi
from .checkpoints import AsyncCheckpoints
from .client import AsyncClient
from .files import AsyncFiles
from .network import AsyncNetwork
from .ports import AsyncPorts
from .process import AsyncProcess
from .volumes import AsyncVolumes

Command = str | Sequence[str]


class CommandOptions(TypedDict, total=False):
    env: Mapping[str, str] | None
    cwd: str | None
    user: str | None
    timeout: Duration | None
    idempotency_key: str | None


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
        volumes: Mapping[str, Mount | str] | None = None,
        network: AnyPolicy | None = None,
        idle_timeout: Duration | None = None,
        idle_action: Literal["suspend", "delete"] | None = None,
        max_lifetime: Duration | None = None,
        time_to_live: Duration | None = None,
        extra: Mapping[str, Any] | None = None,
        client: AsyncClient | None = None,
    ) -> Self:
        """Makes a sandbox from a template or a checkpoint, and waits until it runs.

        The default template is SPACE_TEMPLATE, or else `seed`. `volumes` maps a path to a volume's
        name or id. `extra` holds any other fields of the API's create.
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
            time_to_live=duration(time_to_live),
        )
        api, box = (client or AsyncClient())._api, None
        try:
            if volumes:
                body["volume_mounts"] = [await _mount_of(api, *each) for each in volumes.items()]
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
        """Returns a handle to a sandbox, given its id or its name, without changing its state."""
        api = (client or AsyncClient())._api
        try:
            is_id = sandbox_id.startswith("sbx_")
            found = sandbox_id if is_id else await _id_of_name(api, sandbox_id)
            box = cls(found, api, owns_api=client is None, is_ours=False)
            await box.info()
        except BaseException:
            if client is None:
                await api.close()
            raise
        return box

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id}>"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await (self.delete() if self._is_ours else self.disconnect())

    async def run(
        self,
        command: Command,
        *,
        check: bool = False,
        input: str | bytes | None = None,
        **options: Unpack[CommandOptions],
    ) -> Result:
        """Runs a command and waits for it to exit, even through a suspend and its wake.

        A string is run by bash (or sh if there is no bash), and a list is run without a shell. A
        non-zero exit code raises only if `check` is set. An interrupt kills the command.
        """
        if input is not None and options.get("idempotency_key"):
            raise TypeError("a repeat would send the input again: give input or idempotency_key")
        async with await self.stream(command, stdin=input is not None, **options) as process:
            if input is None:
                return await process.wait(check=check)
            # The command may print more than fits anywhere before it has read all its input.
            failures: list[SpaceError] = []
            feeding = AsyncBackground(partial(_feed, process, input, failures))
            try:
                return await process.wait(check=check)
            finally:
                feeding.end()
                if failures:
                    raise failures[0]

    async def stream(
        self, command: Command, *, stdin: bool = False, **options: Unpack[CommandOptions]
    ) -> AsyncProcess:
        """Starts a command whose output you will read. The command waits if you fall behind.

        With `stdin`, its input stays open for `write`.
        """
        body, key = _body_of(command, options), self._api.new_key(options.get("idempotency_key"))
        path = f"{self._path}/commands"
        if stdin:
            body["stdin"] = True
        try:
            if not stdin:
                create = self._api.request("POST", path, body, headers=key)
                return await AsyncProcess(self._api, self._path)._begin(create)
            made = await self._api.call("POST", path, body, headers=key)
            return await AsyncProcess(self._api, self._path, made["process_id"])._begin()
        except (KeyboardInterrupt, asyncio.CancelledError):
            # The caller never learns the id. Repeating the request tells it, and starts nothing.
            if not options.get("idempotency_key"):
                with suppress(SpaceError):
                    made = await self._api.call("POST", path, body, headers=key)
                    await AsyncProcess(self._api, self._path, made["process_id"]).kill()
            raise

    async def start(
        self, command: Command, *, stdin: bool = False, **options: Unpack[CommandOptions]
    ) -> AsyncProcess:
        """Starts a command in the background. The sandbox keeps its newest 4 MiB of output."""
        process = await self.stream(command, stdin=stdin, **options)
        await process.detach()
        return process

    async def terminal(
        self,
        command: Command = 'exec "$SHELL" -l',
        *,
        cols: int = 80,
        rows: int = 24,
        **options: Unpack[CommandOptions],
    ) -> AsyncProcess:
        """Opens a terminal, by default with the user's shell. All its output is `stdout`."""
        body = _body_of(command, options) | {"size": {"cols": cols, "rows": rows}}
        key = self._api.new_key(options.get("idempotency_key"))
        made = await self._api.call("POST", f"{self._path}/terminal-sessions", body, headers=key)
        return await AsyncProcess(self._api, self._path, made["id"])._begin()

    async def attach(self, process_id: str, *, offset: int = 0) -> AsyncProcess:
        """Goes back to a command or a terminal, whoever has started it.

        Its output begins at `offset`, which is an earlier `Output.end_offset`. A negative one
        counts from the end.
        """
        return await AsyncProcess(self._api, self._path, process_id, offset, is_ours=False)._begin()

    async def history(self, *, limit: int | None = None) -> list[CommandRecord]:
        """Lists the commands and terminals, oldest first. With `limit`, only the newest of them.

        This does not wake the sandbox.
        """
        found = await self._api.collect(f"{self._path}/commands", limit=limit)
        return [parse(CommandRecord, item) for item in reversed(found)]

    async def command(self, process_id: str) -> CommandRecord:
        """Returns one command from the history."""
        path = f"{self._path}/commands/{segment(process_id)}"
        return parse(CommandRecord, await self._api.call("GET", path))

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

    async def renew(self, time_to_live: Duration) -> None:
        """Makes the sandbox's `time_to_live` end this long from now."""
        await self._api.call(
            "POST", f"{self._path}:renew", {"time_to_live": duration(time_to_live)}
        )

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


def _body_of(command: Command, options: CommandOptions) -> dict[str, Any]:
    if unknown := options.keys() - CommandOptions.__annotations__:
        raise TypeError(f"a command has no option {min(unknown)!r}")
    given = command if isinstance(command, str) else list(command)
    converted = {
        "command": given,
        "timeout": duration(options.get("timeout")),
        "idempotency_key": None,
    }
    return present(**{**options, **converted})


async def _mount_of(api: AsyncApi, path: str, given: Mount | str) -> dict[str, str]:
    mount = Mount(given) if isinstance(given, str) else given
    permissions = "read_only" if mount.read_only else "read_write"
    volume = await AsyncVolumes(api).get(mount.volume)  # A create takes only an id.
    return {"mount": path, "volume_id": volume.id, "permissions": permissions}


async def _feed(process: AsyncProcess, data: str | bytes, failures: list[SpaceError]) -> None:
    try:
        await process.write(data)
        await process.close_stdin()
    except SpaceError as error:
        if error.details.get("reason") != "input_closed":  # It need not read all its input.
            failures.append(error)
            await process.kill()


async def _id_of_name(api: AsyncApi, name: str) -> str:
    found = [each["id"] for each in await api.collect("/sandboxes", {"name": name}, limit=2)]
    if not found:
        raise NotFoundError(f"there is no sandbox named {name!r}", code="not_found")
    if len(found) > 1:
        raise ConflictError(f"several sandboxes are named {name!r}: give an id", code="conflict")
    return str(found[0])
