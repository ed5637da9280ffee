"""The data folder's file system runs out of space."""

import base64
import re
from pathlib import Path

import pytest

from harness import disks, host, telemetry, until

pytestmark = pytest.mark.durability

# A guest program that writes files, and prints each file's number after syncing it.
WRITER = """
import os, sys
for n in range(int(sys.argv[1])):
    with open(f"file{n}", "wb") as file:
        file.write(bytes([n + 1]) * (10 << 20))
        file.flush()
        if sys.argv[2] == "sync":
            os.fsync(file.fileno())
    print(n, flush=True)
"""
CHECKER = """
import sys
files = range(int(sys.argv[1]))
print(sum(open(f"file{n}", "rb").read() == bytes([n + 1]) * (10 << 20) for n in files))
"""
FILES = 60
ROOM_MIB = 382


@pytest.fixture
def small(new_server):
    """A server on a small disk, with no cache that could give way.

    Its agent timeout is short, so that a frozen guest exceeds it.
    """
    with new_server("--agent-timeout=12s", "--base-snapshots=false").on_own_disk("3G") as server:
        yield server.start()


def reserve_mib(server):
    """Returns the disk reserve, read from an error message because it varies with the CPU count."""
    filler = disks.fill(server.data_dir, leave_mib=100)
    refusal = server.api.post("/v1/sandboxes", {"template": "seed"})
    filler.unlink()
    until(lambda: server.client().get("/readyz").status == 200, "room")
    return int(re.search(r"needs (\d+) MiB", refusal.json["message"])[1])


def assert_files_survive_a_restart(sandbox):
    """Restarts the sandbox and checks its files.

    The restart drops the guest's page cache, which would hide lost writes.
    """
    sandbox.do("stop")
    sandbox.do("start")
    assert sandbox.output(["python3", "-c", CHECKER, str(FILES)]) == f"{FILES}\n"
    assert sandbox.condition("disk") is None


@pytest.mark.engine
@pytest.mark.parametrize("syncs", ["sync", "no-sync"])
def test_a_writer_is_held_and_goes_on_and_nothing_is_lost(small, syncs):
    writer, neighbour, spare = (small.create() for _ in range(3))
    filler = disks.fill(small.data_dir, leave_mib=ROOM_MIB)
    stream = writer.start(["python3", "-c", WRITER, str(FILES), syncs])
    writer.until_ready_reason("node_disk_full")
    assert "data folder is nearly full" in writer.condition()["message"]

    held = writer.files("stat", path=".")
    assert "data folder is nearly full" in held.error(503, "capacity_unavailable")["message"]
    assert disks.free_mib(small.data_dir) > 32
    assert telemetry.total(small.api, "space_node_held_machines", reason="disk") >= 1
    assert 0 < telemetry.total(small.api, "space_node_disk_free_bytes") // 2**20 <= ROOM_MIB
    for action in ("pause", "suspend", "checkpoint"):
        assert writer.refused(action)["code"] == "capacity_unavailable"
        assert writer.state == "running"
    spare.delete()

    filler.unlink()
    assert stream.finish().exit["exit_code"] == 0
    assert stream.stdout.split() == [b"%d" % n for n in range(FILES)]
    assert writer.condition()["status"] == "true"
    assert neighbour.output("echo alive") == "alive\n"
    assert_files_survive_a_restart(writer)


def test_a_writer_is_held_while_no_server_runs(small):
    writer = small.create()
    writer.files("write", path="writer.py", data_base64=base64.b64encode(WRITER.encode()).decode())
    filler = disks.fill(small.data_dir, leave_mib=ROOM_MIB)
    writer.run_after_killing_server(f"python3 writer.py {FILES} sync; touch done")
    until(lambda: host.is_frozen(writer.id), "the watchdog to hold the writer")
    small.start()
    assert writer.condition()["reason"] == "node_disk_full"
    filler.unlink()
    until(lambda: writer.files("stat", path="done").status == 200, "the writer to finish")
    assert_files_survive_a_restart(writer)


def test_new_work_is_refused_and_small_writes_go_on(small):
    sandbox, asleep = small.create().start_counter(), small.create().start_counter()
    asleep.suspend()
    filler = disks.fill(small.data_dir, leave_mib=reserve_mib(small) - 64)
    refusal = small.api.post("/v1/sandboxes", {"template": "seed"})
    assert "data folder is nearly full" in refusal.error(503, "capacity_unavailable")["message"]
    readiness = small.client().get("/readyz")
    assert (readiness.status, b"nearly full" in readiness.body) == (503, True)
    assert "nearly full" in asleep.refused("wake")["message"]
    for action in ("suspend", "checkpoint", "fork"):
        assert "nearly full" in sandbox.refused(action)["message"]
    assert sandbox.output("echo kept > file; sync; cat file") == "kept\n"
    assert (sandbox.state, sandbox.count()) == ("running", 1)

    filler.unlink()
    sandbox.suspend()
    for each, count in ((sandbox, 2), (asleep, 1)):
        each.do("wake")
        assert each.count() == count


def test_a_held_writer_can_be_restarted_to_delete_its_files(small):
    writer = small.create()
    disks.fill(small.data_dir, leave_mib=reserve_mib(small) + 300)
    writer.output("(while :; do yes | head -c 5M; sync; done) > big 2>&1 &")
    writer.until_ready_reason("node_disk_full")
    writer.do("kill")
    writer.do("start")
    writer.output("rm big; sync")
    until(lambda: small.client().get("/readyz").status == 200, "the room to come back")


def test_a_held_sandbox_does_not_count_as_idle(small):
    busy = small.create(idle_timeout="2s", idle_action="delete")
    stream = busy.start("sleep 999")
    stream.next("process_started")
    stream.close()
    idle = small.create(idle_timeout="8s", idle_action="delete")
    filler = disks.fill(small.data_dir, leave_mib=64)
    busy.until_ready_reason("node_disk_full")
    # Each idle check moves the busy sandbox's expires_at forward, so wait for it to change twice.
    seen = set()
    until(lambda: seen.add(busy.get()["expires_at"]) or len(seen) > 2, "two looks at the sandbox")
    filler.unlink()
    until(lambda: not idle.exists(), "the idle one to go")
    assert busy.output("pgrep sleep")


@pytest.mark.engine
def test_a_held_writer_writes_out_its_files_when_it_is_stopped(small):
    writer = small.create()
    filler = disks.fill(small.data_dir, leave_mib=reserve_mib(small) - 48)
    writer.files("write", path="note", data_base64="a2VwdA==").expect(200)
    # Write slowly, so that the node freezes the writer long before the disk is critically full.
    loop = "for n in $(seq 40); do yes | head -c 1M > $n; sync $n; sleep 0.05; done"
    writer.output(f"({loop}) >/dev/null 2>&1 &")
    writer.until_ready_reason("node_disk_full")
    writer.do("stop")
    filler.unlink()
    writer.do("start")
    assert writer.output("cat note") == "kept"


def test_delete_and_start_up_work_when_another_program_has_taken_everything(small):
    first, second, kept = (small.create().start_counter() for _ in range(3))
    until((small.data_dir / "ballast").exists, "the ballast")
    filler = disks.fill(small.data_dir)
    kept.until_ready_reason("node_disk_full")
    first.delete()
    small.kill()
    disks.fill(small.data_dir)
    small.start()
    disks.fill(small.data_dir)
    second.delete()
    filler.unlink()
    kept.until_ready_reason("running")
    assert kept.count() == 1


@pytest.mark.engine
def test_a_disk_with_errors_marks_its_sandbox_until_it_is_repaired(create, engine):
    sandbox = create()
    sandbox.output("echo kept > file; sync")
    if engine == "gvisor":
        loops = Path("/sys/block").glob("loop*/loop/backing_file")
        (device,) = (
            loop.parts[3] for loop in loops if f"{sandbox.id}/disk.ext4" in host.read(loop)
        )
        Path(f"/sys/fs/ext4/{device}/trigger_fs_error").write_text("test")
    else:
        sandbox.run("echo test | sudo tee /sys/fs/ext4/vdb/trigger_fs_error")
    assert until(lambda: sandbox.condition("disk"), "the mark")["reason"] == "disk_errors"
    sandbox.do("stop")
    sandbox.do("start")
    assert sandbox.output("echo more >> file; cat file") == "kept\nmore\n"
    assert sandbox.condition("disk") is None
