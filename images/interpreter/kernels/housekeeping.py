"""What the service asks of a Python kernel between cells."""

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
    # OpenSSL keeps a generator in the process, and TLS keys come from it.
    if ssl := sys.modules.get("ssl"):
        ssl.RAND_add(os.urandom(32), 32)


def preload() -> None:
    """Does once, before the snapshot, what each sandbox would do for its first cell."""
    for name in ("numpy", "numpy.random", "pandas"):
        importlib.import_module(name)
    shell = sys.modules["IPython"].get_ipython()
    shell.display_formatter.format(0)
    # After a restore, a collection would fault in every page that holds an object.
    gc.collect()
    gc.freeze()
