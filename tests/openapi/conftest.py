import socket

import pytest

from harness.server import Server


@pytest.fixture(scope="module")
def server():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "use tests/openapi/run"
    server = Server("gvisor", "--node-memory-mib=1024")  # A made-up pool may be large.
    try:
        yield server.start()
    finally:
        server.close()
