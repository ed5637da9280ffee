"""Checkpoints, rollback and fork."""

import contextlib
import hashlib
import itertools
import os
import signal
import sqlite3
import threading

import pytest

from harness import TIMEOUT, disks, host, sockets, until
from harness.sandbox import Sandbox


def changes(sandbox, snapshot, path="/"):
    answer = sandbox.server.api.get(f"{sandbox.path}/snapshots/{snapshot}/changes?path={path}")
    return {file["path"]: file["kind"] for file in answer.expect(200)["files"]}


@pytest.mark.engine
def test_rollback_and_a_new_sandbox_go_on_from_a_checkpoint(server, create):
    sandbox = create(env={"A": "source", "B": "source"}).start_counter()
    sandbox.output("echo first > file")
    first = sandbox.checkpoint(name="first")
    assert sandbox.count() == 1
    sandbox.output("echo second > file")
    sandbox.checkpoint(name="second")
    assert [snapshot["label"] for snapshot in sandbox.snapshots()] == ["second", "first"]
    if server.engine == "firecracker":
        added, whole = (snapshot["size_bytes"] for snapshot in sandbox.snapshots())
        assert added < whole * 3 // 4

    sandbox.do("rollback", snapshot_name="first", auto_restart=True)
    assert (sandbox.count(), sandbox.output("cat file")) == (1, "first\n")

    os.kill(host.engine_pid(sandbox.id), signal.SIGKILL)
    sandbox.until("failed")
    assert sandbox.do("rollback", snapshot_name="second")["state"] == "suspended"
    sandbox.do("wake")
    assert sandbox.get()["failure_message"] is None
    assert (sandbox.count(), sandbox.output("cat file")) == (2, "second\n")

    copy = create(template=None, snapshot_id=first, env={"B": "own"})
    assert (copy.count(), copy.output("cat file; echo $A $B")) == (1, "first\nsource own\n")
    assert copy.get()["template_digest"] == sandbox.get()["template_digest"]


@pytest.mark.engine
def test_a_fork_shares_the_past_and_nothing_after(server, create):
    parent = create(metadata={"team": "a"}).start_counter()
    assert parent.count() == 1
    before = server.stored("snapshots")
    parent.output("sudo sed -i '/sbx-/s/$/.example.test/' /etc/hosts")
    family = [parent, *parent.fork(2)]
    probe = "hostname | tee file; head -c 16 /dev/urandom | base64; grep -q $(cat file) /etc/hosts"
    probe += " && cmp file /etc/hostname"
    seen = [member.output(probe).split() for member in family]
    assert len({word for words in seen for word in words}) == 6
    assert [member.output("cat file").strip() for member in family] == [name for name, _ in seen]
    assert [member.count() for member in family] == [2, 2, 2]
    assert family[1].get()["metadata"] == {"team": "a"}
    until(lambda: set(server.stored("snapshots")) <= set(before), "the fork's snapshot to go")

    parent.delete()
    family[1].suspend()
    family[1].do("wake")
    assert family[1].count() == 3
    for child in family[1:]:
        child.delete()


@pytest.mark.engine
def test_changed_files_are_listed_for_review(create):
    sandbox = create()
    sandbox.output(
        "mkdir -p work/old; cd work; for f in same again edited sly mode gone old/a; do "
        "echo 1 > $f; done"
    )
    snapshot = sandbox.checkpoint()
    sandbox.output(
        "cd work; cat same; echo 22 > edited; chmod +x mode; rm -r gone old; ln -s same new;"
        "cp -p sly /tmp; echo 2 > sly; touch -r /tmp/sly sly; touch same; echo 1 > again"
    )
    kinds = {"edited": "modified", "sly": "modified", "mode": "modified", "new": "created"}
    kinds |= dict.fromkeys(["gone", "old", "old/a"], "removed")
    expected = {f"/home/user/work/{name}": kind for name, kind in kinds.items()}
    assert changes(sandbox, snapshot, "/home") == expected
    if sandbox.server.engine == "gvisor":
        assert changes(sandbox, snapshot, "/home/user/work/sly") == {
            "/home/user/work/sly": "modified"
        }
        sandbox.suspend()
        assert changes(sandbox, snapshot) == expected
        assert sandbox.state == "suspended"


@pytest.mark.engine
def test_a_link_does_not_lead_a_listing_of_changes_out_of_the_sandbox(server, create, tmp_path):
    (tmp_path / "on-the-host").touch()
    sandbox = create()
    snapshot = sandbox.checkpoint()
    sandbox.output(f"mkdir -p {tmp_path}; touch {tmp_path}/inside; ln -s /../..{tmp_path} out")
    changes = server.api.get(f"{sandbox.path}/snapshots/{snapshot}/changes?path=/home/user/out")
    assert [each["path"] for each in changes.expect(200)["files"]] == [
        "/home/user/out",
        "/home/user/out/inside",
    ]


@pytest.mark.engine
@pytest.mark.one_machine("it reads the one data folder")
def test_cached_memory_that_changes_behind_its_timestamp_is_refused_every_time(create):
    sandbox = create().start_counter()
    files = [file for file in sandbox.suspend().iterdir() if file.name in ("pages.img", "memory")]
    (memory,) = files
    times = memory.stat()
    disks.flip_a_bit(memory)
    os.utime(memory, ns=(times.st_atime_ns, times.st_mtime_ns))
    for _ in range(2):
        assert memory.name in sandbox.refused("wake")["message"]
    disks.flip_a_bit(memory)
    sandbox.do("wake")
    assert sandbox.count() == 1


@pytest.mark.engine
def test_an_edit_of_the_hosts_file_is_listed_even_if_it_keeps_the_size(create):
    sandbox = create()
    snapshot = sandbox.checkpoint()
    assert changes(sandbox, snapshot, "/etc") == {}
    sandbox.output("sudo sed -i s/127.0.0.1/192.0.2.1/ /etc/hosts")
    assert changes(sandbox, snapshot, "/etc") == {"/etc/hosts": "modified"}


@pytest.mark.engine
def test_streams_lose_and_repeat_nothing_across_checkpoints(server, create):
    sandbox = create()
    watch = sandbox.attach(sandbox.session("file-watch", path="."))
    flood = sandbox.start("seq 1 3000000" if server.engine == "gvisor" else "seq 1 300000")
    echo = sockets.Socket(server, sandbox.session("process", command=["sha1sum"], stdin=True))
    echo.next("process_started")
    taker = threading.Thread(target=lambda: [sandbox.checkpoint() for _ in range(3)])
    taker.start()
    sent = hashlib.sha1()
    while taker.is_alive():
        piece = os.urandom(20_000)
        sent.update(piece)
        echo.type(piece).next("input_accepted")
    assert len(sandbox.snapshots()) == 3

    assert echo.send("close_stdin", seq=0).finish().stdout[:40].decode() == sent.hexdigest()
    numbers = flood.finish().stdout.split()
    assert numbers == [b"%d" % n for n in range(1, len(numbers) + 1)]
    assert (flood.exit["exit_code"], flood.exit["output_truncated"]) == (0, False)
    assert watch.next("resync_required")["reason"] == "file_watch_restarted"
    # The watch may still be reconnecting after the last checkpoint, so keep touching the file.
    toucher = sandbox.start("while :; do touch after; sleep 0.1; done")
    assert watch.next("file_event")["path"].endswith("after")
    toucher.close()
    watch.close()


@pytest.mark.parametrize("frames_read", [0, 30, 40])
def test_a_reader_that_has_fallen_behind_loses_nothing_to_a_checkpoint(create, frames_read):
    sandbox = create()
    flood = sandbox.start("seq 1 6000000", output_file="/tmp/copy")
    list(itertools.islice(flood, frames_read))
    sizes = []

    def is_held_back():
        sizes.append(sandbox.output("stat -c %s /tmp/copy || true"))
        return sizes[-8:].count(sizes[-1]) == 8

    until(is_held_back, "every buffer on the way to fill")
    sandbox.checkpoint()
    received = hashlib.sha1(flood.finish().stdout).hexdigest()
    assert flood.of_type("error") == []
    assert received == sandbox.output("seq 1 6000000 | sha1sum")[:40]


def test_periodic_checkpoints_keep_the_newest_and_named_ones_expire(server, create):
    sandbox = create()
    brief = sandbox.checkpoint(name="brief", retention="1s")
    kept = sandbox.checkpoint(name="kept")
    sandbox.do("enable_snapshots", interval="1s", keep=2)
    assert sandbox.get()["periodic_snapshots"] == {"interval": "1s", "keep": 2}
    seen = set()

    def periodic():
        ids = {each["id"] for each in sandbox.snapshots() if each["retention_tier"] == "periodic"}
        assert len(ids) <= 2
        seen.update(ids)
        return ids

    until(lambda: periodic() and len(seen) >= 3, "three periodic checkpoints")
    sandbox.do("disable_snapshots")
    wanted = periodic() | {kept}
    until(lambda: (seen | {brief, kept}) & set(server.stored("snapshots")) == wanted, "collection")

    server.api.delete(f"{sandbox.path}/snapshots/{kept}").expect(200)
    server.api.get(f"{sandbox.path}/snapshots/{kept}").error(404, "not_found")
    until(lambda: kept not in server.stored("snapshots"), "the deleted checkpoint to go")


def test_a_command_that_was_being_read_goes_on_in_a_fork(create):
    parent = create()
    script = "mkfifo gate; head -c 2M /dev/zero; echo ready; read _ < gate; seq 300000; touch done"
    stream = parent.start(f"{script}; sleep 99").until_output(b"ready")
    (child,) = parent.fork(1)
    # The parent's reader must not block the command in the fork. If it did, the block would last 30
    # s of guest time, which exceeds this timeout.
    child.output("echo > gate; until [ -e done ]; do sleep 0.1; done", timeout="25s")
    stream.close()
    child.delete()


def test_an_interrupted_rollback_outlasts_its_checkpoints_retention(new_server):
    server = new_server().start()
    sandbox = server.create().start_counter()
    snapshot = sandbox.checkpoint()
    server.restart(env={"SPACE_FAULT_POINT": "step.done"})
    with contextlib.suppress(ConnectionError):
        server.api.post(f"{sandbox.path}:rollback", {"snapshot_name": snapshot})
    server.process.wait(TIMEOUT)
    with contextlib.closing(sqlite3.connect(server.data_dir / "space.db")) as database, database:
        database.execute("UPDATE snapshots SET expires_at = 1")
    server.restart(env={})
    sandbox.do("wake")
    assert sandbox.count() == 1
    until(lambda: not server.stored("snapshots"), "the expired checkpoint to go")


@pytest.mark.one_machine("it spoils a snapshot, which a worker would fetch again")
def test_a_rollback_that_cannot_work_costs_nothing(server, create):
    sandbox = create().start_counter()
    snapshot = sandbox.checkpoint(name="one")
    assert sandbox.count() == 1
    assert sandbox.refused("checkpoint", name="one")["code"] == "conflict"
    assert sandbox.refused("rollback", snapshot_name="two")["code"] == "not_found"
    disks.flip_a_bit(server.snapshot_folder(snapshot) / "disk.ext4")
    assert "disk.ext4" in sandbox.refused("rollback", snapshot_name="one")["message"]
    assert (sandbox.state, sandbox.count()) == ("running", 2)


def test_a_deleted_checkpoint_stays_for_the_sandbox_that_sleeps_on_it(server, create):
    sandbox = create().start_counter()
    spare, needed = sandbox.checkpoint(), sandbox.checkpoint()
    sandbox.do("rollback", snapshot_name=needed)
    for snapshot in (needed, spare):
        server.api.delete(f"{sandbox.path}/snapshots/{snapshot}").expect(200)
    until(lambda: spare not in server.stored("snapshots"), "the spare one to go")
    sandbox.do("wake")
    assert sandbox.count() == 1


def test_bad_requests_and_other_organisations_are_refused(server, create):
    sandbox = create()
    snapshot = sandbox.checkpoint()
    for action, body, field in [
        ("fork", {"count": 101}, "count"),
        ("fork", {"count": 0}, "count"),
        ("rollback", None, "snapshot_name"),
        ("checkpoint", {"name": "a\nb"}, "name"),
        ("checkpoint", {"name": snapshot}, "name"),
        ("enable_snapshots", {"keep": 0}, "keep"),
        ("set_timeout", {"timeout": "0.5s"}, "timeout"),
    ]:
        error = server.api.post(f"{sandbox.path}:{action}", body).error(400, "invalid_request")
        assert error["details"] == {"field": field}
    server.api.post("/v1/sandboxes", {"snapshot_id": snapshot, "template": "seed"}).error(
        400, "invalid_request"
    )

    stranger = server.new_org()
    stranger.post("/v1/sandboxes", {"snapshot_id": snapshot}).error(404, "not_found")
    stranger.post(f"{sandbox.path}:fork").error(404, "not_found")
    stranger.delete(f"{sandbox.path}/snapshots/{snapshot}").error(404, "not_found")
    for suffix in ("", f"/{snapshot}", f"/{snapshot}/changes"):
        stranger.get(f"{sandbox.path}/snapshots{suffix}").error(404, "not_found")


def test_the_command_line_has_every_verb(server):
    def space(*arguments):
        result = server.cli(*arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    sandbox = Sandbox(
        server, space("sandbox", "create", "--metadata", "run=cli test", "--idle-timeout", "1h")
    )
    for verb, state in [
        ("pause", "paused"),
        ("resume", "running"),
        ("suspend", "suspended"),
        ("restore", "running"),
        ("kill", "stopped"),
        ("start", "running"),
    ]:
        space("sandbox", verb, sandbox.id)
        assert sandbox.state == state
    space("sandbox", "set-timeout", sandbox.id, "2h")
    space("sandbox", "update", sandbox.id, "--vcpu", "2")
    space("checkpoint", "schedule", sandbox.id, "1h", "--keep", "3")
    seen = sandbox.get()
    assert (
        seen["idle_timeout"],
        seen["resources"]["vcpu"],
        seen["periodic_snapshots"]["keep"],
    ) == ("7200s", 2, 3)

    snapshot = space("checkpoint", "create", sandbox.id, "before")
    assert "before" in space("checkpoint", "list", sandbox.id)
    sandbox.output("touch new")
    assert space("checkpoint", "diff", sandbox.id, "before", "/home") == "created  /home/user/new"
    space("checkpoint", "rollback", sandbox.id, snapshot[-6:])
    assert sandbox.output("ls") == ""
    copy = space("sandbox", "create", "--from-checkpoint", snapshot, "--metadata", "run=cli test")
    space("checkpoint", "delete", sandbox.id, "before")
    family = {sandbox.id, copy, *space("sandbox", "fork", sandbox.id, "--count", "2").split()}
    assert len(space("sandbox", "list", "--where", "run=cli test").splitlines()) == 5
    assert set(space("sandbox", "delete", "--where", "run=cli test").split()) == family
