"""One sandbox runs all the programs of a file, and is suspended, woken and forked once.

A fixture whose name starts with `running_` starts a program before all that. A test that also takes
`box` then runs twice: in the woken sandbox, and in its fork.
"""

import contextlib
import http.server
import threading

import pytest

from harness.egress import policy
from harness.internet import SHARED, inside
from harness.server import SYSTEM_DIR, Server
from harness.sites import Sites

MIRROR_HOST, MIRROR_PORT = "good.test", 8080


class Mirror(http.server.SimpleHTTPRequestHandler):
    def __init__(self, *arguments):
        super().__init__(*arguments, directory=SYSTEM_DIR / "mirror")

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def mirror(namespace):
    with inside(namespace):
        server = http.server.ThreadingHTTPServer((SHARED, MIRROR_PORT), Mirror)
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield
        server.shutdown()


@pytest.fixture(scope="session")
def sites():
    """An isolated network, because a browser contacts its vendor."""
    with Sites.alone() as sites, mirror(sites.namespace):
        yield sites


@pytest.fixture(scope="session")
def server(sites):
    with contextlib.closing(Server("gvisor", env=sites.settings)) as server:
        yield server.start()


@pytest.fixture(scope="module")
def original(server):
    sandbox = server.create(
        resources={"vcpu": 2, "memory_mib": 2048}, network_policy=policy(MIRROR_HOST)
    )
    source = f"deb [trusted=yes] http://{MIRROR_HOST}:{MIRROR_PORT} ./"
    sandbox.output(f"echo '{source}' | sudo tee /etc/apt/sources.list && sudo apt update")
    yield sandbox
    for member in server.sandboxes():
        member.delete()


@pytest.fixture(scope="module")
def family(request, original):
    tests = (test for test in request.session.items if test.module is request.module)
    wanted = (name for test in tests for name in test.fixturenames)
    for name in dict.fromkeys(name for name in wanted if name.startswith("running_")):
        # pytest caches a fixture's failure, and reports it only for the tests that use that
        # fixture.
        with contextlib.suppress(Exception):
            request.getfixturevalue(name)
    original.suspend()
    original.do("wake")
    return {"woken": original, "fork": original.fork(1)[0]}


@pytest.fixture(params=["woken", "fork"])
def box(request, family):
    return family[request.param]


@pytest.fixture
def woken(family):
    return family["woken"]


@pytest.fixture(autouse=True)
def _server_log(server):
    """Prints the server's new log lines, which pytest shows if the test fails."""
    yield
    print(server.unread_log())
