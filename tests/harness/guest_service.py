"""Runs inside a sandbox: services on its loopback, for the tests of ports."""

import base64
import hashlib
import http.server
import json
import socket
import socketserver
import threading
from pathlib import Path


class Web(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self):
        if self.headers["Upgrade"]:
            return self.websocket()
        if self.path == "/stream":
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\nfirst\n")
            return self.rfile.read(1)
        if self.path == "/garbage":
            self.close_connection = True
            return self.wfile.write(b"not http\r\n\r\n")
        seen = {"method": self.command, "path": self.path, "headers": str(self.headers)}
        seen["digest"] = hashlib.sha256(self.body()).hexdigest()
        if self.path == "/json":
            page = f"{self.headers['Host']}/devtools/page/1"
            seen = [
                {"webSocketDebuggerUrl": f"ws://{page}", "devtoolsFrontendUrl": f"/ui?ws={page}"}
            ]
        body = json.dumps(seen).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return self.wfile.write(b"" if self.command == "HEAD" else body)

    do_GET = do_HEAD = do_PUT = answer

    def body(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        while self.headers["Transfer-Encoding"] and (size := int(self.rfile.readline(), 16)):
            body += self.rfile.read(size + 2)[:-2]
        return body

    def websocket(self):
        """Sends the request's headers as a message, then echoes one short message."""
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        headers = str(self.headers).encode()
        self.wfile.write(
            b"HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            b"Sec-WebSocket-Accept: "
            + base64.b64encode(hashlib.sha1(key.encode()).digest())
            + b"\r\n\r\n\x81\x7e"
            + len(headers).to_bytes(2, "big")
            + headers
        )
        size, mask = self.rfile.read(2)[1] & 127, self.rfile.read(4)
        self.wfile.write(
            bytes([0x81, size, *(b ^ mask[i % 4] for i, b in enumerate(self.rfile.read(size)))])
        )
        self.close_connection = True


class Digest(socketserver.StreamRequestHandler):
    """A TCP service that sends first, and replies only after the client has half-closed."""

    def handle(self):
        self.wfile.write(b"hello\n")
        self.wfile.write(hashlib.sha256(self.rfile.read()).hexdigest().encode())


class Listener(socketserver.StreamRequestHandler):
    """A TCP service that half-closes first, and saves what it receives afterwards."""

    def handle(self):
        self.request.shutdown(socket.SHUT_WR)
        Path("heard").write_bytes(self.rfile.read())


if __name__ == "__main__":
    threading.Thread(
        target=socketserver.TCPServer(("127.0.0.1", 7001), Listener).serve_forever
    ).start()
    digests = socketserver.ThreadingTCPServer(("127.0.0.1", 7000), Digest)
    web = socketserver.ThreadingTCPServer(("127.0.0.1", 3000), Web)
    threading.Thread(target=digests.serve_forever).start()
    print("listening", flush=True)
    web.serve_forever()
