import pytest

from harness.server import Server
from harness.sites import Sites


@pytest.fixture(scope="module")
def all_sites():
    with Sites.alone() as sites:
        yield sites


@pytest.fixture
def sites(all_sites):
    all_sites.forget()
    return all_sites


@pytest.fixture(scope="module")
def settings(all_sites):
    return all_sites.settings


@pytest.fixture(scope="module")
def server(engine, settings):
    """Overrides the shared server with one whose network reaches only the mock sites."""
    server = Server(engine, env=settings)
    try:
        yield server.start()
    finally:
        server.close()
