import pytest

from harness import PATIENCE, until
from harness.cluster import Cluster
from harness.faults import LEASE


@pytest.fixture(scope="session")
def shared():
    """The shared cluster. It has no pool or spare engines, so every machine belongs to a test."""
    settings = {"--node-lease": f"{LEASE}s", "--seed-pool": 0, "--spare-engines": 0}
    with Cluster("gvisor", settings) as cluster:
        cluster.sites = cluster.add_sites()
        yield cluster.start()


@pytest.fixture
def cluster(shared):
    """The cluster, for a test that may break it.

    Afterwards it must recover and free all machines.
    """
    yield shared
    try:
        shared.mend()
        for worker in shared.workers:
            shared.order(worker, "undrain")
            shared.order(worker, "uncordon")
        for sandbox in shared.sandboxes():
            sandbox.delete()
        until(lambda: not any(map(shared.machines.on, shared.workers)), "the machines to go")
        shared.machines.assert_none_ran_twice()
    finally:
        print(shared.news())


@pytest.fixture
def _long_lease(cluster):
    """Lengthens the node lease, for faults that must end before it expires even on a slow host."""
    cluster.set_lease(PATIENCE)
    yield
    cluster.mend()
    cluster.set_lease(LEASE)


@pytest.fixture
def api(cluster):
    return cluster.api
