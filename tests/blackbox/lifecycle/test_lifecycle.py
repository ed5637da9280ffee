"""Pause, suspend, wake, stop and start."""

import hashlib
import json
import os
import shutil
import time

import pytest

from harness import disks, host, sockets, until
from harness.server import SYSTEM_DIR

SERVER = "cd /etc; exec python3 -u -m http.server --bind 127.0.0.1 8000"


@pytest.mark.engine
def test_a_wake_brings_back_processes_servers_terminals_and_unread_output(server, create):
    sandbox = create().start_counter()
    web = sandbox.start(SERVER).until_output(b"Serving")
    unread = sandbox.command("echo first; read x < gate; echo $x; echo last")
    sandbox.output(
        "mkfifo gate; echo kept > /tmp/note; sudo sh -c 'echo 192.0.2.1 mine >> /etc/hosts'"
    )
    stream = sandbox.attach(unread).until_output(b"first\n")
    session = sandbox.session("terminal")
    terminal = sockets.Socket(server, session)
    terminal.next("process_started")
    terminal.type(b"X=remembered; echo set$?\n").until_output(b"set0")
    listed = server.api.get(f"{sandbox.path}/processes").expect(200)["data"]
    footprint = host.Footprint(sandbox)

    sandbox.suspend()
    footprint.assert_gone()
    for cut in (web, stream, terminal):
        error = cut.finish().of_type("error")[0]
        assert {"key": "reason", "value": "sandbox_not_running"} in error["details"]
        assert not cut.of_type("process_exited")
    refusal = server.api.post(f"{sandbox.path}/commands", {"command": ["true"]}).error(
        409, "conflict"
    )
    assert list(refusal["details"].items()) == [
        ("reason", "sandbox_not_running"),
        ("state", "suspended"),
        ("wake", f"POST {sandbox.path}:wake"),
    ]

    woken_at = time.time()
    sandbox.do("wake")
    assert woken_at - 1 <= int(sandbox.output("date +%s")) <= time.time()
    assert server.api.get(f"{sandbox.path}/processes").expect(200)["data"] == listed
    assert sandbox.count() == 1
    assert "192.0.2.1 mine" in sandbox.output("curl -s 127.0.0.1:8000/hosts")
    sandbox.output("cat /tmp/note > gate")
    assert sandbox.attach(unread, stream.last_id).finish().stdout == b"kept\nlast\n"
    terminal = sockets.Socket(server, session)
    terminal.next("process_started")
    terminal.type(b"echo $X!\n").until_output(b"remembered!").close()


@pytest.mark.engine
def test_a_paused_sandbox_runs_nothing_and_outlives_its_server(new_server):
    server = new_server().start()
    sandbox = server.create().start_counter()
    sandbox.start("echo go; while :; do :; done").until_output(b"go").close()
    sandbox.do("pause")

    def cpu_seconds():
        used = host.cgroup_file(sandbox.id, "cpuacct.usage", "cpu.stat").split()
        return int(used[0]) / 1e9 if len(used) == 1 else int(used[1]) / 1e6

    # If it still ran, the guest's loop would use a whole CPU. gVisor's own threads use a little
    # even when paused.
    start, used = time.monotonic(), cpu_seconds()
    until(lambda: cpu_seconds() - used < (time.monotonic() - start - 0.5) / 5, "the engine to rest")
    server.restart()
    assert sandbox.do("pause")["controller_response"]["already_completed"]
    assert sandbox.refused("restore")["code"] == "conflict"
    sandbox.checkpoint()
    assert sandbox.state == "paused"
    sandbox.suspend()
    sandbox.do("restore")
    sandbox.do("pause")
    resumed_at = time.time()
    sandbox.do("resume")
    assert int(sandbox.output("date +%s")) >= resumed_at - 1
    assert sandbox.count() == 1


@pytest.mark.engine
def test_stop_keeps_the_files_and_ends_the_processes(create):
    sandbox = create(env={"KEPT": "yes"})
    sandbox.output("echo one > file; sleep 1000 >/dev/null 2>&1 &")
    footprint = host.Footprint(sandbox)
    sandbox.do("stop")
    footprint.assert_stopped()
    assert sandbox.refused("wake")["wake"] == f"POST {sandbox.path}:start"
    sandbox.do("start")
    assert sandbox.output("echo two >> file; echo $KEPT; pgrep -c sleep; true") == "yes\n0\n"

    folder = sandbox.suspend()
    sandbox.do("kill")
    until(lambda: not folder.exists(), "the snapshot to be collected")
    sandbox.do("start")
    assert sandbox.output("cat file") == "one\ntwo\n"


@pytest.mark.parametrize("action", ["pause", "suspend", "stop"])
def test_delete_works_from_every_state_and_overtakes_the_queue(server, create, action):
    sandbox = create()
    sandbox.checkpoint()
    sandbox.do(action)
    queued = [
        server.api.post(f"{sandbox.path}:{verb}").expect(202)
        for verb in ("wake", "start", "suspend") * 2
    ]
    snapshots = {snapshot["id"] for snapshot in sandbox.snapshots()}
    sandbox.delete()
    assert server.api.wait(queued[-1])["state"] == "canceled"
    host.Footprint(sandbox).assert_gone()
    until(lambda: not snapshots & set(server.stored("snapshots")), "its snapshots to go")


def test_patch_changes_metadata_and_resources(server, create):
    sandbox = create(metadata={"old": 1})
    change = {"metadata": {"new": True}, "resources": {"vcpu": 2, "memory_mib": 640}}
    server.api.succeed(server.api.request("PATCH", sandbox.path, change))
    assert sandbox.get()["metadata"] == {"new": True}

    def limits():
        stats = server.api.get(f"{sandbox.path}/stats").expect(200)
        quota = host.cgroup_file(sandbox.id, "cpu.cfs_quota_us", "cpu.max").split()[0]
        assert stats["cpu_max"].split()[0] == quota
        return int(quota) // 100_000, stats["memory_max"] >> 20

    sandbox.do("pause")
    sandbox.do("resume")
    assert limits() == (2, 512)
    sandbox.suspend()
    sandbox.do("wake")
    assert limits() == (1, 512)
    sandbox.do("stop")
    sandbox.do("start")
    assert limits() == (1, 640)
    refusal = server.api.request("PATCH", sandbox.path, {"resources": {"disk_mib": 100}})
    assert refusal.error(400, "invalid_request")["details"] == {"field": "resources.disk_mib"}


@pytest.mark.engine
@pytest.mark.one_machine("it spoils a snapshot, which a worker would fetch again")
def test_a_damaged_snapshot_is_named_and_kept(create):
    sandbox = create().start_counter()
    folder = sandbox.suspend()
    parts = json.loads((folder / "snapshot.json").read_text())["parts"]
    own = [part["name"] for part in parts if not part["is_pin"] and part["size"] > 2000]
    for name, at in [(own[0], 2000), (own[-1], 2000), ("snapshot.json", 300)]:
        disks.flip_a_bit(folder / name, at)
        error = sandbox.refused("wake")
        assert (error["reason"], sandbox.state) == ("snapshot_damaged", "suspended")
        assert name in error["message"]
        host.Footprint(sandbox).assert_gone()
        disks.flip_a_bit(folder / name, at)
    sandbox.do("wake")
    assert sandbox.count() == 1


@pytest.mark.one_machine("it spoils a snapshot, which a worker would fetch again")
def test_a_snapshot_from_another_cpu_is_refused_and_its_files_can_be_had(create):
    sandbox = create()
    sandbox.output("echo kept > file")
    file = sandbox.suspend() / "snapshot.json"
    manifest = json.loads(file.read_text())
    del manifest["checksum"]
    manifest["origin"]["cpu"].append("avx9000")
    text = json.dumps(manifest, separators=(",", ":"))
    file.write_text(json.dumps(manifest | {"checksum": hashlib.sha256(text.encode()).hexdigest()}))

    error = sandbox.refused("wake")
    assert (error["reason"], sandbox.state) == ("snapshot_incompatible", "suspended")
    assert "avx9000" in error["message"]
    next(path for path in file.parent.iterdir() if path.name in ("pages.img", "state")).unlink()
    sandbox.do("stop")
    sandbox.do("start")
    assert sandbox.output("cat file") == "kept\n"


def test_a_snapshot_outlasts_the_engine_and_image_that_it_ran_on(new_server, engine):
    if engine != "gvisor":
        pytest.skip("replaces runsc")
    server = new_server()
    system = server.home / "system"
    shutil.copytree(SYSTEM_DIR / "images", system / "images")
    # Lay the folder out like an official gVisor release.
    release = system / "gvisor"
    shutil.copytree(SYSTEM_DIR / "bin/gvisor-bin", release / "gvisor-bin")
    shutil.copy(SYSTEM_DIR / "bin/runsc", release)
    server.env = {"SPACE_SYSTEM_DIR": str(system), "SPACE_RUNSC": str(release)}
    sandbox = server.start().create().start_counter()
    for program in (release / "runsc", *release.glob("gvisor-bin/*")):
        program.write_text("#!/bin/sh\nexit 1\n")
    sandbox.suspend()
    shutil.rmtree(system / "images")

    server.restart(env={})
    for count in (1, 2):
        sandbox.do("wake")
        assert sandbox.count() == count
        sandbox.suspend()


def test_disks_share_their_blocks_on_btrfs(new_server):
    with new_server().on_own_disk("2G", "btrfs") as server:
        sandbox = server.start().create()
        digest = sandbox.output("head -c 64M /dev/urandom > big; sha1sum big")
        sandbox.checkpoint()

        def used_mib():
            os.sync()
            return shutil.disk_usage(server.data_dir).used >> 20

        before = used_mib()
        children = sandbox.fork(3)
        assert used_mib() - before < 3 * 64
        assert children[-1].output("sha1sum big") == digest


@pytest.mark.engine
def test_vms_start_from_a_base_snapshot_that_is_remade_when_damaged(new_server, engine):
    if engine == "gvisor":
        pytest.skip("gVisor boots sooner than it restores")
    server = new_server().start()

    def memory():
        (file,) = (base / "memory" for base in server.stored_files("bases"))
        return file

    one, two = server.create(env={"WHO": "one"}), server.create()
    for identity in ("hostname", "head -c 16 /dev/urandom | base64", "echo $WHO"):
        assert one.output(identity) != two.output(identity)
    assert two.output("echo $WHO") == "\n"

    disks.flip_a_bit(memory())
    assert server.create().output("echo cold") == "cold\n"
    assert "does not match its checksum" in server.log
    assert server.stored("bases") == []
    assert server.create().output("echo remade") == "remade\n"
    assert memory().exists()
