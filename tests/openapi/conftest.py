import socket

import pytest

from harness.server import Server


@pytest.fixture(scope="module")
def server():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "use tests/openapi/run"
    # Limit the memory, because a generated request may ask for a large pool.
    server = Server("gvisor", "--node-memory-mib=1024")
    try:
        yield server.start()
    finally:
        server.close()
