import os

import pytest

from harness import images
from harness.fake_registry import fake_registry


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    registry = images.Registry(tmp_path_factory.mktemp("registry"), with_login=False)
    yield registry
    registry.close()


@pytest.fixture(scope="module")
def busybox(registry):
    return registry.push("busybox:1", images.busybox(), Env=["PATH=/bin"], Cmd=["sh"])


@pytest.fixture
def fake():
    with fake_registry() as registry:
        yield registry


@pytest.fixture
def name():
    return f"t{os.urandom(4).hex()}"


@pytest.fixture
def build(server, tmp_path, name):
    def build(dockerfile, *flags, **options):
        (tmp_path / "Dockerfile").write_bytes(dockerfile.encode())
        return server.cli("template", "build", name, tmp_path, "--offline", *flags, **options)

    return build
