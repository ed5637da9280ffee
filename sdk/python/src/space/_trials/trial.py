"""The life of one trial's sandbox."""

import asyncio
import logging
import math
import os
import random
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from .. import (
    AsyncSandbox,
    ConfigurationError,
    NetworkPolicy,
    NotFoundError,
    QuotaExceededError,
    Release,
    SpaceError,
)

_log = logging.getLogger("space")
_LONGEST_QUEUE_SECONDS = 6 * 3600
_LONGEST_PAUSE_SECONDS = 5


def setting(variable: str, default: int) -> int:
    text = os.environ.get(variable, "").strip() or str(default)
    if not text.isdecimal() or int(text) == 0:
        raise ConfigurationError(f"{variable} must be a positive whole number, and not {text!r}")
    return int(text)


@dataclass(frozen=True)
class Size:
    """What a task asks for. Whatever it leaves open comes from the environment's variables."""

    cpus: float | None = None
    memory_mib: int | None = None
    disk_mib: int | None = None


def policy_for(allow: Sequence[str] | None) -> NetworkPolicy:
    """Returns a policy for these hosts, or for the whole internet if `allow` is None."""
    if allow is not None and not allow:
        return NetworkPolicy()
    return NetworkPolicy(
        allow=allow or (),
        allow_by_default=allow is None,
        record=os.environ.get("SPACE_RECORD") or None,
        replay=os.environ.get("SPACE_REPLAY") or None,
    )


class Trial:
    """Holds a sandbox on a lease, so that the server deletes it if this process dies."""

    def __init__(self, sandbox: AsyncSandbox, lease_seconds: int) -> None:
        self.sandbox = sandbox
        self._renewal = asyncio.create_task(self._renew(lease_seconds))

    @classmethod
    async def begin(
        cls,
        template: str,
        size: Size,
        network: NetworkPolicy,
        metadata: Mapping[str, str],
        env: Mapping[str, str] | None = None,
    ) -> Self:
        """Creates the sandbox. While the node or the quota is full, this waits for its turn."""
        lease_seconds = setting("SPACE_TRIAL_LEASE_SECONDS", 300)
        deadline, pause = time.monotonic() + _LONGEST_QUEUE_SECONDS, 0.0
        while True:
            try:
                sandbox = await AsyncSandbox.create(
                    template,
                    env=env,
                    metadata={key: value[:200] for key, value in metadata.items()},
                    vcpu=math.ceil(size.cpus or setting("SPACE_VCPU", 2)),
                    memory_mib=size.memory_mib or setting("SPACE_MEMORY_MIB", 2048),
                    disk_mib=size.disk_mib or setting("SPACE_DISK_MIB", 10240),
                    network=network,
                    # An idle timeout would never end while a command of the trial still ran.
                    time_to_live=lease_seconds,
                    extra={"auto_lifecycle": {}},
                )
            except SpaceError as error:
                full = isinstance(error, QuotaExceededError) or error.code == "capacity_unavailable"
                if not full or time.monotonic() > deadline:
                    raise
                if not pause:
                    _log.warning("a trial waits for its turn: %s", error)
            else:
                return cls(sandbox, lease_seconds)
            pause = min(pause * 2 + 0.1, _LONGEST_PAUSE_SECONDS)
            await asyncio.sleep(pause * random.uniform(0.5, 1))

    async def run_entrypoint(self, release: Release, command: Sequence[str]) -> None:
        """Starts what a container of this image would start, which may be the task's services."""
        if release.entrypoint:
            await self.sandbox.start([*release.entrypoint, *command])

    async def end(self) -> None:
        """Deletes the sandbox, even if the caller is cancelled meanwhile."""
        self._renewal.cancel()
        await asyncio.shield(self.sandbox.delete())

    async def keep(self) -> None:
        """Leaves the sandbox for a person to look at, for a day."""
        self._renewal.cancel()
        await self.sandbox.renew("24h")
        await self.sandbox.disconnect()
        _log.warning("kept the sandbox %s", self.sandbox.id)

    async def _renew(self, lease_seconds: int) -> None:
        while True:
            await asyncio.sleep(lease_seconds / 5)
            # The trial itself reports a failure, at its next call.
            with suppress(SpaceError):
                try:
                    await self.sandbox.renew(lease_seconds)
                except NotFoundError:
                    return
