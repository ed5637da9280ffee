"""The server is killed at every fault point that each action passes."""

import contextlib
import http.client
import re
import signal
import uuid

import pytest

from harness import TIMEOUT, host, until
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
        return server.stored("snapshots"), server.stored("sandboxes"), set(blobs.rglob("*")), groups

    at_rest = host_resources()
    points = run_with_crash(server, action, "list", bystander)
    assert len(points) >= 4, points
    for point in points:
        assert run_with_crash(server, action, point, bystander)[-1] == point
        until(lambda: host_resources() == at_rest, f"nothing to be left after a crash at {point}")
    bystander.do("wake")
    assert bystander.count() == 1
