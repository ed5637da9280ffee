"""Root in a guest can replace its agent with anything, or with nothing."""

import os
import signal
import subprocess
import sys

import pytest

from harness import REPO, host

pytestmark = pytest.mark.engine

ANSWERS = {
    "ffffffff21": "over the limit",
    "0000000063": "out of place",
    "0500000021ffffff7f00": "middle of a field",
    "0000000004*": "heartbeats without end",
    "0000000021*": "too long",
}


def test_bad_frames_cost_only_their_own_connection(server, box, create):
    liar = create()
    # A failed call ends the connection that the server has kept to the real agent.
    liar.files("stat", path="/missing").expect(404)
    memory = server.resident_mib()
    script = REPO / "tests/harness/false_agent.py"
    command = [
        "nsenter",
        f"--net=/proc/{host.engine_pid(liar.id)}/ns/net",
        sys.executable,
        script,
        *ANSWERS,
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as agent:
        try:
            assert agent.stdout.readline() == b"listening\n"
            for expected in ANSWERS.values():
                assert (
                    expected
                    in liar.files("list", path="/").error(503, "service_unavailable")["message"]
                )
        finally:
            agent.kill()
    assert server.resident_mib() < memory + 16
    assert box.output("echo unharmed") == "unharmed\n"


def test_a_silent_agent_is_unreachable_and_can_still_be_deleted(new_server):
    server = new_server("--agent-timeout", "6s").start()
    sandbox = server.create()
    footprint = host.Footprint(sandbox)
    for pid in footprint.pids:
        os.kill(pid, signal.SIGSTOP)
    error = sandbox.files("stat", path="/").error(503, "service_unavailable")
    assert error["details"] == {"reason": "agent_unreachable"}
    ready = sandbox.get()["conditions"][0]
    assert (ready["status"], ready["reason"]) == ("false", "agent_unreachable")
    sandbox.delete()
    footprint.assert_gone()
