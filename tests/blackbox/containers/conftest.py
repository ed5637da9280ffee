import contextlib

import pytest

from harness import images
from harness.egress import SECRET, basic, injecting, register
from harness.internet import SHARED, inside
from harness.server import Server
from harness.sites import Sites


@pytest.fixture(scope="module")
def all_sites():
    with Sites.alone() as sites:
        sites.login = basic(SECRET)
        yield sites


@pytest.fixture
def sites(all_sites):
    all_sites.forget()
    return all_sites


@pytest.fixture(scope="module")
def server(engine, all_sites):
    """Overrides the shared server with one whose network reaches only the mock sites."""
    with contextlib.closing(Server(engine, env=all_sites.settings)) as server:
        yield server.start()


@pytest.fixture(scope="module")
def registry(all_sites, tmp_path_factory):
    """A registry with TLS, which sandboxes know as good.test."""
    with inside(all_sites.namespace):
        registry = images.Registry(
            tmp_path_factory.mktemp("registry"), False, SHARED, all_sites.certificate
        )
    with contextlib.closing(registry):
        yield registry


@pytest.fixture(scope="module")
def busybox(server, tmp_path_factory):
    """Imports the template `busybox`."""
    file = tmp_path_factory.mktemp("busybox") / "image.tar"
    archive = images.oci_archive(file, images.busybox(), Env=["PATH=/bin"], Cmd=["sh"])
    images.succeeds(server.cli("template", "import", "busybox", archive))
    return "busybox"


@pytest.fixture(scope="module")
def new_docker(server, busybox):
    """Makes sandboxes that run Docker, with the image `busybox`."""

    def new_docker(**fields):
        sandbox = server.create(template="docker", **fields)
        server.api.post(f"{sandbox.path}/images:load", {"template": busybox}).expect(200)
        return sandbox

    return new_docker


@pytest.fixture(scope="module")
def box(server, new_docker):
    return new_docker(network_policy=injecting(register(server.api)))
