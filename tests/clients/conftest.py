import os
import shutil
from pathlib import Path

import pytest

from harness.server import Server
from harness.sites import Sites


@pytest.fixture(scope="session", autouse=True)
def sites():
    """Runs every test here in an isolated network, because a browser contacts its vendor."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]
    with Sites.alone() as sites:
        yield sites


@pytest.fixture(scope="session")
def server(sites):
    server = Server("gvisor", env=sites.settings)
    try:
        server.start().keep_ports()
        yield server
    finally:
        server.close()


@pytest.fixture(autouse=True)
def _only_our_server(server, monkeypatch):
    monkeypatch.delenv("SPACE_TEMPLATE", raising=False)
    for name in ("SPACE_API_URL", "SPACE_DATA_PLANE_URL", "SPACE_API_TOKEN"):
        monkeypatch.setenv(name, server.variables[name])
    yield
    for sandbox in server.sandboxes():
        sandbox.delete()


@pytest.fixture(scope="session")
def typescript_folder():
    """The folder in which `run` has installed the TypeScript SDK's package, with our programs."""
    folder = Path(os.environ["SPACE_TEST_TYPESCRIPT"])
    for name in ("bridge.mjs", "usage.mts"):
        shutil.copy(Path(__file__).with_name(name), folder)
    return folder
