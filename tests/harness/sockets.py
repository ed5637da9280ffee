"""Sessions over WebSocket, through an independent client library."""

import base64
import json
import socket
from urllib.parse import urlsplit

import websocket

from harness import TIMEOUT
from harness.client import Frames

# Debian 12's version of the library does not know close code 1012, "service restart".
websocket._abnf.VALID_CLOSE_STATUS += (1012,)


def connect(server, path, host=None, **options):
    """Opens a WebSocket. It always connects to the data plane, whatever name `host` gives."""
    url = urlsplit(server.data_plane_url)
    connection = socket.create_connection((url.hostname, url.port), TIMEOUT)
    return websocket.create_connection(
        f"ws://{host or url.netloc}{path.removeprefix(server.data_plane_url)}",
        TIMEOUT,
        socket=connection,
        skip_utf8_validation=True,
        **options,
    )


class Socket(Frames):
    """A session's WebSocket.

    Text frames are parsed as JSON. A binary frame becomes {"type": "binary", "data": bytes}.
    """

    def __init__(self, server, session, token=True, query="", **options):
        super().__init__()
        if token:
            token = session["attach"]["token"] if token is True else token
            options.setdefault("header", []).append(f"Authorization: Bearer {token}")
        self.web = connect(server, f"/v1/sessions/{session['id']}/attach{query}", **options)
        self.close_code = None

    def read(self):
        while True:
            opcode, data = self.web.recv_data(control_frame=True)
            if opcode == websocket.ABNF.OPCODE_CLOSE:
                self.close_code = int.from_bytes(data[:2], "big")
                return
            if opcode == websocket.ABNF.OPCODE_TEXT:
                yield json.loads(data)
            else:
                yield (
                    {"type": "binary", "data": data}
                    if opcode == websocket.ABNF.OPCODE_BINARY
                    else None
                )

    def send(self, kind, **fields):
        self.web.send(json.dumps({"type": kind, **fields}))
        return self

    def type(self, data, seq=1):
        return self.send("input", seq=seq, data_base64=base64.b64encode(data).decode())

    def close(self):
        self.web.shutdown()
