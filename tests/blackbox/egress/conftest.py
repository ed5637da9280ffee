import tempfile
from pathlib import Path

import pytest

from harness import internet
from harness.server import Server
from harness.sites import Sites


@pytest.fixture(scope="module")
def all_sites():
    with tempfile.TemporaryDirectory() as folder, internet.internet() as namespace:
        Path(folder).chmod(0o755)  # The gateway has no rights, and reads resolv.conf here.
        sites = Sites(namespace, Path(folder))
        yield sites
        sites.close()


@pytest.fixture
def sites(all_sites):
    all_sites.forget()
    return all_sites


@pytest.fixture(scope="module")
def settings(all_sites):
    return {
        "SPACE_EGRESS_RESOLV_CONF": str(all_sites.resolv_conf),
        "SSL_CERT_FILE": str(all_sites.certificate),
    }


@pytest.fixture(scope="module")
def server(engine, settings):
    """In place of the usual one: a server whose only network is the mock sites'."""
    server = Server(engine, env=settings)
    try:
        yield server.start()
    finally:
        server.close()
