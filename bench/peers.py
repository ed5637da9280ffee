"""The peers that the benchmarks compare with: E2B's envd inside a sandbox, and Podman."""

import ctypes
import http.client
import json
import os
import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import rig

GUEST_IP = "169.254.0.21"
ENVD_PORT = 49983


def guest_connection(server: rig.Server, sandbox: str, port: int) -> http.client.HTTPConnection:
    """Connects straight to a port of the guest, from inside the sandbox's network namespace."""

    def make_socket() -> socket.socket:
        with Path(f"/proc/{rig.engine_pid(server, sandbox)}/ns/net").open() as namespace:
            if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0) != 0:
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        return socket.socket()

    deadline = time.monotonic() + 30
    while True:
        with ThreadPoolExecutor(1) as thread:  # The thread stays in the namespace until it ends.
            link = thread.submit(make_socket).result()
        if link.connect_ex((GUEST_IP, port)) == 0:
            break
        link.close()
        if time.monotonic() > deadline:
            raise TimeoutError(f"nothing listens on port {port} of the guest")
        time.sleep(0.05)
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection = http.client.HTTPConnection(GUEST_IP, port)
    connection.sock = link
    return connection


class EnvdClient:
    """Speaks envd's protocol on one connection, to the real envd or to SPACE's data plane."""

    def __init__(self, connection: http.client.HTTPConnection, token: str | None = None) -> None:
        self.connection = connection
        self.headers = {"Authorization": "Basic dXNlcjo="}  # The user "user".
        if token:
            self.headers["X-Access-Token"] = token

    @classmethod
    def of_envd(cls, server: rig.Server, sandbox: str, program: Path) -> "EnvdClient":
        """Copies envd into the sandbox, and starts it there."""
        server.upload(sandbox, "/tmp/envd", program.read_bytes(), "755")
        server.run(sandbox, "sh", "-c", "sudo /tmp/envd -isnotfc >/dev/null 2>&1 &")
        return cls(guest_connection(server, sandbox, ENVD_PORT))

    def open(
        self, method: str, path: str, body: bytes | None, content_type: str
    ) -> http.client.HTTPResponse:
        self.connection.request(method, path, body, self.headers | {"Content-Type": content_type})
        response = self.connection.getresponse()
        if response.status >= 300:
            raise RuntimeError(response.read().decode())
        return response

    def call(self, method: str, message: Any) -> bytes:
        return self.open(
            "POST", f"/{method}", json.dumps(message).encode(), "application/json"
        ).read()

    def start(self, message: Any) -> http.client.HTTPResponse:
        text = json.dumps(message).encode()
        body = struct.pack(">BI", 0, len(text)) + text
        return self.open("POST", "/process.Process/Start", body, "application/connect+json")

    def run(self, *argv: str) -> None:
        events = self.start({"process": {"cmd": argv[0], "args": argv[1:]}, "stdin": False}).read()
        if b"exit status 0" not in events:
            raise RuntimeError(events)

    def read(self, path: str) -> bytes:
        return self.open("GET", f"/files?path={path}&username=user", None, "text/plain").read()

    def write(self, path: str, data: bytes) -> None:
        self.open(
            "POST", f"/files?path={path}&username=user", data, "application/octet-stream"
        ).read()
