"""What every route does with requests that are odd, malformed or too large."""

import json
import re
import socket
from urllib.parse import urlsplit

import pytest

from harness import TIMEOUT
from harness.client import Client

UUID = "01900000-0000-7000-8000-000000000000"


def raw(api, request):
    url = urlsplit(api.url)
    with socket.create_connection((url.hostname, url.port), TIMEOUT) as connection:
        connection.sendall(request)
        return connection.makefile("rb").read()


def test_health_needs_no_credential(server):
    for url in (server.api.url, server.data_plane_url):
        for path in ("/healthz", "/readyz"):
            reply = Client(url).get(path)
            assert (reply.status, reply.body) == (200, b"ok")


def test_the_request_id_is_echoed_only_if_it_is_harmless(api):
    def answer(headers):
        return api.get("/v1/sandboxes", headers=headers).headers["x-request-id"]

    assert answer({"x-request-id": "a.b:c-1", "x-correlation-id": "no"}) == "a.b:c-1"
    assert answer({"x-request-id": " ", "x-correlation-id": "second"}) == "second"
    for headers in ({}, {"x-request-id": "<script>"}, {"x-request-id": "x" * 129}):
        assert re.fullmatch("req_[0-9a-f-]{36}", answer(headers))


def test_both_prefixes_head_and_cors(api, box):
    assert api.get(f"/api{box.path}").expect(200)["id"] == box.id
    head = api.request("HEAD", box.path)
    assert (head.status, head.body) == (200, b"")
    preflight = {"Origin": "http://app.test", "Access-Control-Request-Method": "POST"}
    reply = Client(api.url).request("OPTIONS", "/v1/sandboxes", headers=preflight)
    assert (reply.status, reply.headers["access-control-allow-origin"]) == (204, "*")


@pytest.mark.parametrize(
    ("method", "path", "status", "code"),
    [
        ("GET", "/v1/nothing", 404, "not_found"),
        ("PUT", "/v1/sandboxes", 405, "invalid_request"),
        ("GET", f"/v1/sandboxes/sbx_{UUID}", 404, "not_found"),
        ("GET", f"/v1/sandboxes/op_{UUID}", 400, "invalid_request"),
        ("GET", "/v1/sandboxes/sbx_..%2F..%2Fetc", 400, "invalid_request"),
        ("GET", "/v1/sandboxes/%ff%00", 400, "invalid_request"),
        ("GET", f"/v1/operations/op_{UUID}", 404, "not_found"),
        ("POST", f"/v1/sandboxes/sbx_{UUID}", 400, "invalid_request"),
        ("POST", f"/v1/sandboxes/sbx_{UUID}:explode", 400, "invalid_request"),
        ("GET", "/v1/sandboxes?limit=65536", 400, "invalid_request"),
        ("GET", "/v1/sandboxes?cursor=pc1_a.b", 400, "invalid_request"),
    ],
)
def test_bad_paths(api, method, path, status, code):
    assert api.request(method, path).error(status, code)["retryable"] is False


@pytest.mark.parametrize(
    ("fields", "status", "field"),
    [
        ({"template": None}, 422, "template"),
        ({"template": 7}, 422, "template"),
        ({"template": "../seed"}, 400, "template"),
        ({"runtime": "docker"}, 422, "runtime"),
        ({"runtime": "ch"}, 400, "runtime"),
        ({"name": "é" * 129}, 400, "name"),
        ({"name": "a\0b"}, 400, "name"),
        ({"env": {"A": 1}}, 422, "env.A"),
        ({"env": {"A": "x" * 131070}}, 400, "env"),
        ({"env": {f"K{i}": "" for i in range(10001)}}, 400, "env"),
        ({"env": {"": "x"}}, 400, "env"),
        ({"metadata": {"a": 1.5}}, 422, "metadata.a"),
        ({"metadata": {"a": "x" * 1025}}, 400, "metadata"),
        ({"resources": []}, 422, "resources"),
        ({"resources": {"vcpu": 0}}, 400, "resources.vcpu"),
        ({"resources": {"memory_mib": 511}}, 400, "resources.memory_mib"),
        ({"resources": {"disk_mib": 1 << 30}}, 400, "resources.disk_mib"),
        ({"idle_timeout": "1.5s"}, 400, "idle_timeout"),
        ({"idle_action": "delete"}, 400, "idle_action"),
        ({"idle_timeout": "1h", "auto_lifecycle": {}}, 400, "auto_lifecycle"),
        ({"auto_lifecycle": {"stage": []}}, 422, "auto_lifecycle.stage"),
        ({"max_lifetime": "soon"}, 400, "max_lifetime"),
    ],
)
def test_a_bad_create_names_the_field(api, fields, status, field):
    error = api.post("/v1/sandboxes", {"template": "seed"} | fields).error(
        status, "invalid_request"
    )
    assert error["details"] == {"field": field}
    assert field in error["message"]


@pytest.mark.parametrize(
    ("fields", "status", "field"),
    [
        ({"command": 7}, 422, "command"),
        ({"command": None}, 422, "command"),
        ({"command": ["ls", 1]}, 422, "command[1]"),
        ({"command": []}, 400, "command"),
        ({"command": ["a\0"]}, 400, "command"),
        ({"command": ["x"] * 250000}, 400, "command"),
        ({"cwd": ""}, 400, "cwd"),
        ({"cwd": "C:\\work"}, 400, "cwd"),
        ({"cwd": "/a\nb"}, 400, "cwd"),
        ({"env": {"A=": ""}}, 400, "env"),
        ({"user": "u" * 65}, 400, "user"),
        ({"timeout": "500ms"}, 400, "timeout"),
        ({"timeout": 30}, 422, "timeout"),
    ],
)
def test_a_bad_command_names_the_field(api, box, fields, status, field):
    reply = api.post(f"{box.path}/commands", {"command": ["true"]} | fields)
    assert reply.error(status, "invalid_request")["details"] == {"field": field}


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"", 400),
        (b"{", 400),
        (b'"\xff"', 400),
        (b"[" * 9999, 400),
        (b"[]", 422),
        (b" " * 2**22, 413),
    ],
    ids=["empty", "cut", "not-utf8", "deep", "array", "huge"],
)
def test_bad_bodies(api, body, status):
    api.post("/v1/sandboxes", body).error(status, "invalid_request")


def test_the_body_must_be_json_but_may_come_from_a_windows_editor(api, box):
    body = b'\xef\xbb\xbf{\r\n  "command": ["true"], "unknown": 1\r\n}\r\n'
    path = f"{box.path}/commands"
    api.post(path, body, headers={"Content-Type": "text/plain"}).error(415, "invalid_request")
    api.post(path, body, headers={"Content-Type": "Application/JSON; charset=utf-8"}).expect(201)


@pytest.mark.parametrize("key", [None, "", "k" * 1025, "caf\xe9"])
def test_a_write_needs_a_valid_idempotency_key(api, key):
    error = api.post("/v1/sandboxes", {"template": "seed"}, key=key).error(400, "invalid_request")
    assert "Idempotency-Key" in error["message"]


def test_federation_headers_are_refused_not_ignored(api):
    api.get("/v1/sandboxes", headers={"x-space-federated-org-id": UUID}).error(403, "forbidden")


@pytest.mark.parametrize(
    ("request_bytes", "status"),
    [
        (b"NOT HTTP\r\n\r\n", 400),
        (b"GET /healthz HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n", 400),
        (b"GET /%zz HTTP/1.1\r\nConnection: close\r\n\r\n", 400),
        (b"GET / HTTP/1.1\r\n" + b"X: y\r\n" * 40000 + b"\r\n", 413),
        (b"GET / HTTP/1.1\r\nX: " + b"y" * 200000 + b"\r\n\r\n", 413),
    ],
    ids=["garbage", "two-lengths", "bad-escape", "many-headers", "long-header"],
)
def test_malformed_http_gets_an_error_and_the_server_goes_on(api, request_bytes, status):
    head, _, body = raw(api, request_bytes).partition(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 %d " % status)
    assert json.loads(body)["code"] == "invalid_request"
    assert api.get("/healthz").status == 200


def test_pipelined_and_chunked_requests(api, box):
    answer = raw(
        api,
        f"POST {box.path}/commands HTTP/1.1\r\nAuthorization: bearer {api.token}\r\n"
        "Idempotency-Key: chunked\r\nContent-Type: application/json\r\n"
        "Transfer-Encoding: chunked\r\n\r\n"
        'b\r\n{"command":\r\n9\r\n["true"]}\r\n0\r\n\r\n'
        "GET /healthz HTTP/1.1\r\nConnection: close\r\n\r\n".encode(),
    )
    assert re.findall(rb"HTTP/1.1 (\d+)", answer) == [b"201", b"200"]
