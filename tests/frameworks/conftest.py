import contextlib
import os

import pytest

from harness import images
from harness.server import Server
from harness.sites import Sites


@pytest.fixture(scope="session")
def all_sites():
    with Sites.alone() as sites:
        yield sites


@pytest.fixture(scope="session")
def server(all_sites, tmp_path_factory):
    """A server in an isolated network, so that no framework can reach its vendor."""
    with contextlib.closing(Server("gvisor", env=all_sites.settings)) as server:
        server.start()
        for name in list(os.environ):
            if name.startswith("E2B_") or name.lower().endswith("_proxy"):
                del os.environ[name]
        os.environ.update(server.variables, HOME=str(tmp_path_factory.mktemp("home")))
        yield server


@pytest.fixture(autouse=True)
def sites(server, all_sites):
    all_sites.forget()
    return all_sites


@pytest.fixture(scope="session")
def registry(server, tmp_path_factory):
    """A registry with the image `tools:1`, which is BusyBox with a stand-in for bash."""
    home = tmp_path_factory.mktemp("registry")
    with contextlib.closing(images.Registry(home, False)) as registry:
        bash = images.entry("bin/bash", b'#!/bin/sh\nexec sh "$@"\n', mode=0o755)
        registry.push("tools:1", images.busybox(), images.tar_of(bash), Env=["PATH=/bin"])
        yield registry


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"
