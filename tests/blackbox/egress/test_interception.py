"""An allowlist of names is enforced inside TLS by default, and clients do not notice."""

import concurrent.futures
import contextlib
import shutil
import ssl
import subprocess
import sys
import threading

import grpc
import h2.config
import h2.connection
import h2.events
import pytest

from harness import TIMEOUT, images, until
from harness.e2b_wire import Box
from harness.egress import (
    SECRET,
    Doorstep,
    basic,
    injecting,
    log_of,
    policy,
    probe,
    register,
    set_policy,
)
from harness.internet import SHARED, inside

FRONT = (
    "curl -sS -H Host:evil.test -o /dev/null -w '%{http_code}/%{http_version} ' https://good.test"
)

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

JAVA_CLIENT = """class Get { public static void main(String[] urls) throws Exception {
  java.net.URI.create(urls[0]).toURL().openStream().transferTo(System.out); } }"""


@pytest.fixture(scope="module")
def box(server):
    return server.create(network_policy=policy("good.test"))


@pytest.fixture
def door(box, tmp_path):
    return Doorstep(box, tmp_path)


def test_fronting_is_refused_unless_interception_is_off(sites, server):
    def front(*flags):
        both = f"{FRONT} --http1.1 -k; {FRONT} -k"
        return server.cli("run", "--allow", "good.test", *flags, "--", "sh", "-c", both).stdout

    assert front() == "403/1.1 403/2 "
    listed = {"denyOut": ["0.0.0.0/0"], "allowOut": ["good.test"]}
    through_e2b = Box.create(server, network=listed)
    assert through_e2b.output(FRONT) == "403/2 "
    through_e2b.kill()
    assert sites.connections == []

    assert front("--no-intercept") == "200/1.1 200/1.1 "
    through_e2b = Box.create(server, network=listed, metadata={"space.tls_interception": "off"})
    assert through_e2b.output(f"{FRONT} -k") == "200/1.1 "
    through_e2b.kill()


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

    def status(self, authority, *more):
        self.start(authority, *more)
        while True:
            for event in self.receive():
                if isinstance(event, h2.events.ResponseReceived):
                    return int(dict(event.headers)[":status"])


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
    for stream in (None, wanted):
        client.h2.increment_flow_control_window(1 << 30, stream)
    events = []
    while not any(isinstance(event, h2.events.StreamEnded) for event in events[-2:]):
        events += [event for event in client.receive() if getattr(event, "stream_id", 0) == wanted]
    site.stop(0).wait()
    size = sum(len(event.data) for event in events if isinstance(event, h2.events.DataReceived))
    assert size == len(message) + 5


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


def test_other_protocols_are_relayed_inside_tls_but_cannot_carry_http(sites, box):
    def talk(port, steps, more=""):
        return probe(box, f"(p := dial('good.test', {port}, sni='good.test'{more}), {steps})[-1]")

    assert talk(465, "p.recv(99)") == b"220 ready\n"
    ping = "p.send(b'*1\\r\\n'), p.recv(99)"
    assert talk(6380, ping) == b"+*1\r\n"
    assert talk(6380, f"{ping}, p.selected_alpn_protocol()", ", alpn='postgresql'") == "postgresql"
    assert probe(box, "say('good.test', 9200, get('good.test'), sni='good.test')")[9:12] == "200"

    sites.forget()
    for port, junk, alpn in [
        (9200, "", None),
        (9200, "\x0b", None),
        (443, "\x0b", "postgresql"),
        (443, "", "made-up"),
        (443, "", "spdy/3"),
        (443, "", "http/1.0"),
    ]:
        for request in ("get('evil.test')", "b'GET https://evil.test/\\r\\n\\r\\n'"):
            call = f"{port}, {junk.encode()!r} + {request}, sni='good.test', alpn={alpn!r}"
            answer = probe(box, f"say('good.test', {call})")
            assert answer[:10] in ("", "cut", "HTTP/1.1 4")
    assert sites.requests == []


@pytest.mark.parametrize("change", ["interception", "replay"])
def test_a_change_of_policy_cuts_tls_that_was_relayed_unread(server, create, change):
    images.succeeds(server.cli("run", "--allow=good.test", "--record=nothing", "--", "true"))
    sandbox = create(network_policy=policy("good.test", tls_interception="off"))
    held = sandbox.start("sleep 999 | (openssl s_client -quiet good.test:465; echo cut)")
    held.until_output(b"220 ready")
    set_policy(sandbox, {"replay": "nothing"} if change == "replay" else policy("good.test"))
    held.until_output(b"cut")


def test_the_log_names_the_exemption_for_a_client_that_pins_its_roots(sites, server, create):
    sandbox = create(network_policy=policy("good.test"))
    images.succeeds(server.cli("cp", sites.certificate, f"{sandbox.id}:own.pem"))
    pinned = "curl -sS --cacert own.pem --capath /nowhere https://good.test"
    assert sandbox.run(pinned).exit["exit_code"] == 60
    exemption = until(lambda: log_of(sandbox)[-1]["exempt_with"], "the log")
    assert exemption == {"domain": "good.test", "port": 443}
    assert "--exempt good.test" in server.cli("egress", "log", sandbox.id).stdout
    set_policy(sandbox, policy("good.test", tls_interception_exemptions=[exemption]))
    sandbox.output(pinned)


def test_a_java_that_is_unpacked_after_the_boot_trusts_the_gateway(server, create, tmp_path):
    (tmp_path / "Get.java").write_text(JAVA_CLIENT)
    modules = "java.base,jdk.crypto.ec"
    subprocess.run(["jlink", "--add-modules", modules, "--output", tmp_path / "java"], check=True)
    subprocess.run(["javac", "-d", tmp_path / "java", tmp_path / "Get.java"], check=True)
    sandbox = create(env={"JAVA_TOOL_OPTIONS": "-Xss1m"})
    images.succeeds(server.cli("cp", tmp_path / "java", f"{sandbox.id}:java"))
    assert sandbox.output("echo $JAVA_TOOL_OPTIONS") == "-Xss1m\n"
    sandbox.do("pause")
    set_policy(sandbox, policy("good.test"))
    sandbox.do("resume")
    for prefix in ("", "sudo"):
        assert (
            sandbox.output(f"{prefix} java/bin/java -cp java Get https://good.test/zeros/3")
            == "\0\0\0"
        )


def test_an_image_with_its_own_roots_or_with_none(sites, server, create, tmp_path):
    shutil.copy(sites.certificate, tmp_path / "own.pem")
    opens = "u.urlopen('https://good.test'); u.urlopen('https://other.test')"
    fetch = f'python3 -c "import urllib.request as u; {opens}"'
    exempt = policy(
        "good.test", "other.test", tls_interception_exemptions=[{"domain": "other.test"}]
    )
    for name, steps in {
        "own": "COPY own.pem /own.pem\nRUN chmod 644 /own.pem\nENV SSL_CERT_FILE=/own.pem",
        "none": "RUN rm -r /etc/ssl/certs",
    }.items():
        (tmp_path / "Dockerfile").write_text(f"FROM template://seed\nUSER root\n{steps}\n")
        images.succeeds(server.cli("template", "build", name, tmp_path, "--offline"))
        create(template=name, network_policy=exempt).output(fetch)
    # As under Docker, programs then use the roots that they ship with.
    plain = create(template="none", network_policy=policy(default="allow"))
    assert (
        plain.output("echo $SSL_CERT_FILE$REQUESTS_CA_BUNDLE; ls /etc/ssl | grep certs; true")
        == "\n"
    )
