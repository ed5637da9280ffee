"""Stress tests with many rounds, many files and many clients."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import host, until

pytestmark = pytest.mark.durability

# The documented state machine: for each action, the state that it leads to from each state.
MODEL = {
    "pause": {"running": "paused", "paused": "paused"},
    "resume": {"paused": "running", "running": "running"},
    "suspend": {"running": "suspended", "paused": "suspended", "suspended": "suspended"},
    "restore": {"suspended": "running", "running": "running"},
    "wake": {"paused": "running", "suspended": "running", "running": "running"},
    "stop": dict.fromkeys(["running", "paused", "suspended", "stopped"], "stopped"),
    "kill": dict.fromkeys(["running", "paused", "suspended", "stopped"], "stopped"),
    "start": {"stopped": "running", "running": "running"},
    "checkpoint": {"running": "running", "paused": "paused"},
    "rollback": dict.fromkeys(["running", "paused", "suspended", "stopped"], "suspended"),
}


@pytest.mark.parametrize("seed", [1, 2])
def test_concurrent_actions_follow_the_model(server, create, seed):
    """Six clients race on two sandboxes.

    Taken in the order that the server accepted them, their operations must be a valid run of MODEL.
    """
    sandboxes = [create().start_counter() for _ in range(2)]
    for sandbox in sandboxes:
        sandbox.output("echo kept > file")
        sandbox.checkpoint(name="base")

    def client(number):
        dice, operations = random.Random(seed * 100 + number), []
        for _ in range(25):
            sandbox, action = dice.choice(sandboxes), dice.choice([*MODEL, "wake", "start", "read"])
            if action == "read":
                reply = sandbox.files("read", path="file", length=10)
                assert reply.body == b"kept\n" or reply.status in (409, 503), reply.body
            else:
                operations.append(sandbox.attempt(action, snapshot_name="base"))
        return operations

    with ThreadPoolExecutor(6) as pool:
        operations = [operation for made in pool.map(client, range(6)) for operation in made]

    for sandbox in sandboxes:
        state, has_memory = "running", True
        own = [operation for operation in operations if operation["target_id"] == sandbox.id]
        for operation in sorted(own, key=lambda each: each["created_at"]):
            action = operation["kind"].removesuffix("_sandbox")
            if state not in MODEL[action]:
                assert operation["terminal_error_code"] == "conflict", (state, operation)
                continue
            state = MODEL[action][state]
            assert (operation["result"] or {}).get("state") == state, operation
            has_memory = action == "rollback" or (has_memory and state != "stopped")
        assert sandbox.state == state
        assert bool(host.processes(sandbox.id)) == (state in ("running", "paused"))
        sandbox.do("start" if state == "stopped" else "wake")
        assert sandbox.output("cat file") == "kept\n"
        assert not has_memory or sandbox.count() == 1


def test_fifty_rounds_keep_every_file_and_a_live_process(server, create):
    sandbox = create().start_counter()
    for number in range(1, 51):
        sandbox.output(f"echo {number} > f{number}; echo {number} >> /tmp/log")
        folder = sandbox.suspend()
        sandbox.do("wake")
        assert sandbox.count() == number
    numbers = "".join(f"{number}\n" for number in range(1, 51))
    assert sandbox.output("cat $(seq -f f%g 50) /tmp/log") == numbers * 2
    until(lambda: server.stored("snapshots") == [folder.name], "the older snapshots to go")


def test_a_hundred_thousand_files_suspend_and_wake(create):
    sandbox = create().start_counter()
    sandbox.output("for d in $(seq 100); do mkdir $d; seq 1000 | split -l1 -a3 -d - $d/; done")
    sandbox.suspend()
    sandbox.do("wake")
    assert (
        sandbox.output(
            "find . -name '[0-9]*' -type f -size -5c ! -empty -o -name 999 | wc -l; cat 77/776"
        )
        == "100000\n777\n"
    )
    assert sandbox.count() == 1


def test_a_fork_makes_many_at_once(new_server):
    server = new_server().start()
    children = server.create().start_counter().fork(16)
    assert [child.count() for child in children] == [1] * 16
