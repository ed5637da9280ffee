"""Requests that far exceed the limits in docs/limits.md, with the server's memory capped."""

import contextlib
import gzip
import http.client
import itertools
import json
import resource
import socket
import struct
from urllib.parse import urlsplit

import pytest

from harness import TIMEOUT, host
from harness.e2b_wire import Box
from harness.egress import policy
from harness.server import Server

pytestmark = pytest.mark.one_machine("it caps the server's memory")

MIB = 1 << 20


@pytest.fixture(scope="module")
def capped(engine):
    server = Server(engine)
    try:
        box, e2b = server.start().create(), Box.create(server)
        data = int(host.status(server.process.pid)["VmData"].split()[0]) * 1024
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (data + 256 * MIB,) * 2)
        yield server, box, e2b
        assert box.output("echo well") == "well\n"
    finally:
        server.close()


def connect(url):
    return socket.create_connection((urlsplit(url).hostname, urlsplit(url).port), TIMEOUT)


def send_until_answered(url, head, piece):
    """Sends `head`, then repeats `piece` up to a GiB or until the server responds.

    Returns the response.
    """
    with connect(url) as connection:
        connection.sendall(head)
        for _ in range(1024 * MIB // len(piece)):
            with contextlib.suppress(BlockingIOError):
                connection.setblocking(False)
                connection.recv(1, socket.MSG_PEEK)
                break
            connection.settimeout(TIMEOUT)
            connection.sendall(piece)
        connection.settimeout(TIMEOUT)
        answer = http.client.HTTPResponse(connection)
        answer.begin()
        return answer.status, answer.read().decode()


def post(server, path, *headers):
    lines = [f"POST {path} HTTP/1.1", "Host: x", f"Authorization: Bearer {server.api.token}"]
    lines += ["Idempotency-Key: limits", *headers]
    return "".join(f"{line}\r\n" for line in lines).encode()


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


JSON, CHUNKED = "Content-Type: application/json", "Transfer-Encoding: chunked"


@pytest.mark.parametrize(
    ("path", "headers", "piece", "limit"),
    [
        ("/v1/sandboxes", [], b"X: " + b"y" * 1000 + b"\r\n", "98304"),
        ("/v1/sandboxes", [JSON, f"Content-Length: {1 << 40}", ""], b" " * MIB, "2097152"),
        ("/v1/sandboxes", [JSON, CHUNKED, ""], chunk(b" " * MIB), "2097152"),
        ("/sandboxes", [JSON, CHUNKED, ""], chunk(b" " * MIB), "2097152"),
        ("/auth/v1/sessions", [JSON, CHUNKED, ""], chunk(b" " * MIB), "16384"),
        ("BOX/files:write", [JSON, CHUNKED, ""], chunk(b" " * MIB), "bytes"),
    ],
    ids=["headers", "declared", "native", "e2b", "login", "write"],
)
def test_an_endless_request_is_refused_by_its_limit(capped, path, headers, piece, limit):
    server, box, _ = capped
    status, text = send_until_answered(
        server.api.url, post(server, path.replace("BOX", box.path), *headers), piece
    )
    assert (status, limit in text) == (413, True), text


def test_endless_e2b_streams_are_refused(capped):
    server, _, e2b = capped

    def refusal(path, kind, start, piece, *more):
        head = post(
            server,
            path,
            f"X-Access-Token: {e2b.token}",
            f"Content-Type: {kind}",
            CHUNKED,
            *more,
            "",
        )
        return send_until_answered(server.data_plane_url, head + chunk(start), chunk(piece))[1]

    endless = struct.pack(">BI", 0, 2**32 - 1)
    assert "4194304" in refusal(
        "/process.Process/Start", "application/connect+json", endless, bytes(MIB)
    )
    form = "multipart/form-data; boundary=b"
    assert "16384" in refusal("/files?path=x", form, b"--b\r\nX: ", b"y" * MIB)


def test_a_gzip_bomb_costs_only_the_sandboxs_own_disk(capped):
    _, _, e2b = capped
    headers = {"Content-Type": "application/octet-stream", "Content-Encoding": "gzip"}
    e2b.envd("POST", "/files?path=bomb", gzip.compress(bytes(300 * MIB), 1), headers).expect(200)
    assert e2b.output("stat -c %s bomb; rm bomb") == f"{300 * MIB}\n"


def doubling():
    lines = (f"ARG V{n + 1}=${{V{n}}}${{V{n}}}\n" for n in range(60))
    return "ARG V0=x\n" + "".join(lines) + "FROM $V60"


@pytest.mark.parametrize(
    ("path", "body", "words"),
    [
        ("/v1/sandboxes", b"[" * MIB, "deep"),
        (
            "/v1/sandboxes",
            {"template": "seed", "env": {f"K{n}": "" for n in range(100_000)}},
            "10000",
        ),
        (
            "/v1/sandboxes",
            {"template": "seed", "network_policy": policy(*["a.test"] * 50_000)},
            "network_policy",
        ),
        ("BOX/commands", {"command": [""] * 400_000}, "2097152"),
        ("BOX:fork", {"count": 10**9}, "to 100,"),
        ("BOX/files:read", {"path": "/dev/zero", "length": 1 << 40}, "length"),
        ("/v1/templates/t/builds", {"dockerfile": "FROM " + "${A:-" * 40_000}, "deep"),
        ("/v1/templates/t/builds", {"dockerfile": doubling()}, "long"),
    ],
    ids=["nesting", "env", "policy", "arguments", "fork", "read", "braces", "doubling"],
)
def test_a_small_request_that_expands_hugely_is_refused(capped, path, body, words):
    server, box, _ = capped
    reply = server.api.post(path.replace("BOX", box.path), body)
    assert (reply.status in (400, 413), words in reply.json["message"]) == (True, True), reply.body


def test_a_thousand_slow_clients_hold_up_no_one(capped):
    server, box, _ = capped
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    # Each client announces the largest allowed body, and sends almost none of it.
    starts = [
        b"",
        b"GET /healthz HT",
        post(server, "/v1/sandboxes", JSON, f"Content-Length: {2 * MIB}", "") + b"{",
    ]
    with contextlib.ExitStack() as stack:
        for start in itertools.islice(itertools.cycle(starts), 1100):
            stack.enter_context(connect(server.api.url)).sendall(start)
        assert box.output("echo served") == "served\n"
        assert json.loads(server.api.get("/v1/sandboxes").body)["data"]
        # The server now has descriptors above 1,023, which select() cannot handle. Setting up a
        # sandbox's network must still work.
        server.create(network_policy=policy("a.test")).delete()
