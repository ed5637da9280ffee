import pytest

from harness import PATIENCE, until
from harness.cluster import Cluster
from harness.faults import LEASE


@pytest.fixture(scope="session")
def shared():
    """With nothing made ahead of time, so that every machine is one that a test asked for."""
    settings = {"--node-lease": f"{LEASE}s", "--seed-pool": 0, "--spare-engines": 0}
    with Cluster("gvisor", settings) as cluster:
        cluster.sites = cluster.add_sites()
        yield cluster.start()


@pytest.fixture
def cluster(shared):
    """A test may break it. Afterwards it must mend, and let go of every machine."""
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
    """For a fault that must end within the lease, however slow the machine."""
    cluster.set_lease(PATIENCE)
    yield
    cluster.mend()
    cluster.set_lease(LEASE)


@pytest.fixture
def api(cluster):
    return cluster.api
