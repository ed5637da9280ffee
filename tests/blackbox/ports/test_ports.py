import contextlib
import hashlib
import http.client
import os
import socket
import subprocess
from urllib.parse import urlsplit

import pytest

from harness import REPO, SPACE, TIMEOUT, sockets, until
from harness.client import Client
from harness.server import environment

pytestmark = pytest.mark.engine


@pytest.fixture(scope="module")
def site(server):
    sandbox = server.create()
    source = (REPO / "tests/harness/guest_service.py").read_text()
    sandbox.start(["python3", "-c", source]).until_output(b"listening").close()
    yield sandbox
    sandbox.delete()


def set_port(site, action, **body):
    return site.server.api.post(f"{site.path}/ports/3000/{action}", body or None).expect(200)[
        "exposure"
    ]


def visit(site, url, **headers):
    """Fetches `url` as a browser would, treating *.localhost as loopback."""
    parts = urlsplit(url)
    target = parts.path + (f"?{parts.query}" if parts.query else "")
    return Client(site.server.data_plane_url).get(
        target or "/", key=None, headers={"Host": parts.netloc} | headers
    )


def test_http_through_a_session(site):
    session = site.session("port", port=3000, protocol="http")
    client, url = site.data_plane(session), urlsplit(session["attach"]["url"]).path
    body = os.urandom(3 * 2**20)
    seen = client.request(
        "PUT", f"{url}/a%2Fb?q=[1]&token=mine", body, headers={"X-Mine": "1"}
    ).expect(200)
    assert (seen["method"], seen["path"]) == ("PUT", "/a%2Fb?q=[1]&token=mine")
    assert seen["digest"] == hashlib.sha256(body).hexdigest()
    assert "X-Mine: 1" in seen["headers"]
    assert "dpt_" not in seen["headers"]
    assert client.get(f"{url}?token={client.token}").json["path"] == "/"
    assert int(client.request("HEAD", url).headers["content-length"]) > 0

    chunked = http.client.HTTPConnection(urlsplit(client.url).netloc, timeout=TIMEOUT)
    for _ in range(2):
        chunked.request("PUT", url, iter([b"a", b"b"]), {"Authorization": f"Bearer {client.token}"})
        assert hashlib.sha256(b"ab").hexdigest().encode() in chunked.getresponse().read()
    client.get(f"{url}/garbage").data_plane_error(502, "upstream_error")
    Client(client.url).get(url).data_plane_error(401, "unauthorized")


def test_a_port_with_no_service_says_so(site):
    for port in (1234, 997):
        session = site.session("port", port=port, protocol="http")
        error = (
            site.data_plane(session)
            .get(session["attach"]["url"])
            .data_plane_error(502, "upstream_error")
        )
        assert f"listens on port {port}" in error["message"]


def test_a_websocket_through_a_session(server, site):
    attach = site.session("port", port=3000, protocol="http")["attach"]
    web = sockets.connect(server, f"{attach['url']}/hot", subprotocols=[attach["token"]])
    assert "dpt_" not in web.recv()
    web.send("reload")
    assert web.recv() == "reload"


def test_a_host_name_is_private_until_it_is_made_public(server, api, site):
    url = set_port(site, "open")["url"]
    assert url == f"http://3000-{site.id[4:]}.localhost:{urlsplit(server.data_plane_url).port}"
    visit(site, url).data_plane_error(401, "unauthorized")
    token = site.session("port", port=3000, protocol="http")["attach"]["token"]
    seen = visit(
        site, f"{url}/healthz", **{"X-Space-Token": token, "Authorization": "Bearer own"}
    ).json
    assert seen["path"] == "/healthz"
    assert "Bearer own" in seen["headers"]
    assert token not in seen["headers"]
    other = site.session("port", port=7000, protocol="http")["attach"]["token"]
    visit(site, url, Authorization=f"Bearer {other}").data_plane_error(403, "forbidden")

    exposure = set_port(site, "open", visibility="public")
    assert exposure in api.get(f"{site.path}/ports").json["exposures"]
    assert (
        api.token
        not in visit(site, url, Authorization=f"Bearer {api.token}").expect(200)["headers"]
    )
    Client(api.url).get("/page", headers={"Host": urlsplit(url).netloc}).error(404, "not_found")

    _, stream = Client(server.data_plane_url).open(
        "GET", "/stream", headers={"Host": urlsplit(url).netloc}
    )
    assert stream.readline() == b"first\n"
    assert set_port(site, "close")["desired_state"] == "closed"
    with pytest.raises(http.client.IncompleteRead):
        stream.read()
    visit(site, url).data_plane_error(401, "unauthorized")
    visit(site, url, Authorization=f"Bearer {token}").data_plane_error(403, "forbidden")


def test_visitors_to_a_public_port_leave_streams_for_the_owner(server, create, engine):
    if engine != "gvisor":
        pytest.skip("the server counts them, whatever the engine")
    box = create()
    source = """import socket
listener, held = socket.create_server(("", 3000)), []
print("listening", flush=True)
while True:
    held.append(listener.accept()[0])
    held[-1].recv(9999)
    held[-1].sendall(b"HTTP/1.1 200 OK\\r\\nContent-Length: 2\\r\\n\\r\\nx")
"""
    box.start(["python3", "-c", source]).until_output(b"listening").close()
    headers = {"Host": urlsplit(set_port(box, "open", visibility="public")["url"]).netloc}
    with contextlib.ExitStack() as visitors:
        for _ in range(512):
            connection, response = Client(server.data_plane_url).open("GET", "/", headers=headers)
            visitors.callback(connection.close)
            visitors.callback(response.close)
            if response.status != 200:
                break
        assert (response.status, b"384" in response.read()) == (429, True)
        assert box.output("echo served") == "served\n"


def test_a_preview_link(server, api, site):
    set_port(site, "open")
    preview = api.post(f"{site.path}/ports/3000/preview").expect(201)
    # Through a tunnel, the port in the browser's Host header differs from the server's port.
    host = f"{urlsplit(preview['url']).hostname}:9999"
    entry = visit(site, f"http://{host}//page?a=1&{urlsplit(preview['url']).query}")
    assert (entry.status, entry.headers["location"]) == (303, "/page?a=1")
    cookie, *attributes = entry.headers["set-cookie"].split("; ")
    assert "HttpOnly" in attributes

    seen = visit(site, f"http://{host}/page", Cookie=f"own=1; {cookie}").expect(200)
    assert "Cookie: own=1\n" in seen["headers"]
    hot_reload = sockets.connect(server, "/hot", host=host, cookie=cookie)
    assert "dpt_" not in hot_reload.recv()
    assert (
        visit(site, f"http://{host}/", Cookie=cookie, Origin="http://1-other.localhost").status
        == 401
    )

    api.delete(f"{site.path}/sessions/{preview['session_id']}").expect(200)
    assert visit(site, f"http://{host}/", Cookie=cookie).status == 401
    brief = api.post(f"{site.path}/ports/3000/preview", {"expires_in": "0.1s"}).expect(201)
    until(lambda: visit(site, brief["url"]).status == 401, "the link to expire")


def test_debugger_urls_are_rewritten(server, site):
    session = site.session("protocol", port=3000, protocol="cdp")
    (page,) = site.data_plane(session).get(f"{session['attach']['url']}/json").expect(200)
    path = urlsplit(session["attach"]["url"]).path
    outside = f"{urlsplit(server.data_plane_url).netloc}{path}/devtools/page/1"
    assert page == {
        "webSocketDebuggerUrl": f"ws://{outside}",
        "devtoolsFrontendUrl": f"/ui?ws={outside}",
    }


def test_raw_tcp_takes_bytes_at_once_and_after_the_guest_has_ended_its_side(server, site):
    session = site.session("port", port=7001, protocol="tcp")
    web = sockets.Socket(server, session, header=["Prefer: half-close"])
    web.web.send_binary(b"early ")
    web.next("output_ended")
    web.web.send_binary(b"late")
    assert web.send("close_stdin").finish().seen[-1]["reason"] == "backend_closed"
    until(lambda: site.files("read", path="heard", length=99).body == b"early late", "the bytes")


def test_raw_tcp_through_port_forward(server, site):
    command = [SPACE, "port-forward", site.id, "0:7000"]
    with subprocess.Popen(
        command, env=environment(**server.variables), stdout=subprocess.PIPE
    ) as forward:
        try:
            port = int(forward.stdout.readline().split()[1].split(b":")[1])
            for data in (b"", os.urandom(5 * 2**20)):
                with socket.create_connection(("127.0.0.1", port), TIMEOUT) as connection:
                    answer = connection.makefile("rb")
                    assert answer.readline() == b"hello\n"
                    connection.sendall(data)
                    connection.shutdown(socket.SHUT_WR)
                    assert answer.read().decode() == hashlib.sha256(data).hexdigest()
        finally:
            forward.terminate()
