"""Sandboxes together want more memory than their node has."""

import pytest

from harness import host, until

pytestmark = pytest.mark.durability

NODE = "--node-memory-mib=1024"
TAKE = "yes data | head -c {}M > /dev/shm/data && cksum /dev/shm/data > digest"
GROW = "b = b'x' * ({} << 20); print('grown', len(b) >> 20, flush=True)"
LARGE = {"memory_mib": 1024}


def holding(server, mib, **fields):
    """Creates a sandbox that holds `mib` MiB of data in memory."""
    sandbox = server.create(resources=LARGE, **fields).start_counter()
    sandbox.output(TAKE.format(mib))
    return sandbox


def assert_whole(sandbox):
    assert sandbox.output("cksum /dev/shm/data") == sandbox.output("cat digest")


def grow(sandbox, mib, then=""):
    return sandbox.start(["python3", "-c", GROW.format(mib) + then])


@pytest.mark.engine
def test_the_longest_idle_is_suspended_for_a_grower_and_wakes_at_its_next_use(new_server):
    server = new_server(NODE).start()
    grower = server.create(resources=LARGE)
    oldest, newer = holding(server, 350), holding(server, 20)
    assert grow(grower, 700).finish().stdout == b"grown 700\n"
    oldest.until("suspended")
    assert oldest.condition()["reason"] == "preempted"
    assert "short of memory" in oldest.condition()["message"]
    assert (grower.state, newer.state) == ("running", "running")
    assert_whole(oldest)
    assert oldest.count() == 1


def test_a_preempted_sandbox_takes_the_place_of_an_idle_one(new_server):
    server = new_server(NODE).start()
    second = server.create(resources=LARGE)
    first = holding(server, 480)
    second.output(TAKE.format(300))
    grow(
        second, 350, "; import os, time; os.fork() or (os.close(1), os.close(2), time.sleep(999))"
    ).finish()
    first.until("suspended")
    assert_whole(first)
    assert second.state == "suspended"
    assert_whole(second)


def test_growers_that_do_not_fit_together_take_turns_and_none_is_killed(new_server):
    server = new_server(NODE).start()
    growers = [server.create(resources=LARGE) for _ in range(3)]
    streams = [grow(each, 700, "; import time; time.sleep(1)") for each in growers]
    for stream in streams:
        assert (stream.finish().stdout, stream.exit["exit_code"]) == (b"grown 700\n", 0)
    assert "has been suspended to free memory" in server.log


def test_requests_find_a_preempted_sandbox_as_its_owner_left_it(new_server):
    server = new_server(NODE, "--org-vcpu-limit=3").start()
    grower = server.create(resources=LARGE)
    running, paused = holding(server, 170), holding(server, 170)
    paused.do("pause")
    stream = grow(grower, 900, "; import time; time.sleep(999)").until_output(b"grown")
    running.until("suspended")
    paused.until("suspended")
    # Preempted sandboxes still count against the quota, so that it can never refuse their wakes.
    server.api.post("/v1/sandboxes", {"template": "seed"}).error(429, "quota_exceeded")
    stream.close()
    grower.delete()

    running.checkpoint()
    assert running.state == "running"
    paused.files("stat", path=".").error(409, "conflict")
    paused.do("resume")
    assert (running.count(), paused.count()) == (1, 1)


def test_the_idle_policy_of_a_preempted_sandbox_acts_only_if_it_is_idle(new_server):
    server = new_server(NODE).start()
    grower = server.create(resources=LARGE)
    idle = holding(server, 150, idle_timeout="20s", suspended_retention="1s")
    busy = holding(server, 150, idle_timeout="10s", idle_action="delete")
    stream = busy.start("sleep 999")
    stream.next("process_started")
    stream.close()
    grow(grower, 900).finish()
    until(lambda: f"{busy.id} has been suspended" in server.log, "the preemption")
    assert f"{idle.id} has been suspended" in server.log
    until(lambda: not idle.exists(), "its idle suspend, and then its retention")
    assert busy.state == "running"
    assert_whole(busy)


def test_a_grower_is_held_while_no_server_runs(new_server):
    server = new_server(NODE).start()
    grower = server.create(resources=LARGE)
    idle = holding(server, 480)
    grower.run_after_killing_server(f'python3 -c "{GROW.format(900)}" > result')
    until(lambda: host.is_frozen(grower.id), "the watchdog to hold the grower")
    server.start()
    until(lambda: grower.output("cat result") == "grown 900\n", "the grower to finish")
    assert_whole(idle)
