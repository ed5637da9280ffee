"""Reads from a Compose file what must be known before there is a sandbox to run Compose in."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from .compose import DAEMON_MEMORY_MIB, ComposeError
from .trial import Size, setting

# What a sandbox can do for a service without Docker's help.
_PLAIN_KEYS = frozenset(
    [
        "build",
        "command",
        "cpus",
        "environment",
        "image",
        "init",
        "mem_limit",
        "network_mode",
        "pull_policy",
        "stdin_open",
        "stop_grace_period",
        "tty",
    ]
)
_WAITING_COMMANDS = (["tail", "-f", "/dev/null"], ["sleep", "infinity"])
_MIB_IN = {"": 2**-20, "k": 2**-10, "m": 1, "g": 2**10}


@dataclass(frozen=True)
class Project:
    text: str
    folder: Path

    @property
    def document(self) -> Mapping[str, Any]:
        document = yaml.safe_load(self.text)
        if not isinstance(document, dict) or not isinstance(document.get("services"), dict):
            raise ComposeError(f"the Compose file in {self.folder} has no services")
        return document

    def only_service(self) -> tuple[str, Mapping[str, Any]] | None:
        """Returns the project's one service, if it only waits and so can be a sandbox itself."""
        services = self.document["services"]
        if len(services) != 1 or "$" in self.text:
            return None
        ((name, service),) = services.items()
        command = service.get("command") or []
        waits = (shlex.split(command) if isinstance(command, str) else command) in _WAITING_COMMANDS
        is_plain = all(key in _PLAIN_KEYS or key.startswith("x-") for key in service)
        return (name, service) if waits and is_plain else None

    def reaches_out(self) -> bool:
        """Returns whether any service would reach the internet under Docker."""
        document = self.document
        networks = document.get("networks") or {}
        return any(
            service["network_mode"] != "none"
            if "network_mode" in service
            else not all(
                (networks.get(name) or {}).get("internal") is True
                for name in service.get("networks") or ["default"]
            )
            for service in document["services"].values()
        )

    def size(self) -> Size:
        """Adds up the services' limits. Those without one share the default memory."""
        cpus, memory = [], []
        for service in self.document["services"].values():
            limits = service.get("deploy", {}).get("resources", {}).get("limits", {})
            cpus.append(_number(service.get("cpus", limits.get("cpus")), {"": 1}))
            memory.append(_number(service.get("mem_limit", limits.get("memory")), _MIB_IN))
        shared = 0 if all(memory) else setting("SPACE_MEMORY_MIB", 2048)
        daemon = 0 if self.only_service() else DAEMON_MEMORY_MIB
        return Size(max(cpus) or None, max(round(sum(memory)) + shared + daemon, 128))


def _number(given: object, units: Mapping[str, float]) -> float:
    """Returns 0 for a value that is missing, or that only Compose can work out."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmg]?)i?b?", str(given).lower())
    return float(found[1]) * units.get(found[2], 0) if found else 0
