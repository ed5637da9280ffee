"""Identifies the current sandbox. A running process sees this change at each restore or fork."""

import os
import socket
from dataclasses import dataclass
from pathlib import Path

ENVIRON = Path("/.space/environ")


@dataclass(frozen=True)
class Identity:
    host_name: str
    variables: dict[str, str]


def current_identity() -> Identity:
    try:
        text = ENVIRON.read_bytes().decode(errors="replace")
    except FileNotFoundError:
        text = ""
    entries = (entry.partition("=") for entry in text.split("\0"))
    variables = {name: value for name, equals, value in entries if name and equals}
    return Identity(socket.gethostname(), variables)


def own_variables() -> dict[str, str]:
    """Returns the service's environment without the sandbox's variables.

    A sandbox restored from this one's snapshot must not inherit those.
    """
    sandbox = current_identity().variables
    return {
        name: value
        for name, value in os.environ.items()
        if name not in sandbox or name in ("PATH", "HOME", "LANG")
    }
