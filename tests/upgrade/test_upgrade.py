from harness import e2b_wire, images
from harness.egress import SECRET, basic


def agent_of(sandbox):
    return sandbox.output("sha1sum < /proc/1/exe", user="root")


def is_on_the_old_engine(sandbox):
    """Detects the released version's engine, which is the only one that shows cgroup v1."""
    return sandbox.run("test -d /sys/fs/cgroup/pids").exit["exit_code"] == 0


def test_accounts_checkpoints_volumes_and_built_templates_are_whole(server, old):
    old.sample_data.assert_intact_on(server)


def test_a_running_sandbox_goes_on_with_its_agent_and_its_stream(server, old):
    assert agent_of(old.running) != agent_of(server.create())
    old.running.output("until test -p gate; do sleep 0.1; done; echo > gate")
    assert old.running.attach(old.stream, old.begun.last_id).finish().stdout == b"after\n"
    assert old.idle.output("echo awake") == "awake\n"


def test_the_old_agent_serves_what_is_new_in_the_api(server, old):
    line = server.api.events("POST", f"{old.idle.path}/commands", {"command": "echo a line"})
    assert line.finish().stdout == b"a line\n"
    archive = images.tar_of(images.entry("file", b"unpacked\n"))
    server.api.request("PUT", f"{old.idle.path}/files/archive?path=in", archive).expect(200)
    assert old.idle.output("cat in/file") == "unpacked\n"


def test_the_old_agent_takes_small_files_and_single_keys(server, old):
    path = f"{old.idle.path}/files/content?path=small"
    for data in (b"0123456789", b""):
        assert server.api.request("PUT", path, data).expect(200)["bytes_written"] == len(data)
        assert server.api.get(path).body == data
    old.e2b.upload("small", b"0123456789")
    assert old.e2b.envd("GET", "/files?path=small").body == b"0123456789"
    assert old.e2b.envd("GET", "/files?path=small", headers={"Range": "bytes=2-4"}).body == b"234"
    reader = old.e2b.stream("process.Process/Start", {"process": {"cmd": "head", "args": ["-c2"]}})
    process = {"pid": reader.next()["start"]["pid"]}
    for key in ("YQ==", "Yg=="):
        old.e2b.call("process.Process/SendInput", process=process, input={"stdin": key}).expect(200)
    assert b"".join(e2b_wire.pieces(reader)) == b"ab"


def test_a_list_of_changes_shows_nothing_of_the_new_agent(server, old):
    snapshot = old.idle.checkpoint()
    assert server.api.get(f"{old.idle.path}/snapshots/{snapshot}/changes").json["files"] == []


def test_a_credential_is_still_injected(old, sites):
    old.running.output("curl -sS https://good.test/private")
    assert sites.requests[-1] == ("GET", "good.test", "/private", basic(SECRET))


def test_a_paused_sandbox_can_be_suspended_and_woken(old):
    old.paused.suspend()
    old.paused.do("wake")
    assert old.paused.count() == 1


def test_a_snapshot_wakes_on_its_own_engine_and_a_restart_moves_it_to_the_new(old):
    sandbox = old.suspended
    sandbox.do("wake")
    assert is_on_the_old_engine(sandbox)
    assert sandbox.output("cat /tmp/note /tmp/shipped") == "in memory\nwith the image\n"
    holder = "sudo sh -c 'exec 3> /doomed; rm /doomed; echo ready; sleep 1000'"
    sandbox.start(holder).until_output(b"ready")
    assert "/doomed is open" in sandbox.refused("suspend")["message"]

    sandbox.do("stop")
    sandbox.do("start")
    assert not is_on_the_old_engine(sandbox)
    assert sandbox.output("ls /kept; cat /tmp/shipped") == "/kept\nwith the image\n"
    sandbox.start(holder).until_output(b"ready")
    sandbox.suspend()


def test_an_image_that_the_old_version_built_gets_a_working_sudo(server, old):
    sandbox = server.create(template="mine")
    assert sandbox.output("command -v sudo; sudo -u nobody id -un") == "/usr/bin/sudo\nnobody\n"


def test_the_metadata_of_files_moves_to_the_new_engine(old):
    def metadata():
        return old.e2b.call("filesystem.Filesystem/Stat", path="tagged").json["entry"]["metadata"]

    assert metadata() == {"owner": "me"}
    old.e2b.act("pause", 204, memory=False)
    old.e2b.act("connect", 201, timeout=3600)
    assert metadata() == {"owner": "me"}
    old.e2b.output("test ! -e /var/lib/space-attributes")


def test_the_old_version_refuses_the_upgraded_folder(server, old):
    server.kill()
    refusal = server.cli(*server.arguments(), binary=old.binary, env=server.env)
    server.start()
    assert (refusal.returncode, "upgrade this" in refusal.stderr) == (1, True), refusal.stderr
