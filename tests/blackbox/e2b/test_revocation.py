"""Revoking a key or a login also revokes the tokens that were fetched with it."""

import contextlib
import http.client
import os
from urllib.parse import urlsplit

import pytest

from harness.client import Client
from harness.e2b_wire import Box, control, signed


@pytest.fixture(params=["key", "login"])
def leaked(request, server):
    if request.param == "key":
        return server.new_api_key()
    login = server.log_in()
    login.revoke = lambda: login.delete("/auth/v1/session").expect(204)
    return login


@pytest.fixture
def volume(server):
    made = control(server).post("/volumes", {"name": os.urandom(6).hex()}).expect(201)
    yield made["volumeID"]
    control(server).delete(f"/volumes/{made['volumeID']}").expect(204)


def fetch_tokens(server, caller, box, volume):
    """Fetches every kind of token as `caller`.

    Returns a function that tries each token and returns the HTTP statuses.
    """
    own = Box(server, caller.post(f"{box.path}/connect", {}).expect(200))
    traffic = {"e2b-traffic-access-token": own.view["trafficAccessToken"]}
    holder = server.client(caller.get(f"/volumes/{volume}").expect(200)["token"])
    upload = urlsplit(caller.get(f"/templates/any/files/{'0' * 64}").expect(201)["url"]).path
    link, anyone = signed(own, "/etc/passwd", "read"), Client(server.data_plane_url)
    return lambda: {
        "access": own.envd("GET", "/envs").status,
        "link": anyone.get(link).status,
        "named link": anyone.get(link, headers={"Host": f"49983-{box.id}.any.test"}).status,
        "traffic": anyone.get("/", headers=traffic | {"Host": f"8000-{box.id}.any.test"}).status,
        "volume": holder.get(f"/volumecontent/{volume}/dir").status,
        "upload": server.client().request("PUT", upload, b"context").status,
    }


def test_e2b_tokens_end_and_another_keys_go_on(server, leaked, volume, make):
    mounts = [{"name": control(server).get(f"/volumes/{volume}").json["name"], "path": "/mnt/v"}]
    box = make(network={"allowPublicTraffic": False}, volumeMounts=mounts)
    theirs, ours = (fetch_tokens(server, each, box, volume) for each in (leaked, control(server)))
    working = ours()
    # 502 means that the traffic token was accepted: nothing listens on the port.
    assert theirs() == working == dict.fromkeys(working, 200) | {"traffic": 502}

    leaked.revoke()
    assert theirs() == dict.fromkeys(working, 401) | {"traffic": 403}
    assert ours() == working
    box.kill()


def test_an_open_stream_ends_and_the_sandbox_outlives_its_creator(server, leaked):
    box = Box(server, leaked.post("/v2/sandboxes", {"templateID": "seed"}).expect(201))
    stream = box.start("sleep 1000")
    pid = stream.next()["start"]["pid"]
    leaked.revoke()
    assert box.envd("GET", "/envs").status == 401
    with contextlib.suppress(http.client.IncompleteRead):
        stream.response.read()

    again = Box(server, box.act("connect", 200))
    assert [each["pid"] for each in again.call("process.Process/List").json["processes"]] == [pid]
    again.kill()


def test_native_tokens_end_and_another_key_takes_over_the_command(server, leaked, create):
    sandbox, body = create(), {"command": ["sleep", "1000"]}
    command = leaked.post(f"{sandbox.path}/commands", body, key=sandbox.id).expect(201)
    stream = sandbox.attach(command)
    stream.next("process_started")
    link = urlsplit(leaked.post(f"{sandbox.path}/ports/3000/preview").expect(201)["url"])

    def preview():
        return Client(server.data_plane_url).get(f"/?{link.query}", headers={"Host": link.netloc})

    assert preview().status == 303
    leaked.revoke()
    assert preview().status == 401
    assert stream.next("closed")["reason"] == "revoked"
    assert sandbox.data_plane(command).get(command["attach"]["events_url"]).status == 401

    replay = sandbox.command(body["command"], key=sandbox.id)
    assert replay["session_id"] == command["session_id"]
    sandbox.attach(replay).next("process_started")
