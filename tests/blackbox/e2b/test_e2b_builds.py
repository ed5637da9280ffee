"""Builds through E2B's API: their ids, their listing, and the accounts that they make."""

import contextlib
import re
import sqlite3
import subprocess
import uuid
from pathlib import Path

import pytest

from harness import images, until
from harness.e2b_wire import control, pieces


def build(server, name, *steps, ends="ready", **base):
    """Builds `name`, running strings as root. Returns the build's id."""
    api = control(server)
    reserved = api.post("/v3/templates", {"name": name}).expect(202)
    path = f"/templates/{reserved['templateID']}/builds/{reserved['buildID']}"
    steps = [{"type": "RUN", "args": [s, "root"]} if isinstance(s, str) else s for s in steps]
    api.post(f"/v2{path}", {"steps": steps, **(base or {"fromTemplate": "seed"})}).expect(202)
    until(lambda: api.get(f"{path}/status").json["status"] in ("ready", "error"), "the build")
    status = api.get(f"{path}/status").json
    assert status["status"] == ends, status
    return reserved["buildID"]


@pytest.fixture(scope="module")
def ids(server):
    """Builds of the template `t`. Those of v1 and `again` have the same result."""
    return {
        "v1": build(server, "t:v1", "echo one > /mark"),
        "again": build(server, "t:again", "echo one > /mark"),
        "failed": build(server, "t:failed", "false", ends="error"),
        "v2": build(server, "t:v2", "echo two > /mark"),
    }


def test_a_build_has_one_id_and_it_names_the_result(server, make, ids):
    api = control(server)
    tags = {tag["tag"]: tag["buildID"] for tag in api.get("/templates/t/tags").expect(200)}
    assert tags == {tag: ids[tag] for tag in ("v1", "again", "v2")}
    described = api.get("/templates/t").expect(200)
    assert described["buildID"] == ids["v2"]
    assert [each["buildID"] for each in described["builds"]] == list(ids.values())[::-1]
    assert described in api.get("/templates").expect(200)
    for tag, mark in {"v1": "one\n", "again": "one\n", "v2": "two\n"}.items():
        assert make(templateID=f"t:{ids[tag]}").output("cat /mark") == mark

    assigned = api.post("/templates/tags", {"target": f"t:{ids['v2']}", "tags": ["new"]})
    assert assigned.expect(201)["buildID"] == ids["v2"]
    api.request("DELETE", "/templates/tags", {"name": "t", "tags": ["new"]}).expect(204)
    build(server, "child", "test $(cat /mark) = one", fromTemplate=f"t:{ids['v1']}")


def test_builds_are_listed_in_pages_and_by_filters(server, ids):
    def page(query):
        reply = control(server).get(f"/templates/t/builds?{query}")
        return [each["buildID"] for each in reply.expect(200)], reply.headers.get("x-next-token")

    first, token = page("limit=3")
    rest, end = page(f"nextToken={token}")
    assert (first + rest, end) == (list(ids.values())[::-1], None)
    assert page("statuses=error,building") == ([ids["failed"]], None)
    assert page("tags=v1,v2") == ([ids["v2"], ids["v1"]], None)


def test_an_unknown_template_or_tag_is_refused_in_e2bs_words(server, ids):
    api = control(server)
    elsewhere = build(server, "elsewhere", "echo one > /mark")
    expected = {
        f"t:{tag}": f"tag '{tag}' does not exist for template 't'"
        for tag in ("v3", "default", ids["failed"], elsewhere, uuid.uuid4())
    }
    expected["absent"] = "template 'absent' not found"
    for reference, message in expected.items():
        for reply in (
            api.post("/sandboxes", {"templateID": reference}),
            api.post("/templates/tags", {"target": reference, "tags": ["x"]}),
        ):
            assert reply.expect(404)["message"] == message


def test_every_route_words_a_missing_template_or_build_as_e2b_does(server, ids):
    api = control(server)
    for method, path, body in [
        ("GET", "/templates/absent", None),
        ("GET", "/v2/templates/absent", None),
        ("GET", "/templates/absent/tags", None),
        ("GET", "/templates/absent/builds", None),
        ("GET", "/templates/aliases/absent", None),
        ("PATCH", "/v2/templates/absent", {"public": False}),
        ("DELETE", "/templates/absent", None),
        ("DELETE", "/templates/tags", {"name": "absent", "tags": ["x"]}),
    ]:
        message = api.request(method, path, body).expect(404)["message"]
        assert message == "template 'absent' not found", path
    lost = uuid.uuid4()
    message = api.get(f"/templates/t/builds/{lost}/status").expect(404)["message"]
    assert message == f"Build '{lost}' not found"


def test_a_system_template_has_a_build_and_cannot_be_changed(server, make):
    api = control(server)
    (tag,) = api.get("/templates/seed/tags").expect(200)
    assert (tag["tag"], str(uuid.UUID(tag["buildID"]))) == ("default", tag["buildID"])
    (listed,) = api.get("/templates/seed/builds").expect(200)
    described = api.get("/v2/templates/seed").expect(200)
    assert listed["buildID"] == described["buildID"] == tag["buildID"]
    assert (described["defaultBuild"], described["isDefault"]) == (listed, True)
    assert make(templateID=f"seed:{tag['buildID']}").output("echo up") == "up\n"
    api.post("/sandboxes", {"templateID": f"seed:{uuid.uuid4()}"}).expect(404)

    api.post("/templates/tags", {"target": "seed", "tags": ["x"]}).expect(403)
    api.request("PATCH", "/v2/templates/seed", {"public": False}).expect(403)
    for reference in ("seed", "seed:default"):
        api.delete(f"/templates/{reference}").expect(403)


def test_a_template_shows_the_build_of_its_default_tag(server, ids):
    api = control(server)
    default = build(server, "shown", "echo one > /mark")
    build(server, "shown:next", "echo two > /mark")
    described = api.get("/v2/templates/shown").expect(200)
    assert described["buildID"] == described["defaultBuild"]["buildID"] == default
    assert "defaultBuild" not in api.get("/v2/templates/t").expect(200)

    for name, tags in [("shown", ["default"]), ("shown:next", ["next"]), ("shown", [])]:
        api.request("DELETE", "/templates/tags", {"name": name, "tags": tags}).expect(400)
    assigned = api.post("/templates/tags", {"target": "shown", "tags": ["Up", "up"]})
    assert assigned.expect(201) == {"buildID": default, "tags": ["up"]}
    api.post("/templates/tags", {"target": "shown", "tags": []}).expect(400)


def test_templates_are_listed_in_pages(server, ids):
    api, names, token = control(server), [], ""
    while token is not None:
        reply = api.get(f"/v2/templates?limit=2&nextToken={token}")
        assert 1 <= len(reply.expect(200)) <= 2
        names += [each["templateID"] for each in reply.json]
        token = reply.headers.get("x-next-token")
    assert names == [each["templateID"] for each in api.get("/templates").expect(200)]


def test_a_template_stays_private(server, ids):
    def publish(wanted):
        return control(server).request("PATCH", "/v2/templates/t", {"public": wanted})

    assert publish(False).expect(200) == {"names": ["t"]}
    assert "not supported" in publish(True).expect(400)["message"]
    assert not control(server).get("/templates/t").json["public"]


@pytest.mark.one_machine("it edits SQLite's file")
def test_a_builds_id_lasts_as_long_as_its_release(new_server):
    server = new_server().start()
    kept = build(server, "old", "true")
    failed = build(server, "old", "false", ends="error")
    lost = build(server, "older", "true")
    server.kill()
    with contextlib.closing(sqlite3.connect(server.data_dir / "space.db")) as database, database:
        database.execute("UPDATE builds SET updated_at = 1")
        # Version 0.1 dropped the record of a build after a week, and kept its release.
        database.execute("DELETE FROM builds WHERE id = ?", [lost])
    api = control(server.start())
    until(lambda: api.get(f"/templates/old/builds/{failed}/status").status == 404, "the purge")
    shown = {
        name: api.get(f"/templates/{name}/tags").json[0]["buildID"] for name in ("old", "older")
    }
    assert shown["old"] == kept
    for name, build_id in shown.items():
        api.post("/sandboxes", {"templateID": f"{name}:{build_id}"}).expect(201)


def shadow_tools():
    """Returns a layer with this host's useradd and groupadd."""
    tools = ["/usr/sbin/useradd", "/usr/sbin/groupadd"]
    libraries = re.findall(r"(/\S+) \(", subprocess.check_output(["ldd", *tools], text=True))
    files = {f"bin/{Path(tool).name}": tool for tool in tools} | {at[1:]: at for at in libraries}
    return images.tar_of(
        *(images.entry(at, Path(file).read_bytes(), mode=0o755) for at, file in files.items())
    )


@pytest.mark.one_machine("its registry is on loopback")
@pytest.mark.parametrize("step", ["useradd -U -u 1000 dev", "useradd -U dev"])
def test_the_default_account_leaves_the_usual_ids_free(server, make, tmp_path, step):
    layers = [images.busybox(), images.tar_of(images.folder("home")), shadow_tools()]
    with contextlib.closing(images.Registry(tmp_path, with_login=False)) as registry:
        image = registry.push("plain:1", *layers, Env=["PATH=/bin"])
        check = {"type": "RUN", "args": ["test $(id -u dev):$(id -g dev) = 1000:1000"]}
        users = [{"type": "USER", "args": [user]} for user in ("1234", "dev:dev", "user")]
        build(server, "accounts", step, check, *users, fromImage=image)
    script = "touch ~/mine; id -un; grep -c 1234 /etc/passwd"
    events = make(templateID="accounts").stream(
        "process.Process/Start", {"process": {"cmd": "sh", "args": ["-ec", script]}}
    )
    assert b"".join(pieces(events)) == b"user\n0\n"
