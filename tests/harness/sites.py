"""Mock DNS, web, git, package, mail and proxy servers, which record what they receive."""

import base64
import contextlib
import hashlib
import http.server
import io
import json
import os
import socket
import socketserver
import ssl
import struct
import subprocess
import tempfile
import threading
import zipfile
from pathlib import Path

from harness import TIMEOUT, until
from harness.internet import (
    NODE,
    OTHER,
    PRIVATE,
    RESOLVER,
    SHARED,
    inside,
    internet,
    make_certificate,
)

ZONE = {
    "good.test": SHARED,
    "evil.test": SHARED,
    "a.b.good.test": SHARED,
    "long.good.test": SHARED,
    "other.test": OTHER,
    "forged.test": SHARED,
    "private.good.test": PRIVATE,
    "node.good.test": NODE,
    "alias.good.test": "evil.test",
}


def encoded(name):
    return b"".join(bytes([len(label)]) + label.encode() for label in name.split(".")) + b"\0"


def text_record(text):
    return bytes([len(text)]) + text


# The records that are no address, by name and type.
RECORDS = {
    ("_mongodb._tcp.good.test", 33): [struct.pack(">3H", 0, 0, 27017) + encoded("a.b.good.test")],
    ("good.test", 16): [text_record(b"replicaSet=one")],
    ("good.test", 15): [struct.pack(">H", 10) + encoded("a.b.good.test")],
    ("a.b.good.test", 16): [text_record(b"%d" % number * 200) for number in range(5)],
}


class Dns(socketserver.BaseRequestHandler):
    def handle(self):
        is_udp = isinstance(self.request, tuple)
        query = self.request[0] if is_udp else self.request.recv(4096)[2:]
        question, labels, at = query[12 : query.index(b"\0", 12) + 5], [], 0
        while length := question[at]:
            labels.append(question[at + 1 : at + 1 + length].decode())
            at += 1 + length
        name, records = ".".join(labels), []
        self.server.sites.lookups.append(name)
        (wanted,) = struct.unpack(">H", question[-4:-2])
        for data in RECORDS.get((name, wanted), []):
            records.append(encoded(name) + struct.pack(">HHIH", wanted, 1, 9999, len(data)) + data)
        flags = 0x8180 if name in ZONE or records else 0x8183
        if name == "long.good.test" and is_udp:
            flags, name = 0x8380, None
        while value := ZONE.get(name):
            kind, data = (5, encoded(value)) if value in ZONE else (1, socket.inet_aton(value))
            records.append(encoded(name) + struct.pack(">HHIH", kind, 1, 9999, len(data)) + data)
            name = value
        answer = (
            query[:2]
            + struct.pack(">5H", flags, 1, len(records), 0, 0)
            + question
            + b"".join(records)
        )
        if is_udp:
            self.request[1].sendto(answer, self.client_address)
        else:
            self.request.sendall(struct.pack(">H", len(answer)) + answer)


def wheel():
    files = {
        "hello.py": "print('installed')",
        "hello-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: hello\nVersion: 1.0\n",
        "hello-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        "hello-1.0.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


class Web(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        pieces = []
        while size := int(self.rfile.readline(), 16):
            pieces.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(pieces)

    def reply(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in ({"Content_Length": len(body)} | headers).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def answer(self):
        sites, body, login = self.server.sites, self.body(), self.headers["Authorization"]
        self.received = body
        sites.requests.append((self.command, self.headers["Host"], self.path, login))
        if self.path.startswith("/private/") and login != sites.login:
            self.reply(b"who are you?", 401)
        elif page := sites.pages.get(self.path):
            page(self)
        elif self.path.startswith("/private/repo.git"):
            self.git(body)
        elif self.path == "/private/simple/hello/":
            self.reply(
                b'<a href="/private/hello-1.0-py3-none-any.whl">hello</a>', Content_Type="text/html"
            )
        elif self.path.startswith("/to/"):
            self.reply(b"", 302, Location=self.path.removeprefix("/to/"))
        elif self.path.endswith(".whl"):
            self.reply(wheel())
        elif self.path.endswith("/echo"):
            self.echo(login)
        elif self.path == "/events":
            self.wfile.write(
                b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\ndata: one\n\n"
            )
            self.close_connection = sites.gate.wait(TIMEOUT)
            self.wfile.write(b"data: two\n\n")
        elif self.headers["Upgrade"]:
            self.wfile.write(
                b"HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n"
            )
            self.close_connection = self.wfile.write(self.rfile.readline().upper())
        else:
            self.reply(
                bytes(int(self.path[7:]))
                if self.path.startswith("/zeros/")
                else f"{len(body)} {hashlib.sha1(body).hexdigest()}\n".encode()
            )

    do_GET = do_HEAD = do_POST = do_PUT = answer

    def serve_file(self, body, headers):
        """Replies with a file, or with 304 if the client has it."""
        tag = f'"{hashlib.sha1(body).hexdigest()}"'
        if self.headers["If-None-Match"] == tag:
            return self.reply(b"", 304, ETag=tag)
        if self.command != "HEAD":
            self.server.sites.downloads.append(self.path)
        return self.reply(body, **{"ETag": tag} | headers)

    def echo(self, login):
        """Echoes the login in a header, and in a chunked body that splits each secret across
        chunks.
        """
        password = base64.b64decode(login.split()[1]).decode().partition(":")[2]
        self.wfile.write(
            f"HTTP/1.1 200 OK\r\nX-Seen: {login}\r\nTransfer-Encoding: chunked\r\n\r\n".encode()
        )
        for byte in json.dumps([login, password]).encode():
            self.wfile.write(b"1\r\n%c\r\n" % byte)
        self.wfile.write(b"0\r\n\r\n")

    def git(self, body):
        path, _, query = self.path.removeprefix("/private").partition("?")
        env = {
            "GIT_PROJECT_ROOT": self.server.sites.folder,
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers["Content-Type"] or "",
            "PATH": os.environ["PATH"],
        }
        head, _, output = subprocess.check_output(
            ["git", "http-backend"], input=body, env=env
        ).partition(b"\r\n\r\n")
        self.reply(output, **dict(line.split(": ") for line in head.decode().splitlines()))


class Mail(socketserver.StreamRequestHandler):
    """A server that sends first, and replies only after the client has half-closed."""

    def handle(self):
        self.wfile.write(b"220 ready\n")
        self.wfile.write(self.rfile.read().upper())


class Database(socketserver.StreamRequestHandler):
    """A server that waits for its client, and answers each line."""

    def handle(self):
        for line in self.rfile:
            self.wfile.write(b"+" + line)


class Proxy(socketserver.StreamRequestHandler):
    def handle(self):
        head = b"".join(iter(self.rfile.readline, b"\r\n")).decode()
        self.server.sites.tunnels.append(head)
        host, port = head.split()[1].split(":")
        with socket.create_connection((ZONE.get(host, host), int(port))) as site:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            site.sendall(self.request.recv(65536))
            while data := site.recv(65536):
                self.wfile.write(data)


class Listener(socketserver.ThreadingTCPServer):
    daemon_threads, allow_reuse_address, request_queue_size, tls = True, True, 128, None

    def finish_request(self, request, address):
        self.sites.connections.append(request.getsockname())
        with contextlib.suppress(OSError):
            super().finish_request(
                self.tls.wrap_socket(request, server_side=True) if self.tls else request, address
            )


class Receiver:
    """Keeps what is posted to `url`, as (headers, body), and answers with `status`.

    While `status` is None, it does not answer.
    """

    def __init__(self):
        self.path, self.status, self.posts = f"/hooks/{os.urandom(4).hex()}", 204, []
        self.url = f"http://{SHARED}{self.path}"

    def answer(self, web):
        status = self.status
        self.posts.append((web.headers, web.received))
        if status is None:
            web.close_connection = not web.rfile.read()
        else:
            web.reply(b"", status)

    def until(self, kind):
        """Returns the first post of an event of this type."""
        posts = lambda: [post for post in self.posts if json.loads(post[1])["type"] == kind]  # noqa: E731
        return until(posts, f"a post of {kind}")[0]


class Sites:
    def __init__(self, namespace, folder):
        self.namespace, self.folder = namespace, folder
        self.login, self.gate = None, threading.Event()
        self.connections, self.requests, self.lookups, self.tunnels = [], [], [], []
        # The functions that answer some paths, and the paths whose whole file has been sent.
        self.pages, self.downloads = {}, []
        self.certificate = make_certificate(
            folder, "sites", "good.test", "*.good.test", "evil.test", "other.test"
        )
        self.resolv_conf = folder / "resolv.conf"
        self.resolv_conf.write_bytes(b"\xef\xbb\xbfnameserver\t%s\r\n" % RESOLVER.encode())
        with inside(namespace):
            self.servers = [socketserver.UDPServer((RESOLVER, 53), Dns)]
            self.servers += [
                Listener(("", port), handler)
                for port, handler in [
                    (53, Dns),
                    (25, Mail),
                    (3128, Proxy),
                    (80, Web),
                    (8000, Web),
                    (5432, Database),
                ]
            ]
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(self.certificate)
            tls.set_alpn_protocols(["http/1.1", "postgresql"])
            for port, handler in [(443, Web), (9200, Web), (465, Mail), (6380, Database)]:
                self.servers.append(Listener(("", port), handler))
                self.servers[-1].tls = tls
            for server in self.servers:
                server.sites = self
                threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()

    @classmethod
    @contextlib.contextmanager
    def alone(cls):
        """Moves the caller into an isolated network that has only these sites, and yields them."""
        with tempfile.TemporaryDirectory() as folder, internet() as namespace:
            Path(folder).chmod(0o755)  # The unprivileged gateway reads resolv.conf here.
            with contextlib.closing(cls(namespace, Path(folder))) as sites:
                yield sites

    @property
    def settings(self):
        """The environment variables that a server needs to reach these sites."""
        return {
            "SPACE_EGRESS_RESOLV_CONF": str(self.resolv_conf),
            "SSL_CERT_FILE": str(self.certificate),
        }

    def publish(self, path, body, **headers):
        self.pages[path] = lambda web: web.serve_file(body, headers)

    def receiver(self):
        """Returns a new receiver of webhooks."""
        receiver = Receiver()
        self.pages[receiver.path] = receiver.answer
        return receiver

    def publish_repository(self, files):
        """Serves `files` as a git repository at https://good.test/private/repo.git."""
        work = self.folder / "repo.git"
        work.mkdir()
        for name, text in files.items():
            (work / name).write_text(text)
        git = ["git", "-C", work, "-c", "user.name=t", "-c", "user.email=t@example.test"]
        for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "first"]):
            subprocess.run(git + command, check=True)

    @contextlib.contextmanager
    def listening_to_all(self):
        """Yields a function that returns the bytes of every packet that has reached the sites."""
        every_protocol = socket.htons(3)
        with inside(self.namespace):
            tap = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, every_protocol)
        with tap, tap.makefile("rb", buffering=0) as packets:
            tap.setblocking(False)
            yield packets.readall

    def forget(self):
        for notes in (self.connections, self.requests, self.lookups, self.tunnels, self.downloads):
            notes.clear()

    def close(self):
        for server in self.servers:
            server.shutdown()
            server.server_close()
