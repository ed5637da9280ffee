"""A client for the native API, which uses only what any outside client could."""

import base64
import http.client
import json
import time
import uuid
from dataclasses import dataclass
from urllib.parse import urlsplit

from harness import TIMEOUT


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    def expect(self, status):
        assert self.status == status, self.body
        return self.json if self.body else None

    def error(self, status, code):
        """Checks the shape of a management error, and returns it with its details as a dict."""
        error = self.expect(status)
        assert set(error) == {"code", "message", "request_id", "retryable", "details"}
        assert error["code"] == code
        assert error["request_id"] == self.headers["x-request-id"]
        return {**error, "details": {item["key"]: item["value"] for item in error["details"]}}

    def data_plane_error(self, status, code):
        error = self.expect(status)["error"]
        assert error["code"] == code
        return error


class Frames:
    """The frames received from a stream so far. `read` yields frames, or None for a keep-alive."""

    def __init__(self):
        self.seen = []

    def __iter__(self):
        deadline = time.monotonic() + TIMEOUT
        for frame in self.read():
            assert time.monotonic() < deadline, (
                f"gave up after {self.stdout[-500:]} {self.seen[-1:]}"
            )
            if frame:
                self.seen.append(frame)
                yield frame

    def next(self, kind):
        found = next((frame for frame in self if frame["type"] == kind), None)
        assert found, self.seen
        return found

    def until_output(self, text):
        assert text in self.stdout or any(text in self.stdout for _ in self), self.seen
        return self

    def finish(self):
        list(self)
        self.close()
        return self

    def of_type(self, kind):
        return [event for event in self.seen if event["type"] == kind]

    def output(self, kind):
        return b"".join(base64.b64decode(event["data_base64"]) for event in self.of_type(kind))

    @property
    def stdout(self):
        return self.output("stdout")

    @property
    def stderr(self):
        return self.output("stderr")

    @property
    def exit(self):
        (event,) = self.of_type("process_exited")
        return event

    @property
    def last_id(self):
        return [event["id"] for event in self.seen if "id" in event][-1]


class Events(Frames):
    """A stream of server-sent events. Each frame is an event's data, plus its id under "id"."""

    def __init__(self, connection, response):
        super().__init__()
        assert response.headers["content-type"] == "text/event-stream", response.read()
        self.connection, self.response = connection, response

    def read(self):
        fields = {}
        for line in self.response:
            name, _, value = line.decode().rstrip("\n").partition(": ")
            if name:
                fields[name] = value
            elif "data" in fields:
                event = {"type": fields["event"], **json.loads(fields["data"])}
                assert event["type"] == fields["event"]
                if "id" in fields:
                    event["id"] = int(fields["id"])
                fields = {}
                yield event
            else:
                yield None

    def close(self):
        self.response.close()
        self.connection.close()


class Client:
    def __init__(self, url, token=None):
        self.url, self.token = url, token

    def open(self, method, path, body=None, key=True, headers=None):
        """Sends a request. `key` is an Idempotency-Key, True for a fresh one, or None for none."""
        sent = {}
        if self.token:
            sent["Authorization"] = f"Bearer {self.token}"
        if key is not None:
            sent["Idempotency-Key"] = str(uuid.uuid4()) if key is True else key
        if body is not None:
            sent["Content-Type"] = "application/json"
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
        url = self.url
        connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=TIMEOUT)
        # A server that has a public URL returns absolute URLs instead of paths.
        connection.request(method, path.removeprefix(url), body, sent | (headers or {}))
        return connection, connection.getresponse()

    def request(self, method, path, body=None, **options):
        connection, response = self.open(method, path, body, **options)
        reply = Reply(response.status, response.headers, response.read())
        connection.close()
        return reply

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def post(self, path, body=None, **options):
        return self.request("POST", path, body, **options)

    def delete(self, path, **options):
        return self.request("DELETE", path, **options)

    def events(self, method, path, body=None, last_id=None, **options):
        headers = {"Accept": "text/event-stream"}
        if last_id is not None:
            headers["Last-Event-ID"] = str(last_id)
        return Events(*self.open(method, path, body, headers=headers, **options))

    def wait(self, accepted):
        """Waits for the operation of a 202 response to end, and returns the operation."""
        path = f"/v1/operations/{accepted['operation_id']}"
        operation = self.get(path, headers={"Prefer": f"wait={TIMEOUT - 5}"}).expect(200)
        assert operation["completed_at"], operation
        return operation

    def succeed(self, reply):
        operation = self.wait(reply.expect(202))
        assert operation["state"] == "succeeded", operation
        return operation
