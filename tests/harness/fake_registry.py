"""A registry whose answers a test chooses, for the faults and logins that a real one lacks."""

import contextlib
import http.server
import json
import threading
from dataclasses import dataclass, field

from harness.images import image_blobs


@dataclass
class Answer:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    breaks_after: int | None = None  # The connection is closed after this many bytes of the body.


class FakeRegistry:
    """Serves the images given to `add`, unless `intercept(request)` returns an Answer."""

    def __init__(self, port):
        self.host = f"127.0.0.1:{port}"
        self.documents = {}
        self.requests = []
        self.tunnel_tls = None
        self.intercept = lambda _: None

    def add(self, tag, *layers, **options):
        index, blobs = image_blobs(*layers, **options)
        self.documents |= {tag: index, **blobs}
        return f"{self.host}/app:{tag}"

    def requests_for(self, name):
        return [request for request in self.requests if request.path.endswith(name)]

    def answer(self, request):
        self.requests.append(request)
        if answer := self.intercept(request):
            return answer
        body = self.documents.get(request.path.rpartition("/")[2])
        if body is None:
            return Answer(404, json.dumps({"errors": [{"message": "it is unknown"}]}).encode())
        if wanted := request.headers["Range"]:
            return Answer(206, body[int(wanted.removeprefix("bytes=").rstrip("-")) :])
        return Answer(200, body)


class Handler(http.server.BaseHTTPRequestHandler):
    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        answer = self.server.registry.answer(self)
        self.send_response_only(answer.status)
        for header in {"Content-Length": len(answer.body), **answer.headers}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(answer.body[: answer.breaks_after])

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers["Content-Length"]))
        self.do_GET()

    def do_CONNECT(self):
        """Acts as a proxy, and then as the registry at the other end of the tunnel."""
        if not self.server.registry.tunnel_tls:
            self.send_error(501)
            return
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        with self.server.registry.tunnel_tls.wrap_socket(
            self.connection, server_side=True
        ) as inner:
            Handler(inner, self.client_address, self.server)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def fake_registry(tls=None):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.registry = FakeRegistry(server.server_port)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.registry
        finally:
            server.shutdown()
