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
    expected["absent"] = "template 'absent' not found: that name does not exist"
    for reference, message in expected.items():
        for reply in (
            api.post("/sandboxes", {"templateID": reference}),
            api.post("/templates/tags", {"target": reference, "tags": ["x"]}),
        ):
            assert reply.expect(404)["message"] == message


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
