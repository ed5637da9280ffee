import os

import pytest

from harness.cluster import Cluster
from harness.server import Installation, Server

# With --cluster, a test that uses one of these fixtures is skipped, as if marked `one_machine`.
ONE_MACHINE = {
    "new_server": "it needs a server of its own",
    "all_sites": "it needs a server of its own, beside the mock sites",
    "registry": "its registry is on a loopback that the workers do not share",
}


def pytest_addoption(parser):
    parser.addoption("--engine", default="gvisor", choices=["gvisor", "qemu", "firecracker"])
    parser.addoption("--cluster", action="store_true", help="make the shared server a cluster")
    parser.addoption(
        "--in-container", metavar="NETWORK", help="run commands in a privileged container"
    )


def pytest_configure(config):
    Installation.in_container = config.getoption("--in-container")


def why_not_on_a_cluster(item):
    if marker := item.get_closest_marker("one_machine"):
        return marker.args[0]
    return next((why for name, why in ONE_MACHINE.items() if name in item.fixturenames), None)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    # These runs repeat what has run on gVisor on one machine.
    repeats = config.getoption("--in-container") or config.getoption("--cluster")
    if repeats or config.getoption("--engine") == "qemu":
        step = int(os.environ.get("SPACE_TEST_SLICE", "1"))
        config.hook.pytest_deselected(items=[item for at, item in enumerate(items) if at % step])
        items[:] = items[::step]
    if config.getoption("--cluster"):
        for item in items:
            if reason := why_not_on_a_cluster(item):
                item.add_marker(pytest.mark.skip(reason=f"not on a cluster: {reason}"))


@pytest.fixture(scope="session")
def engine(request):
    return request.config.getoption("--engine")


@pytest.fixture(scope="session")
def server(request, engine):
    """The server that most tests share, so a test must not stop it.

    It has one pool slot and one spare engine, so that creates go through the warm pool, the spare
    and the cold path.
    """
    if request.config.getoption("--cluster"):
        with Cluster(engine, {"--seed-pool": 1, "--spare-engines": 1}) as cluster:
            yield cluster.start()
            cluster.machines.assert_none_ran_twice()
        return
    server = Server(engine, "--seed-pool=1", "--spare-engines=1")
    try:
        yield server.start()
    finally:
        server.close()


@pytest.fixture(autouse=True)
def _server_logs(request):
    """Prints the server's new log lines, which pytest shows if the test fails."""
    server = request.getfixturevalue("server") if "server" in request.fixturenames else None
    yield
    if server:
        print(server.unread_log())


@pytest.fixture
def api(server):
    return server.api


@pytest.fixture(scope="session")
def box(server):
    """A sandbox that tests share because booting can be slow. A test must leave it usable."""
    return server.create(env={"FROM_SANDBOX": "sandbox", "BOTH": "sandbox"})


@pytest.fixture
def create(server):
    """Makes sandboxes that are deleted after the test."""
    made = []

    def create(**fields):
        made.append(server.create(**fields))
        return made[-1]

    yield create
    for sandbox in made:
        if server.api.get(sandbox.path).status == 200:
            sandbox.delete()


@pytest.fixture
def new_server(engine):
    """Makes private servers, not yet started, which the test may kill or reconfigure."""
    made = []

    def new_server(*flags, engine=engine, env=None):
        made.append(Server(engine, *flags, env=env))
        return made[-1]

    yield new_server
    for server in made:
        server.close()
