import pytest

from harness.server import Server


def pytest_addoption(parser):
    parser.addoption("--engine", default="gvisor", choices=["gvisor", "qemu", "firecracker"])


@pytest.fixture(scope="session")
def engine(request):
    return request.config.getoption("--engine")


@pytest.fixture(scope="session")
def server(engine):
    """Shared, so a test must not stop it. Its creates meet slots, spares and neither."""
    server = Server(engine, "--seed-pool=1", "--spare-engines=1")
    try:
        yield server.start()
    finally:
        server.close()


@pytest.fixture
def api(server):
    return server.api


@pytest.fixture(scope="session")
def box(server):
    """Shared, because a boot can be slow, so a test must leave it usable."""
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
    """Makes servers, not yet started, that the test may treat as it likes."""
    made = []

    def new_server(*flags, engine=engine, env=None):
        made.append(Server(engine, *flags, env=env))
        return made[-1]

    yield new_server
    for server in made:
        server.close()
