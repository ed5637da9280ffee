"""A client for E2B's wire protocol that does not use an SDK."""

import base64
import hashlib
import json
import struct
import uuid
from urllib.parse import urlencode

from harness.client import Client


def control(server):
    return Client(server.api.url, server.variables["E2B_API_KEY"])


def envelope(message):
    text = json.dumps(message).encode()
    return struct.pack(">BI", 0, len(text)) + text


def signed(box, path, operation, expiry=None):
    text = f"{path}:{operation}::{box.token}" + (f":{expiry}" if expiry else "")
    digest = base64.b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")
    return "/files?" + urlencode(
        {"path": path, "signature": f"v1_{digest}"}
        | ({"signature_expiration": expiry} if expiry else {})
    )


class Stream:
    """The messages of a Connect stream. `ending` is set once it has ended properly."""

    def __init__(self, connection, response):
        assert response.status == 200, response.read()
        self.connection, self.response, self.ending = connection, response, None

    def __iter__(self):
        while self.ending is None:
            flags, size = struct.unpack(">BI", self.response.read(5))
            message = json.loads(self.response.read(size))
            if flags == 2:
                self.ending = message
                self.connection.close()
            else:
                yield message.get("event", message)

    def next(self):
        return next(iter(self))


def pieces(events, source="stdout"):
    return [
        base64.b64decode(event["data"][source])
        for event in events
        if source in event.get("data", {})
    ]


class Box:
    def __init__(self, server, view):
        self.server, self.view, self.id = server, view, view["sandboxID"]
        self.path, self.token = f"/sandboxes/{self.id}", view["envdAccessToken"]
        self.native_id = f"sbx_{uuid.UUID(self.id[1:])}"

    @classmethod
    def create(cls, server, **fields):
        return cls(
            server,
            control(server).post("/v2/sandboxes", {"templateID": "seed", **fields}).expect(201),
        )

    def act(self, verb, status, **fields):
        return control(self.server).post(f"{self.path}/{verb}", fields).expect(status)

    def info(self):
        return control(self.server).get(self.path).expect(200)

    def kill(self):
        return control(self.server).delete(self.path).status

    def open(self, method, path, body=None, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        return Client(self.server.data_plane_url).open(
            method, path, body, headers={"X-Access-Token": self.token} | headers
        )

    def envd(self, method, path, body=None, headers=None):
        return Client(self.server.data_plane_url).request(
            method, path, body, headers={"X-Access-Token": self.token} | (headers or {})
        )

    def call(self, method, **message):
        return self.envd("POST", f"/{method}", message)

    def stream(self, method, message, **headers):
        return Stream(
            *self.open(
                "POST",
                f"/{method}",
                envelope(message),
                **{"Content-Type": "application/connect+json"},
                **headers,
            )
        )

    def start(self, script, **headers):
        return self.stream(
            "process.Process/Start",
            {"process": {"cmd": "/bin/bash", "args": ["-c", script]}, "stdin": False},
            **headers,
        )

    def output(self, script):
        events = list(self.start(script))
        assert events[-1]["end"]["exitCode"] == 0, pieces(events, "stderr")
        return b"".join(pieces(events)).decode()

    def upload(self, path, data):
        return self.envd(
            "POST", f"/files?path={path}", data, {"Content-Type": "application/octet-stream"}
        ).expect(200)
