"""Inspect's sandbox environment on SPACE: `sandbox="space"`."""

import errno
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

from inspect_ai.util import (
    ComposeConfig,
    ExecResult,
    OutputLimitExceededError,
    SandboxConnection,
    SandboxEnvironment,
    SandboxEnvironmentLimits,
    SandboxTimeoutError,
    SandboxUnavailableError,
    is_dockerfile,
    sandboxenv,
)

from . import AsyncClient, AsyncSandbox
from ._trials import compose
from ._trials.images import Image, forget_templates, release_of, variables
from ._trials.machine import Command, Machine
from ._trials.project import Project
from ._trials.trial import Trial, policy_for

_LABEL = {"framework": "inspect"}
_DEFAULT_IMAGE = "python:3.12-bookworm"  # As for Inspect's Docker sandbox.


@sandboxenv(name="space")
class SpaceSandboxEnvironment(SandboxEnvironment):
    # Inspect skips a sample's clean-up when it is told to keep the sandboxes.
    _open: ClassVar[set[Trial]] = set()

    def __init__(self, trial: Trial, machine: Machine) -> None:
        super().__init__()
        self._trial = trial
        self._machine = machine

    @classmethod
    def config_files(cls) -> list[str]:
        stems = ("compose", "docker-compose")
        return [*(f"{stem}.{kind}" for stem in stems for kind in ("yaml", "yml")), "Dockerfile"]

    @classmethod
    def config_deserialize(cls, config: dict[str, Any]) -> ComposeConfig:
        return ComposeConfig.model_validate(config)

    @classmethod
    async def task_init(cls, task_name: str, config: Any) -> None:
        """Builds ahead, so that a broken Dockerfile stops the task and not each of its samples."""
        if only := (project := _project_of(config)).only_service():
            await release_of(Image.of_service(only[1], project.folder).as_sandbox())

    @classmethod
    async def sample_init(
        cls, task_name: str, config: Any, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        project = _project_of(config)
        template, env = compose.TEMPLATE, None
        if only := project.only_service():
            release = await release_of(Image.of_service(only[1], project.folder).as_sandbox())
            template, env = release.reference, variables(only[1].get("environment"))
        network = policy_for(None if project.reaches_out() else [])
        labels = _LABEL | {"task": task_name}
        trial = await Trial.begin(template, project.size(), network, labels, env)
        cls._open.add(trial)
        try:
            if only:
                await trial.run_entrypoint(release, ["tail", "-f", "/dev/null"])
                machines = {only[0]: Machine(trial.sandbox)}
            else:
                machines = await _start_project(trial, project, metadata)
        except BaseException:
            await cls._end(trial)
            raise
        return {name: cls(trial, machine) for name, machine in machines.items()}

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: Any,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        for trial in {each.as_type(cls)._trial for each in environments.values()}:
            await cls._end(trial)

    @classmethod
    async def task_cleanup(cls, task_name: str, config: Any, cleanup: bool) -> None:
        # Inspect calls this when all its tasks have ended, with the name "shutdown".
        forget_templates()
        while cls._open:
            trial = cls._open.pop()
            await (trial.end() if cleanup else trial.keep())

    @classmethod
    async def cli_cleanup(cls, id: str | None) -> None:
        async with AsyncClient() as client:
            for each in await client.sandboxes(metadata=_LABEL):
                if id in (None, each.id) and each.state != "deleted":
                    await (await AsyncSandbox.connect(each.id, client=client)).delete()

    @classmethod
    async def _end(cls, trial: Trial) -> None:
        cls._open.discard(trial)
        await trial.end()

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        if any("\0" in word for word in cmd):
            raise ValueError("embedded null byte")  # Inspect tells the model of these very words.
        data = input.encode() if isinstance(input, str) else input
        limit = SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE
        command = Command(cmd, cwd, env or {}, user, timeout or None, data, limit)
        with _blaming_the_task():
            result = await self._machine.run(command)
        if result.cause == "timeout":
            raise SandboxTimeoutError(
                f"Command timed out after {timeout} seconds",
                result.stdout + result.stderr,
                reason="command",
            )
        said = (result.stdout + result.stderr).lower() if result.exit_code == 126 else ""
        if "permission denied" in said and cmd[0].lower() in said and "-c" not in cmd:
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), cmd[0])
        return ExecResult(result.ok, result.exit_code, result.stdout, result.stderr)

    async def write_file(
        self, file: str, contents: str | bytes, *, user: str | None = None
    ) -> None:
        data = contents.encode() if isinstance(contents, str) else contents
        with _blaming_the_task():
            await self._machine.write(file, data, user)

    async def read_file(
        self, file: str, text: bool = True, *, user: str | None = None
    ) -> str | bytes:
        limit = SandboxEnvironmentLimits.MAX_READ_FILE_SIZE
        with _blaming_the_task():
            data = await self._machine.read(file, user, limit)
        if len(data) > limit:
            raise OutputLimitExceededError(SandboxEnvironmentLimits.MAX_READ_FILE_SIZE_STR, None)
        return data.decode() if text else data

    async def connection(self, *, user: str | None = None) -> SandboxConnection:
        machine = self._machine
        command = f"space shell {machine.sandbox.id}"
        if isinstance(machine, compose.Container):
            command = f"space ssh {machine.sandbox.id} -- -t docker exec -it {machine.id} sh"
        return SandboxConnection(type="space", command=command)


@contextmanager
def _blaming_the_task() -> Iterator[None]:
    """Inspect reports this error to the model, and goes on to score the sample."""
    try:
        yield
    except compose.ContainerExitedError as error:
        raise SandboxUnavailableError(str(error)) from error


def _project_of(config: Any) -> Project:
    """Returns any configuration as a Compose project, as Inspect's Docker sandbox reads it."""
    if isinstance(config, ComposeConfig):
        return Project(config.model_dump_json(by_alias=True, exclude_none=True), Path.cwd())
    if config and not is_dockerfile(config):
        return Project(Path(config).read_text("utf-8-sig"), Path(config).resolve().parent)
    file = Path(config or ".").resolve()
    source: dict[str, Any] = (
        {"build": {"dockerfile": file.name}} if config else {"image": _DEFAULT_IMAGE}
    )
    service = source | {"command": "tail -f /dev/null", "network_mode": "none"}
    return Project(json.dumps({"services": {"default": service}}), file.parent)


async def _start_project(
    trial: Trial, project: Project, metadata: dict[str, str]
) -> dict[str, Machine]:
    """Returns the containers, with the default one first."""
    offered = {
        f"SAMPLE_METADATA_{key.replace(' ', '_').upper()}": str(value)
        for key, value in metadata.items()
    }
    env = {name: value for name, value in offered.items() if name in project.text}
    containers = await compose.bring_up(trial.sandbox, project.folder, [project.text], env)
    marked = [name for name, each in project.document["services"].items() if each.get("x-default")]
    default = marked[0] if marked else "default"
    if default not in containers:
        raise compose.ComposeError("no service is named default, or has x-default: true")
    return {default: containers[default], **containers}
