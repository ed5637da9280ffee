"""A Compose project in one sandbox, and commands and files for its containers."""

import asyncio
import json
import os
import posixpath
import re
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from .. import AsyncSandbox, Result, SpaceError, UnavailableError
from .images import Image, release_of
from .machine import Command, Machine, file_error

TEMPLATE = "docker"
DAEMON_MEMORY_MIB = 512
_LONGEST_START_SECONDS = 1800
_PROJECT = "/var/lib/trial"
_MARK = "SPACE_COMMAND_ID"


class ComposeError(SpaceError):
    """A task's Compose project is wrong, or did not come up."""


class ContainerExitedError(SpaceError):
    """A container has stopped although Docker is well, so the task has most likely ended it."""


async def bring_up(
    sandbox: AsyncSandbox,
    folder: Path,
    documents: Sequence[str],
    env: Mapping[str, str],
    *,
    force_build: bool = False,
) -> dict[str, "Container"]:
    """Starts the project that the documents make up, and returns its containers by service.

    The server builds or imports each image, so that a hundred trials do not each do that, and so
    that a trial needs no network of its own to start.
    """
    host = Machine(sandbox)
    # At the same path, the project's paths mean the same here and in the sandbox.
    folder = folder.resolve()
    whole_text = "\n".join(documents)
    # The folder may hold logs, data and keys, so only what the project refers to is copied.
    has_parts = re.search(r"\b(env_file|extends|include|label_file)\b", whole_text)
    lent = list(folder.iterdir()) if has_parts else [folder / ".env"] * ("$" in whole_text)
    await host.files("root").mkdir(str(folder))
    await _copy_in(host, lent)
    files = [f"{_PROJECT}/{number}.yaml" for number in range(len(documents))]
    for file, text in zip(files, documents, strict=True):
        await host.write(file, text.encode(), "root")
    # Compose would see all our variables. The sandbox gets only those that the project names.
    named = set(re.findall(r"\$\{?(\w+)", whole_text)) - {"PATH"}
    env = {name: os.environ[name] for name in named if name in os.environ} | dict(env)

    async def compose(*arguments: str) -> str:
        argv = ["docker", "compose", "--project-name=trial", f"--project-directory={folder}"]
        argv += [f"--file={file}" for file in files]
        result = await host.run(Command([*argv, *arguments], env=env, user="root"))
        if not result.ok:
            raise ComposeError(f"docker compose {arguments[0]} failed: {result.stderr[-4000:]}")
        return result.stdout

    project = json.loads(await compose("config", "--format=json"))
    # The resolved project has all that it needs of these files, and the rest may be API keys.
    for path in lent:
        await host.files("root").remove(str(path), recursive=True)
    services: dict[str, Any] = project["services"]
    own = [
        path
        for path in _mounted_paths(project)
        if path.is_relative_to(folder) or os.path.relpath(path, folder) in whole_text
    ]
    await _copy_in(host, own)
    # A service may name the image that another one builds.
    built = {each["image"]: each for each in services.values() if {"build", "image"} <= set(each)}
    images = {
        name: Image.of_service(each if "build" in each else built.get(each["image"], each), folder)
        for name, each in services.items()
    }
    releases = await asyncio.gather(*(release_of(it, force=force_build) for it in images.values()))
    templates = {name: it.template_name for name, it in zip(images, releases, strict=True)}
    await asyncio.gather(*(sandbox.load_image(each, name=each) for each in {*templates.values()}))
    for name, service in services.items():
        service.pop("build", None)
        service.pop("profiles", None)  # Only the services of active profiles are left.
        service.update(image=templates[name], pull_policy="never")
    files[:] = [f"{_PROJECT}/resolved.json"]
    await host.write(files[0], json.dumps(project).encode(), "root")
    await compose("up", "--detach", "--no-build")
    # `up --wait` would fail for a service that does its work and exits with 0.
    deadline = time.monotonic() + _LONGEST_START_SECONDS
    while True:
        listed = (await compose("ps", "--all", "--format=json")).splitlines()
        states = [json.loads(line) for line in listed]
        if broken := [it for it in states if it["ExitCode"] or it["Health"] == "unhealthy"]:
            log = await compose("logs", "--tail=30", broken[0]["Service"])
            raise ComposeError(
                f"{broken[0]['Service']} did not start: {broken[0]['Status']}\n{log}"
            )
        running = [each for each in states if each["State"] == "running"]
        if all(each["Health"] != "starting" for each in running):
            return {each["Service"]: Container(sandbox, each["ID"]) for each in running}
        if time.monotonic() > deadline:
            raise ComposeError(f"the services were not healthy within {_LONGEST_START_SECONDS} s")
        await asyncio.sleep(0.25)


def _mounted_paths(project: Mapping[str, Any]) -> set[Path]:
    mounts = [mount for each in project["services"].values() for mount in each.get("volumes", [])]
    given = [*project.get("configs", {}).values(), *project.get("secrets", {}).values()]
    return {Path(mount["source"]) for mount in mounts if mount["type"] == "bind"} | {
        Path(each["file"]) for each in given if "file" in each
    }


async def _copy_in(host: Machine, paths: Sequence[Path]) -> None:
    for path in paths:
        if path.exists():
            await host.upload(path, str(path))


class Container(Machine):
    def __init__(self, sandbox: AsyncSandbox, container: str) -> None:
        super().__init__(sandbox)
        self.id = container
        self._host = Machine(sandbox)
        self._working_folder: str | None = None

    async def run(self, command: Command) -> Result:
        return await self._exec(command, [])

    async def write(self, path: str, data: bytes, user: str | None) -> None:
        argv = ["/bin/sh", "-c", 'mkdir -p -- "$1" && cat > "$0"', path]
        argv.append(posixpath.dirname(path) or ".")
        _check(await self.run(Command(argv, user=user, input=data)), path)

    async def read(self, path: str, user: str | None, max_bytes: int) -> bytes:
        async with self.scratch_file() as copy:
            head = Command(["head", "-c", str(max_bytes + 1), "--", path], user=user)
            _check(await self._exec(head, ["/bin/sh", "-c", 'exec "$@" > "$0"', copy]), path)
            return await self._host.read(copy, "root", max_bytes)

    async def upload(self, local: Path, path: str) -> None:
        is_folder = local.is_dir()
        parent = path if is_folder else posixpath.dirname(path) or "/"
        await self.run(Command(["mkdir", "-p", "--", parent], user="root"))
        async with self.scratch_file() as copy:
            await self._host.upload(local, copy)
            await self._copy(f"{copy}/." if is_folder else copy, f"{self.id}:{path}", path)

    async def download(self, path: str, local: Path) -> None:
        async with self.scratch_file() as copy:
            await self._copy(f"{self.id}:{path}", copy, path)
            await self._host.download(copy, local)

    async def download_folder(self, path: str, local: Path) -> None:
        async with self.scratch_file() as copy:
            await self._copy(f"{self.id}:{path}/.", copy, path)
            await self._host.download_folder(copy, local)

    async def stop(self) -> None:
        _check(await self._docker("stop", self.id), self.id)

    async def _docker(self, *arguments: str) -> Result:
        return await self._host.run(Command(["docker", *arguments], user="root"))

    async def _copy(self, source: str, target: str, path: str) -> None:
        result = await self._docker("cp", "--follow-link", source, target)
        if "Could not find the file" in result.stderr:
            raise FileNotFoundError(f"no such file or folder: {path}")
        _check(result, path)

    async def _absolute(self, cwd: str) -> str:
        if not posixpath.isabs(cwd) and self._working_folder is None:
            found = await self._docker("inspect", "--format={{.Config.WorkingDir}}", self.id)
            self._working_folder = found.stdout.strip()
        return posixpath.join(self._working_folder or "/", cwd)

    async def _exec(self, command: Command, wrapper: Sequence[str]) -> Result:
        mark = f"{_MARK}={uuid.uuid4()}"
        argv = [*wrapper, "docker", "exec", f"--env={mark}"]
        argv += [f"--env={name}={value}" for name, value in command.env.items()]
        argv += ["--interactive"] * (command.input is not None)
        argv += [f"--user={command.user}"] * bool(command.user)
        argv += [f"--workdir={await self._absolute(command.cwd)}"] if command.cwd else []
        outside = replace(
            command, argv=[*argv, self.id, *command.argv], cwd=None, env={}, user="root"
        )
        try:
            result = await self._host.run(outside)
        except asyncio.CancelledError:
            if not command.outlives_caller:
                await asyncio.shield(self._kill(mark))
            raise
        if result.cause == "timeout":
            await self._kill(mark)
        if result.exit_code == 126 and result.stdout.strip() == "no users found":
            said = f"the container has no user {command.user}\n"  # Docker does not say which.
            return replace(result, stdout_bytes=b"", stderr_bytes=said.encode())
        # A command could print the same words, so Docker is asked.
        if not result.ok and "daemon" in result.stderr[:100]:
            state = await self._docker("inspect", "--format={{.State.Running}}", self.id)
            if state.stdout.strip() != "true":
                kind = ContainerExitedError if state.ok else UnavailableError
                raise kind(f"a container of the trial has gone: {result.stderr}")
        return result

    # Killing `docker exec` leaves its command running.
    async def _kill(self, mark: str) -> None:
        script = 'grep -lzx "$0" /proc/[0-9]*/environ | cut -d/ -f3 | xargs -r kill -9'
        with suppress(SpaceError):
            await self._host.run(Command(["/bin/sh", "-c", script, mark], user="root"))


def _check(result: Result, path: str) -> None:
    if not result.ok:
        message = result.stderr or result.stdout
        # This is how dash words ENOENT.
        usual = message.replace("Directory nonexistent", "No such file or directory")
        raise file_error(usual, path) or ComposeError(f"{path}: {message.strip()}")
