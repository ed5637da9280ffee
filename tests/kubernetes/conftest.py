import os
from pathlib import Path

import pytest
from node import ADDRESS, Node
from release import Release, mark_as_kvm, pods, report

from harness import until
from harness.key_service import KeyService
from harness.minio import Minio
from harness.postgres import Postgres


def pytest_configure():
    if "SPACE_NODE_DIR" not in os.environ:
        raise pytest.UsageError(
            "these tests need namespaces of their own: use tests/kubernetes/run"
        )


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    result = (yield).get_result()
    if result.failed and "cluster" in item.fixturenames:
        result.sections.append(("the cluster", report()))


@pytest.fixture(scope="session")
def cluster():
    return Node(Path(os.environ["SPACE_NODE_DIR"])).start()


@pytest.fixture(scope="session")
def space(cluster):
    postgres = Postgres(ADDRESS)
    # The link lets tests/kubernetes/run remove PostgreSQL's folder, even if pytest is killed.
    (cluster.home / "postgres").symlink_to(postgres.home)
    minio = Minio(cluster.home / "minio", ADDRESS)
    minio.start()
    release = Release(cluster, postgres.start(), minio)
    release.use_image("1")
    mark_as_kvm()
    release.deploy()
    release.connect()
    release.until_worker()
    return release


@pytest.fixture(scope="session")
def sts(space):
    with KeyService(space.minio, ADDRESS) as service:
        yield service


@pytest.fixture(autouse=True)
def no_sandbox_is_left(request):
    """Deletes the sandboxes after each test, because the node may have room for only two."""
    space = request.getfixturevalue("space") if "space" in request.fixturenames else None
    yield
    if space:
        for sandbox in space.sandboxes():
            sandbox.delete()
        until(lambda: not pods("sandbox"), "the pods of the sandboxes to go")
