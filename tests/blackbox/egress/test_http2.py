"""HTTP/2 and gRPC work through the gateway, and no stream holds up another."""

import concurrent.futures
import contextlib
import ssl
import sys
import threading

import grpc
import h2.config
import h2.connection
import h2.events
import h2.settings
import pytest

from harness import TIMEOUT, until
from harness.egress import (
    SECRET,
    Doorstep,
    basic,
    injecting,
    log_of,
    policy,
    register,
)
from harness.internet import SHARED, inside
from harness.sites import Listener

GRPC_CLIENT = """
import grpc, queue, sys
roots = grpc.ssl_channel_credentials(open("anchor.pem", "rb").read())
channel = grpc.secure_channel("good.test:50051", roots)
answer, call = channel.unary_unary("/private/Who").with_call(b"")
print(answer.decode(), dict(call.trailing_metadata())["seen"], sep="|")
try:
    channel.unary_unary("/private/Missing")(b"")
except grpc.RpcError as error:
    print(error.code().name)
try:
    channel.unary_unary("/private/Who")(b"", compression=grpc.Compression.Gzip)
except grpc.RpcError as error:
    print(error.code().name)
turns = queue.Queue()
answers = channel.stream_stream("/private/Echo")(iter(turns.get, None))
for size in (1, 3_000_000, 2):
    turns.put(bytes(size))
    print(len(next(answers)))
turns.put(None)
print(list(answers))
"""


@pytest.fixture(scope="module")
def box(server):
    return server.create(network_policy=policy("good.test"))


@pytest.fixture
def door(box, tmp_path):
    return Doorstep(box, tmp_path)


def test_an_http2_client_reaches_a_site_that_has_only_http1(sites, box):
    assert box.output("curl -sS -w %{http_version} https://good.test/zeros/0") == "2"
    many = "curl -sSZ https://good.test/zeros/[300000-300019] | wc -c"
    assert int(box.output(many)) == sum(range(300000, 300020))
    sites.pages["/trailers"] = lambda web: web.wfile.write(
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\nSum: 7\r\n\r\n"
    )
    for version in ("--http1.1", "--http2"):
        assert "sum: 7" in box.output(f"curl -sS {version} -D- https://good.test/trailers")


def grpc_site(sites, methods):
    pem = sites.certificate.read_bytes()
    with inside(sites.namespace):
        site = grpc.server(
            concurrent.futures.ThreadPoolExecutor(32),
            [grpc.method_handlers_generic_handler("private", methods)],
        )
        site.add_secure_port(f"{SHARED}:50051", grpc.ssl_server_credentials([(pem, pem)]))
        site.start()
    return site


def test_grpc_has_trailers_streams_injection_and_masking(sites, server, create, tmp_path):
    logins = []

    def who(_, context):
        logins.append(dict(context.invocation_metadata())["authorization"])
        context.set_trailing_metadata([("seen", logins[-1])])
        return logins[-1].encode()

    methods = {
        "Who": grpc.unary_unary_rpc_method_handler(who),
        "Echo": grpc.stream_stream_rpc_method_handler(lambda messages, _: messages),
    }
    site = grpc_site(sites, methods)
    door = Doorstep(create(network_policy=injecting(register(server.api), port=50051)), tmp_path)
    lines = door.run(sys.executable, "-c", GRPC_CLIENT).splitlines()
    site.stop(0).wait()
    masked = "Basic " + "*" * len(basic(SECRET).split()[1])
    assert lines == [
        f"{masked}|{masked}",
        "UNIMPLEMENTED",
        "PERMISSION_DENIED",
        "1",
        "3000000",
        "2",
        "[]",
    ]
    assert logins == [basic(SECRET)]


class Http2Client:
    def __init__(self, door, port=443):
        self.socket = door.connect(SHARED, port, "good.test", "h2")
        lenient = h2.config.H2Configuration(validate_outbound_headers=False, header_encoding="utf8")
        self.h2 = h2.connection.H2Connection(lenient)
        self.h2.initiate_connection()

    def start(self, authority, *more):
        head = [(":method", "GET"), (":scheme", "https"), (":authority", authority), (":path", "/")]
        stream = self.h2.get_next_available_stream_id()
        self.h2.send_headers(stream, [*head, *more], end_stream=True)
        return stream

    def call(self, method):
        """Starts a gRPC call with an empty message."""
        head = [(":method", "POST"), (":scheme", "https"), (":authority", "good.test:50051")]
        head += [(":path", f"/private/{method}"), ("content-type", "application/grpc")]
        stream = self.h2.get_next_available_stream_id()
        self.h2.send_headers(stream, [*head, ("te", "trailers")])
        self.h2.send_data(stream, bytes(5), end_stream=True)
        return stream

    def receive(self):
        self.socket.sendall(self.h2.data_to_send())
        data = self.socket.recv(65536)
        assert data
        return self.h2.receive_data(data)

    def size_of(self, stream):
        """Reads that stream's body, and leaves the others unread."""
        for each in (None, stream):
            self.h2.increment_flow_control_window(1 << 28, each)
        events = []
        while not any(isinstance(event, h2.events.StreamEnded) for event in events[-2:]):
            events += [
                event for event in self.receive() if getattr(event, "stream_id", 0) == stream
            ]
        return sum(len(event.data) for event in events if isinstance(event, h2.events.DataReceived))

    def statuses(self, count):
        heads = []
        while len(heads) < count:
            heads += [e for e in self.receive() if isinstance(e, h2.events.ResponseReceived)]
        return [int(dict(head.headers)[":status"]) for head in heads]

    def status(self, authority, *more):
        self.start(authority, *more)
        return self.statuses(1)[0]


def test_a_response_that_ends_while_its_reader_stalls_is_not_repeated(sites, door):
    # With gRPC's prefix of 5 bytes, the message is one byte more than the client's window.
    window, is_stalled, has_ended = 65535, threading.Event(), threading.Event()

    def answer(_, context):
        context.add_callback(has_ended.set)
        yield bytes(window - 4)
        is_stalled.wait(TIMEOUT)

    site = grpc_site(sites, {"Get": grpc.unary_stream_rpc_method_handler(answer)})
    client = Http2Client(door, 50051)
    client.call("Get")
    events = []
    while not any(isinstance(event, h2.events.StreamEnded) for event in events):
        events += client.receive()
        size = sum(len(event.data) for event in events if isinstance(event, h2.events.DataReceived))
        if size == window and not is_stalled.is_set():
            is_stalled.set()
            assert has_ended.wait(TIMEOUT)
            for stream in (None, 1):
                client.h2.increment_flow_control_window(1 << 20, stream)
    site.stop(0).wait()
    assert size == window + 1


def test_streams_that_nobody_reads_do_not_hold_up_another(sites, door):
    message = bytes(8 << 20)
    site = grpc_site(sites, {"Get": grpc.unary_unary_rpc_method_handler(lambda *_: message)})
    client = Http2Client(door, 50051)
    *_, wanted = [client.call("Get") for _ in range(20)]
    size = client.size_of(wanted)
    site.stop(0).wait()
    assert size == len(message) + 5


class Http2Site(Listener):
    """Answers with the size that a request asks for, or else with one byte that has no end."""

    def __init__(self, sites, max_streams):
        with inside(sites.namespace):
            super().__init__((SHARED, 50052), self.serve)
        self.sites, self.max_streams, self.widest_window = sites, max_streams, 0
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(sites.certificate)
        self.tls.set_alpn_protocols(["h2"])
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def serve(self, peer, *_):
        site = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
        limit = {h2.settings.SettingCodes.MAX_CONCURRENT_STREAMS: self.max_streams}
        site.local_settings = h2.settings.Settings(client=False, initial_values=limit)
        site.initiate_connection()
        unsent = {}
        with peer:
            while data := peer.recv(65536):
                for event in site.receive_data(data):
                    if isinstance(event, h2.events.RequestReceived):
                        site.send_headers(event.stream_id, [(":status", "200")])
                        if size := dict(event.headers).get(b"size"):
                            unsent[event.stream_id] = int(size)
                        else:
                            site.send_data(event.stream_id, b"x")
                for stream in unsent:
                    unsent[stream] = self.send(site, stream, unsent[stream])
                peer.sendall(site.data_to_send())

    def send(self, site, stream, size):
        while size and (window := site.local_flow_control_window(stream)):
            self.widest_window = max(self.widest_window, window)
            piece = min(size, window, site.max_outbound_frame_size)
            size -= piece
            site.send_data(stream, bytes(piece), end_stream=size == 0)
        return size


@pytest.mark.parametrize(("max_streams", "connections"), [(100, 1), (8, 3)])
def test_idle_streams_neither_slow_nor_block_a_download(sites, door, max_streams, connections):
    with contextlib.closing(Http2Site(sites, max_streams)) as site:
        client = Http2Client(door, 50052)
        for _ in range(20):
            client.start("good.test:50052")
        assert client.statuses(20) == [200] * 20
        assert client.size_of(client.start("good.test:50052", ("size", "8000000"))) == 8000000
    assert site.widest_window > 512 << 10
    assert sites.connections.count(site.server_address) == connections


def test_each_streams_authority_is_checked(sites, door):
    client = Http2Client(door)
    assert [client.status(name) for name in ("good.test", "evil.test", "GOOD.test:443")] == [
        200,
        403,
        200,
    ]
    assert client.status("good.test", ("host", "evil.test")) == 400
    assert [request[1].lower() for request in sites.requests] == ["good.test", "good.test:443"]


def frame(kind, stream, payload, flags=0):
    return len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload


@pytest.mark.parametrize("attack", ["junk", "pings", "resets", "endless headers"])
def test_malformed_or_flooding_http2_closes_that_connection_only(box, door, attack):
    bystander, rogue = Http2Client(door), Http2Client(door)
    assert bystander.status("good.test") == rogue.status("good.test") == 200
    for _ in range(5000 if attack == "resets" else 0):
        rogue.h2.reset_stream(rogue.start("good.test"))
    data = {
        "junk": frame(1, 2, b"\xff" * 99, 4),
        "pings": frame(6, 0, bytes(8)) * 50_000,
        "resets": b"",
        "endless headers": frame(1, 9, b"") + frame(9, 9, b"") * 50_000,
    }[attack]
    with contextlib.suppress(ConnectionError, ssl.SSLError):
        rogue.socket.sendall(rogue.h2.data_to_send() + data)
        while rogue.socket.recv(65536):
            pass
    assert bystander.status("good.test") == 200
    until(lambda: any("HTTP/2" in (entry["error"] or "") for entry in log_of(box)[-3:]), "the log")
