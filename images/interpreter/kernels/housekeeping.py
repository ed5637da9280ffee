"""Functions that the service calls inside a Python kernel between cells."""

import gc
import importlib
import os
import random
import sys
from collections.abc import Mapping

_overridden: dict[str, str | None] = {}


def assign(changes: Mapping[str, str | None]) -> None:
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def override(variables: Mapping[str, str]) -> None:
    _overridden.update({name: os.environ.get(name) for name in variables})
    assign(variables)


def restore() -> None:
    assign(_overridden)
    _overridden.clear()


def reseed() -> None:
    random.seed()
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()
    # OpenSSL has its own random generator in this process, which TLS keys come from, so reseed it
    # too.
    if ssl := sys.modules.get("ssl"):
        ssl.RAND_add(os.urandom(32), 32)


def preload() -> None:
    """Imports common libraries before the snapshot is taken, to speed up a sandbox's first cell."""
    for name in ("numpy", "numpy.random", "pandas"):
        importlib.import_module(name)
    shell = sys.modules["IPython"].get_ipython()
    shell.display_formatter.format(0)
    # Exempt existing objects from garbage collection. After a snapshot is restored, a collection
    # would fault in every page that holds one.
    gc.collect()
    gc.freeze()
