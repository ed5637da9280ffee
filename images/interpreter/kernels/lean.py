"""Imports ipykernel without its debugger and completer, which no request can reach.

They would add to the start of each kernel and to the size of each snapshot.
"""

import importlib
import sys
from typing import Any

UNUSED = ("debugpy", "jedi")


def import_ipykernel() -> None:
    modules: dict[str, Any] = sys.modules
    modules.update(dict.fromkeys(UNUSED))  # A None entry in sys.modules makes the import fail.
    try:
        importlib.import_module("ipykernel.kernelapp")
        importlib.import_module("ipykernel.debugger")
    finally:
        for name in UNUSED:
            del modules[name]
