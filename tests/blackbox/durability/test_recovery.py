"""Recovery after a server or an engine dies."""

import os
import signal
import sqlite3
import subprocess

import pytest

from harness import SPACE, TIMEOUT, host, until
from harness.server import environment


@pytest.mark.engine
def test_a_new_server_adopts_sandboxes_and_finishes_operations(new_server):
    server = new_server().start()
    kept, doomed = server.create(), server.create()
    session = kept.command("mkfifo /tmp/gate; echo before; cat /tmp/gate")
    stream = kept.attach(session).until_output(b"before\n")
    footprints = {sandbox: host.Footprint(sandbox) for sandbox in (kept, doomed)}

    late, creation = server.accept()
    until(lambda: host.processes(late.id), "the engine to start")
    deletion = server.api.delete(doomed.path).expect(202)
    server.kill()
    stream.close()
    server.start()

    assert server.api.wait(creation)["state"] == "succeeded"
    assert late.output("echo hello") == "hello\n"
    assert server.api.wait(deletion)["state"] == "succeeded"
    footprints[doomed].assert_gone()

    assert footprints[kept].pids[0] in host.processes(kept.id)
    kept.output("echo after > /tmp/gate")
    assert kept.attach(session, stream.last_id).finish().stdout == b"after\n"
    kept.delete()
    footprints[kept].assert_gone()


@pytest.mark.engine
def test_a_killed_engine_fails_its_sandbox_with_the_cause(create):
    sandbox = create()
    footprint = host.Footprint(sandbox)
    stream = sandbox.start("echo ready; sleep 1000").until_output(b"ready")
    os.kill(host.engine_pid(sandbox.id), signal.SIGKILL)

    assert stream.finish().seen[-1]["type"] == "closed"
    until(lambda: sandbox.get()["state"] == "failed", "the failure")
    assert sandbox.get()["failure_code"] == "runtime_failure"
    assert "killed by signal 9" in sandbox.get()["failure_message"]
    footprint.assert_stopped()


def test_a_sandbox_lost_while_no_server_ran_is_reported(new_server):
    server = new_server().start()
    sandbox = server.create()
    footprint = host.Footprint(sandbox)
    server.kill()
    os.kill(host.engine_pid(sandbox.id), signal.SIGKILL)
    server.start()
    until(lambda: sandbox.get()["state"] == "failed", "the failure")
    footprint.assert_stopped()


@pytest.mark.engine
def test_a_start_that_fails_half_way_leaves_nothing(server, new_server):
    # The shared server has already shown that the engine works, so this server skips the trial
    # boot.
    hasty = new_server("--boot-timeout", "0.001s").start()
    sandbox, accepted = hasty.accept()
    operation = hasty.api.wait(accepted)
    assert operation["state"] == "failed"
    assert "did not boot within 1 ms" in operation["terminal_error"]["message"]
    host.Footprint(sandbox).assert_gone()


@pytest.mark.parametrize("server_lives", [True, False])
def test_down_with_stop_ends_everything_and_keeps_the_records(new_server, server_lives):
    server = new_server().start()
    sandbox = server.create()
    footprint = host.Footprint(sandbox)
    server_cgroup = host.cgroups(sandbox.id)[0].parent.name
    if not server_lives:
        server.process.terminate()
        assert server.process.wait(TIMEOUT) == 0
        assert host.processes(sandbox.id)

    assert "stopped 1 sandbox" in server.down("--stop").stdout
    footprint.assert_stopped()
    assert host.cgroups(server_cgroup) == []
    server.start()
    assert sandbox.get()["state"] == "stopped"
    sandbox.delete()
    footprint.assert_gone()


@pytest.mark.engine
@pytest.mark.parametrize("server_lives", [True, False])
def test_down_suspends_and_the_next_start_brings_sandboxes_back(new_server, server_lives):
    server = new_server("--seed-pool=1").start()
    # A suspend by `space down` must not start the retention timer, or this sandbox would be
    # deleted.
    running = server.create(suspended_retention="1s").start_counter()
    paused, asleep = (server.create().start_counter() for _ in range(2))
    assert running.count() == 1
    server.api.succeed(server.api.request("PATCH", running.path, {"resources": {"vcpu": 2}}))
    paused.do("pause")
    asleep.suspend()
    footprint = host.Footprint(running)
    server_cgroup = host.cgroups(running.id)[0].parent.name
    if not server_lives:
        server.kill()

    assert "suspended 2 sandboxes" in server.down().stdout
    footprint.assert_gone()
    assert host.cgroups(server_cgroup) == []
    server.start()
    running.until("running")
    assert (running.count(), running.get()["resources"]["vcpu"]) == (2, 2)
    assert (paused.state, asleep.state) == ("suspended", "suspended")
    paused.do("resume")
    assert paused.count() == 1
    assert asleep.refused("resume")["code"] == "conflict"


def test_down_leaves_running_what_it_cannot_suspend(new_server):
    server = new_server().start()
    stubborn, other = (server.create().start_counter() for _ in range(2))
    stubborn.output("mkfifo pipe; exec 3<>pipe; rm pipe; sleep 999 >/dev/null 2>&1 &")
    result = server.cli("down")
    assert result.returncode != 0
    for expected in ("suspended 1 sandbox,", stubborn.id, "deleted FIFO", "down --stop"):
        assert expected in result.stderr
    server.process.wait(TIMEOUT)
    server.start()
    assert (stubborn.count(), other.count()) == (1, 1)


def test_space_run_survives_a_restart(new_server):
    server = new_server().start()
    server.keep_ports()
    script = "mkfifo /tmp/gate; echo before; cat /tmp/gate"
    with subprocess.Popen(
        [SPACE, "run", "--data-dir", server.data_dir, "--", "sh", "-c", script],
        env=environment(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
    ) as run:
        assert run.stdout.readline() == b"before\n"
        server.kill()
        server.start()
        (sandbox,) = server.sandboxes()
        sandbox.run("echo after > /tmp/gate")
        assert run.communicate(timeout=TIMEOUT)[0] == b"after\n"
    assert (run.returncode, server.sandboxes()) == (0, [])


def test_a_database_from_a_newer_version_is_refused(new_server):
    server = new_server().start()
    server.down()
    with sqlite3.connect(server.data_dir / "space.db") as database:
        database.execute("INSERT INTO migrations VALUES (999)")
    assert "upgrade this binary" in server.cli(*server.arguments()).stderr
    with database:
        database.execute("DELETE FROM migrations WHERE version = 999")
    database.close()
