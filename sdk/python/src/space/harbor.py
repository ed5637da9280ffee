"""Harbor's environment on SPACE: `harbor run --env space.harbor:SpaceEnvironment`."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import yaml
from harbor.environments.base import BaseEnvironment, ExecResult, SandboxBuildFailedError
from harbor.environments.capabilities import (
    EnvironmentCapabilities,
    EnvironmentResourceCapabilities,
)
from harbor.environments.definition import (
    COMPOSE_FILE_NAME,
    DOCKERFILE_NAME,
    require_agent_environment_definition,
    should_use_prebuilt_docker_image,
)
from harbor.environments.docker.compose_env import legacy_log_mount_env_vars
from harbor.models.task.config import NetworkMode

from . import BuildError, ConfigurationError, NetworkPolicy, Output, SpaceError
from ._settings import Settings
from ._trials import compose
from ._trials.images import Image, release_of
from ._trials.machine import Command, Machine
from ._trials.trial import Size, Trial, policy_for

_MAIN = "main"
_WAIT = ["sh", "-c", "sleep infinity"]  # The command that Harbor gives the main container.
_SIDECAR_MEMORY_MIB = 2048  # A task's size is that of its main container alone.


class RuntimeRequestError(SpaceError):
    """A fault of the platform. Harbor knows errors by name, and grades no trial that has this."""


@asynccontextmanager
async def _reporting_faults() -> AsyncIterator[None]:
    try:
        yield
    except BuildError as error:
        raise SandboxBuildFailedError(str(error)) from error
    except compose.ContainerExitedError:
        raise
    except SpaceError as error:
        raise RuntimeRequestError(str(error), code=error.code, details=error.details) from error


class SpaceEnvironment(BaseEnvironment):
    """A task with a Compose file gets containers in one sandbox. Any other is the sandbox."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self._trial: Trial | None = None
        self._machines: dict[str, Machine] = {}
        super().__init__(*arguments, **options)

    @staticmethod
    def type() -> str:
        return "space"

    @classmethod
    def preflight(cls, kwargs: dict[str, Any] | None = None) -> None:
        super().preflight(kwargs)
        try:
            Settings.resolve(None, None, None, 0)
        except ConfigurationError as error:
            raise SystemExit(str(error)) from None

    @classmethod
    def resource_capabilities(cls) -> EnvironmentResourceCapabilities:
        return EnvironmentResourceCapabilities(
            cpu_limit=True, memory_limit=True, fractional_cpus=True
        )

    @property
    def capabilities(self) -> EnvironmentCapabilities:
        return EnvironmentCapabilities(
            disable_internet=True,
            network_allowlist=True,
            network_allowlist_hostnames=True,
            network_allowlist_wildcard_hostnames=True,
            network_allowlist_ipv4_addresses=True,
            network_allowlist_ipv4_cidrs=True,
            dynamic_network_policy=True,
            docker_compose=True,
        )

    @_reporting_faults()
    async def start(self, force_build: bool) -> None:
        memory_mib = self._effective_memory_mb
        if self._uses_compose:
            template, env = compose.TEMPLATE, None
            memory_mib = memory_mib and memory_mib + self._memory_beside_main()
        else:
            image = Image.of_service(self._main_service(force_build), self.environment_dir)
            release = await release_of(image.as_sandbox(), force=force_build)
            template, env = release.reference, self._startup_env()
        self._trial = await Trial.begin(
            template,
            Size(self._effective_cpus, memory_mib, self._effective_storage_mb),
            _policy(self.network_policy),
            {"framework": "harbor", "task": self.environment_name, "trial": self.session_id},
            env,
        )
        if self._uses_compose:
            await self._start_project(self._trial, force_build)
        else:
            self._machines = {_MAIN: Machine(self._trial.sandbox)}
            await self._trial.run_entrypoint(release, _WAIT)
        if workdir := self.task_env_config.workdir:
            await self._machine().run(Command(["mkdir", "-p", "--", workdir], user="root"))
        await self.ensure_dirs(self._mount_targets(writable_only=True))
        await self._upload_environment_dir_after_start()

    async def stop(self, delete: bool) -> None:
        trial, self._trial, self._machines = self._trial, None, {}
        if trial:
            await (trial.end() if delete else trial.keep())

    async def exec(
        self,
        command: str,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: int | None = None,
        user: str | int | None = None,
    ) -> ExecResult:
        return await self._run(
            _MAIN,
            ["bash", "-c", command],
            cwd or self.task_env_config.workdir,
            self._merge_env(env),
            timeout_sec,
            self._resolve_user(user),
        )

    async def service_exec(
        self,
        command: str,
        *,
        service: str | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: int | None = None,
        user: str | int | None = None,
    ) -> ExecResult:
        if service is None or service == _MAIN:
            return await self.exec(command, cwd, env, timeout_sec, user)
        return await self._run(service, ["sh", "-c", command], cwd, env, timeout_sec, user)

    @_reporting_faults()
    async def upload_file(self, source_path: Path | str, target_path: str) -> None:
        await self._machine().upload(Path(source_path), target_path)

    @_reporting_faults()
    async def upload_dir(self, source_dir: Path | str, target_dir: str) -> None:
        await self._machine().upload(Path(source_dir), target_dir)

    async def download_file(self, source_path: str, target_path: Path | str) -> None:
        await self.service_download_file(source_path, target_path)

    async def download_dir(self, source_dir: str, target_dir: Path | str) -> None:
        await self.service_download_dir(source_dir, target_dir)

    @_reporting_faults()
    async def service_download_file(
        self, source_path: str, target_path: Path | str, *, service: str | None = None
    ) -> None:
        await self._machine(service).download(source_path, Path(target_path))

    @_reporting_faults()
    async def service_download_dir(
        self, source_dir: str, target_dir: Path | str, *, service: str | None = None
    ) -> None:
        await self._machine(service).download_folder(source_dir, Path(target_dir))

    @_reporting_faults()
    async def stop_service(self, service: str) -> None:
        container = self._machine(service)
        if isinstance(container, compose.Container):
            await container.stop()
        else:
            await super().stop_service(service)

    @property
    def _uses_compose(self) -> bool:
        return bool(self._compose_files())

    def _compose_files(self) -> list[Path]:
        own = self.environment_dir / COMPOSE_FILE_NAME
        return [*[own] * own.exists(), *self.extra_docker_compose_paths]

    def _memory_beside_main(self) -> int:
        documents = (yaml.safe_load(file.read_bytes()) or {} for file in self._compose_files())
        sidecars = {name for each in documents for name in each.get("services") or ()} - {_MAIN}
        return compose.DAEMON_MEMORY_MIB + _SIDECAR_MEMORY_MIB * len(sidecars)

    def _validate_definition(self) -> None:
        require_agent_environment_definition(
            self.environment_dir,
            docker_image=self.task_env_config.docker_image,
            extra_docker_compose_paths=self.extra_docker_compose_paths,
        )

    @_reporting_faults()
    async def _apply_network_policy(self, network_policy: Any) -> None:
        await self._machine().sandbox.network.set_policy(_policy(network_policy))

    def _machine(self, service: str | None = None) -> Machine:
        if (service := service or _MAIN) not in self._machines:
            raise RuntimeError(f"the environment has no running service {service!r}")
        return self._machines[service]

    def _main_service(self, force_build: bool) -> dict[str, Any]:
        folder, image = self.environment_dir.resolve(), self.task_env_config.docker_image
        if should_use_prebuilt_docker_image(folder, docker_image=image, force_build=force_build):
            return {"image": image}
        return {"build": {"context": str(folder)}} if (folder / DOCKERFILE_NAME).exists() else {}

    async def _start_project(self, trial: Trial, force_build: bool) -> None:
        main = self._main_service(force_build) | {
            "command": _WAIT,
            "environment": self._startup_env(),
            # Other services may mount these folders too.
            "volumes": [f"{path}:{path}" for path in self._mount_targets(writable_only=True)],
        }
        documents = [json.dumps({"services": {_MAIN: main}}).replace("$", "$$")]
        documents += [file.read_text("utf-8-sig") for file in self._compose_files()]
        known = {
            "CONTEXT_DIR": self.environment_dir.resolve(),
            "MAIN_IMAGE_NAME": _MAIN,
            "PREBUILT_IMAGE_NAME": self.task_env_config.docker_image,
            "CPUS": self._effective_cpus,
            "MEMORY": self._effective_memory_mb and f"{self._effective_memory_mb}M",
        }
        env = self._startup_env() | {name: str(value) for name, value in known.items() if value}
        env |= legacy_log_mount_env_vars(self._mounts, host_value="target")
        self._machines |= await compose.bring_up(
            trial.sandbox, self.environment_dir, documents, env, force_build=force_build
        )

    @_reporting_faults()
    async def _run(
        self,
        service: str,
        argv: list[str],
        cwd: str | None,
        env: dict[str, str] | None,
        timeout: int | None,
        user: str | int | None,
    ) -> ExecResult:
        listener = self._output_callback()

        async def on_output(output: Output) -> None:
            if listener and output.text:
                await listener(output.text, output.stream)

        name = None if user is None else str(user)
        # As under Docker, a timeout only ends the wait. An agent that runs out of time is still
        # graded, with the servers that it has started.
        command = Command(argv, cwd, env or {}, name, on_output=on_output, outlives_caller=True)
        try:
            result = await asyncio.wait_for(self._machine(service).run(command), timeout or None)
        except TimeoutError:
            raise RuntimeError(f"Command timed out after {timeout} seconds") from None
        return ExecResult(stdout=result.stdout, stderr=result.stderr, return_code=result.exit_code)


def _policy(theirs: Any) -> NetworkPolicy:
    if theirs.network_mode == NetworkMode.PUBLIC:
        return policy_for(None)
    return policy_for(theirs.allowed_hosts if theirs.network_mode == NetworkMode.ALLOWLIST else [])
