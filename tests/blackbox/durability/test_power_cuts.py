"""The power fails at every fault point that each action passes, and just after its end."""

import contextlib
import http.client
import re

import pytest

from harness import TIMEOUT

pytestmark = pytest.mark.durability

# For each action: the step that prepares it, and the request's body.
ACTIONS = {
    "create": (None, None),
    "suspend": (None, {}),
    "wake": ("suspend", {}),
    "checkpoint": (None, {"name": "new"}),
    "fork": (None, {"count": 1}),
    "rollback": ("checkpoint", {"snapshot_name": "old", "auto_restart": True}),
    "stop": (None, {}),
    "start": ("stop", {}),
}


def bring_up(sandbox):
    """Gets the sandbox running.

    An empty update comes first, because it queues behind any unfinished operation.
    """
    api = sandbox.server.api
    api.wait(api.request("PATCH", sandbox.path, {"metadata": {}}).expect(202))
    if sandbox.state in ("failed", "stopped"):
        sandbox.do("start")
    sandbox.do("wake")


def run_with_power_cut(server, action, point):
    """Runs an action with a power cut at `point`. Returns the fault points that were passed."""
    first, body = ACTIONS[action]
    path, body = "/v1/sandboxes", body if body is not None else {"template": "seed"}
    if action != "create":
        sandbox = server.create()
        sandbox.output("echo synced > file; sync file .")
        path = f"{sandbox.path}:{action}"
    if first:
        sandbox.do(first, name="old")

    server.restart(env={"SPACE_FAULT_POINT": point})
    start, accepted = len(server.log), None
    with contextlib.suppress(ConnectionError, http.client.HTTPException):
        accepted = server.api.post(path, body).expect(202)
        assert server.api.wait(accepted)["state"] == "succeeded"
    if point != "list":
        server.process.wait(TIMEOUT)
    passed = re.findall(r"fault point (\S+)", server.log[start:])

    server.cut_power()
    server.restart(env={})
    if accepted:
        server.api.wait(accepted)
    survivors = server.sandboxes()
    assert survivors or not accepted
    if point == "list":
        assert len(survivors) == (2 if action == "fork" else 1)
    for each in survivors:
        bring_up(each)
        expected = "" if action == "create" else "synced\n"
        assert each.output("echo new >> file; cat file") == expected + "new\n", point
    for each in server.sandboxes():
        each.delete()
    return list(dict.fromkeys(passed))


@pytest.mark.parametrize("action", ACTIONS)
def test_every_sandbox_starts_with_its_synced_files_after_a_power_cut(new_server, action):
    with new_server().on_own_disk("4G") as server:
        points = run_with_power_cut(server.start(), action, "list")
        assert len(points) >= 3, points
        for point in points:
            run_with_power_cut(server, action, point)


def test_a_command_that_has_begun_to_stream_does_not_run_again_after_a_power_cut(new_server):
    with new_server().on_own_disk("4G") as server:
        sandbox = server.start().create()
        path, body = f"{sandbox.path}/commands", {"command": ["sleep", "1000"]}
        first = server.api.events("POST", path, body, key="once").next("command")["command"]

        server.cut_power()
        server.restart()
        bring_up(sandbox)

        again = server.api.post(path, body, key="once", headers={"Accept": "text/event-stream"})
        assert first["process_id"] in again.error(404, "not_found")["message"]
