"""The server is killed at every fault point that each action passes."""

import contextlib
import hashlib
import http.client
import re
import shutil
import signal
import uuid
from pathlib import Path

import pytest

from harness import TIMEOUT, host, images, until
from harness.sandbox import Sandbox

pytestmark = pytest.mark.durability

# For each action: the step that prepares it, the request, and the state that it must end in.
ACTIONS = {
    "create": (None, None, "running"),
    "pause": (None, {}, "paused"),
    "suspend": (None, {}, "suspended"),
    "wake": ("suspend", {}, "running"),
    "fork": (None, {"count": 2}, "running"),
    "checkpoint": (None, {"name": "new"}, "running"),
    "rollback": ("checkpoint", {"snapshot_name": "old", "auto_restart": True}, "running"),
    "delete": ("checkpoint", None, None),
}


def send(server, action, sandbox, key):
    if action == "create":
        return server.api.post("/v1/sandboxes", {"template": "seed"}, key=key)
    if action == "delete":
        return server.api.delete(sandbox.path, key=key)
    return server.api.post(f"{sandbox.path}:{action}", ACTIONS[action][1], key=key)


def check_contents(sandbox):
    sandbox.do("wake")
    assert (sandbox.count(), sandbox.output("cat file")) == (2, "acknowledged")


def run_with_crash(server, action, point, bystander):
    """Runs an action, crashing the server at `point`. Returns the fault points that were passed."""
    first, _, state = ACTIONS[action]
    sandbox, key = None, str(uuid.uuid4())
    if action != "create":
        sandbox = server.create().start_counter()
        sandbox.files("write", path="file", data_base64="YWNrbm93bGVkZ2Vk").expect(200)
        assert sandbox.count() == 1
    if first:
        sandbox.do(first, name="old")

    server.restart(env={"SPACE_FAULT_POINT": point})
    start = len(server.log)
    with contextlib.suppress(ConnectionError, http.client.HTTPException):
        server.api.succeed(send(server, action, sandbox, key))
    if point != "list":
        assert server.process.wait(TIMEOUT) == -signal.SIGKILL
    passed = re.findall(r"fault point (\S+)", server.log[start:])

    server.restart(env={})
    operation = server.api.succeed(send(server, action, sandbox, key))
    sandbox = Sandbox(server, operation["target_id"])
    alive = [each for each in server.sandboxes() if each.id != bystander.id]
    assert len(alive) == {"fork": 3, "delete": 0}.get(action, 1)
    if action == "checkpoint":
        assert [snapshot["label"] for snapshot in sandbox.snapshots()] == ["new"]
    if state in ("suspended", None):
        host.Footprint(sandbox).assert_gone()
    for each in alive:
        assert each.state == state
        if action == "create":
            assert each.output("echo hello") == "hello\n"
        else:
            check_contents(each)
        footprint = host.Footprint(each)
        each.delete()
        footprint.assert_gone()
    return list(dict.fromkeys(passed))


@pytest.mark.parametrize("action", ACTIONS)
def test_a_crash_at_any_point_loses_and_leaks_nothing(new_server, action):
    server = new_server()
    blobs = server.home / "blobs"
    if action == "suspend":
        server.flags = ("--blob-store", blobs)
    # This sandbox stays suspended throughout. No crash may harm it or its files.
    bystander = server.start().create().start_counter()
    cgroup = host.cgroups(bystander.id)[0].parent
    bystander.suspend()

    def host_resources():
        groups = [path for path in cgroup.iterdir() if path.is_dir()]
        stored = {path for path in blobs.rglob("*") if path.is_file()}
        return server.stored("snapshots"), server.stored("sandboxes"), stored, groups

    at_rest = host_resources()
    points = run_with_crash(server, action, "list", bystander)
    assert len(points) >= 4, points
    for point in points:
        assert run_with_crash(server, action, point, bystander)[-1] == point
        until(lambda: host_resources() == at_rest, f"nothing to be left after a crash at {point}")
    bystander.do("wake")
    assert bystander.count() == 1


def crash_at(server, point, work):
    """Runs `work` on a server that dies at `point`, and starts the server again."""
    server.restart(env={"SPACE_FAULT_POINT": point})
    with contextlib.suppress(ConnectionError, http.client.HTTPException):
        work()
    assert server.process.wait(TIMEOUT) == -signal.SIGKILL
    server.restart(env={})


@pytest.fixture
def with_blob_store(new_server):
    """A server, and a function that returns the files in its blob store."""
    server = new_server()
    blobs = server.home / "blobs"
    server.flags = ("--blob-store", blobs)
    return server.start(), lambda: {path for path in blobs.rglob("*") if path.is_file()}


def test_a_crash_in_a_collection_or_a_download_harms_no_snapshot(with_blob_store):
    server, stored = with_blob_store
    sandbox = server.create().start_counter()
    sandbox.checkpoint(name="kept")
    at_rest = stored(), server.stored("snapshots")
    for point in ("object.collected", "sweep.entry_removed", "sweep.condemned"):
        path = f"{sandbox.path}/snapshots/{sandbox.checkpoint()}"
        crash_at(server, point, lambda path=path: server.api.delete(path))
        until(lambda: (stored(), server.stored("snapshots")) == at_rest, f"a sweep after {point}")

    shutil.rmtree(*server.stored_files("snapshots"))
    key, body = str(uuid.uuid4()), {"snapshot_name": "kept", "auto_restart": True}

    def roll_back():
        server.api.succeed(server.api.post(f"{sandbox.path}:rollback", body, key=key))

    assert sandbox.count() == 1
    crash_at(server, "remote.fetched", roll_back)
    roll_back()
    assert (sandbox.count(), server.stored("snapshots")) == (1, at_rest[1])


@pytest.mark.parametrize("point", ["layer.written", "layer.stored", "remote.chunks_sent"])
def test_a_crash_in_an_import_leaves_nothing_once_the_template_is_deleted(with_blob_store, point):
    server, stored = with_blob_store
    layer = images.tar_of(images.entry("note", b"whole\n"))
    archive = images.oci_archive(server.home / "image.tar", images.busybox(), layer)
    content = Path(archive.removeprefix("oci-archive:")).read_bytes()
    digest = hashlib.sha256(content).hexdigest()
    assert server.api.request("PUT", f"/v1/uploads/{digest}", content).status < 300
    source = {"import": f"oci-archive:{digest}"}
    crash_at(server, point, lambda: server.api.post("/v1/templates/mine/builds", source))
    images.succeeds(server.cli("template", "import", "mine", archive))
    sandbox = server.create(template="mine")
    assert sandbox.output(["/bin/cat", "/note"]) == "whole\n"
    sandbox.delete()
    assert server.api.delete("/v1/templates/mine").status < 300
    until(lambda: not (stored() or server.stored("images") or server.stored("layers")), "no trace")
