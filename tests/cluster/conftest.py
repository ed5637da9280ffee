import pytest

from harness import TIMEOUT, until
from harness.cluster import Cluster
from harness.faults import LEASE


@pytest.fixture(scope="session")
def shared():
    """The shared cluster. It has no pool or spare engines, so every machine belongs to a test."""
    settings = {"--node-lease": f"{LEASE}s", "--seed-pool": 0, "--spare-engines": 0}
    with Cluster("gvisor", settings) as cluster:
        cluster.sites = cluster.add_sites()
        for role in (*cluster.controllers, *cluster.apis):  # So that webhooks reach the sites.
            role.flags["--egress-allow-private"] = cluster.sites_address
        yield cluster.start()


@pytest.fixture
def cluster(shared):
    """The cluster, for a test that may break it.

    Afterwards it must recover and free all machines.
    """
    yield shared
    try:
        shared.repair()
        for worker in shared.workers:
            shared.node_action(worker, "undrain")
            shared.node_action(worker, "uncordon")
        for sandbox in shared.sandboxes():
            sandbox.delete()
        until(lambda: not any(map(shared.machines.on, shared.workers)), "the machines to go")
        shared.machines.assert_none_ran_twice()
    finally:
        print(shared.unread_log())


@pytest.fixture
def _long_lease(cluster):
    """Lengthens the node lease, for faults that must end before it expires even on a slow host."""
    cluster.set_lease(TIMEOUT)
    yield
    cluster.repair()
    cluster.set_lease(LEASE)


@pytest.fixture
def api(cluster):
    return cluster.api
