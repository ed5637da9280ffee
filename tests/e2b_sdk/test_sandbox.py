import io
import os
import urllib.request

import e2b
import pytest

from harness import until

newest_only = pytest.mark.skipif(
    not hasattr(e2b, "Secret"), reason="the baseline SDK has no such call"
)


def test_commands(create):
    box = create(envs={"A": "sandbox"})
    assert (
        box.commands.run("echo $A $B $USER $PWD", envs={"B": "command"}, cwd="/tmp").stdout
        == "sandbox command user /tmp\n"
    )
    assert box.commands.run("id -u", user="root").stdout == "0\n"
    with pytest.raises(e2b.CommandExitException) as failure:
        box.commands.run("echo why >&2; exit 3")
    assert (failure.value.exit_code, failure.value.stderr) == (3, "why\n")
    with pytest.raises(e2b.TimeoutException):
        box.commands.run("sleep 1000", timeout=1)
    with pytest.raises(e2b.InvalidArgumentException):
        box.commands.run("true", cwd="/absent")
    reader = box.commands.run("head -n1", background=True, stdin=True)
    assert reader.pid in [process.pid for process in box.commands.list()]
    box.commands.send_stdin(reader.pid, "typed\n")
    assert reader.wait().stdout == "typed\n"
    assert box.commands.kill(reader.pid) is False


def test_a_terminal(create, request):
    box = create()
    more = {"on_data": lambda _: None} if "async" in request.node.name else {}
    terminal = box.pty.create(e2b.PtySize(rows=24, cols=80), **more)
    box.pty.resize(terminal.pid, e2b.PtySize(rows=24, cols=123))
    box.pty.send_stdin(terminal.pid, b"tput cols > cols; exit\n")
    assert terminal.wait().exit_code == 0
    assert box.files.read("cols") == "123\n"


def test_files(sdk, create, request):
    box = create()
    data = os.urandom(3 << 20)
    assert box.files.write("a b/data", data, gzip=True).path == "/home/user/a b/data"
    box.files.write_files([{"path": "one", "data": "1"}, {"path": "/etc/two", "data": "2"}])
    again = sdk("Sandbox").connect(box.sandbox_id)
    assert again.files.read("a b/data", format="bytes") == data
    assert (again.files.make_dir("a b"), again.files.exists("absent")) == (False, False)
    assert again.files.rename("one", "a b/one").owner == "user"
    assert [entry.name for entry in again.files.list("a b")] == ["data", "one"]
    assert (
        urllib.request.urlopen(box.download_url("/etc/two", use_signature_expiration=60)).read()
        == b"2"
    )
    events = []
    is_async = "async" in request.node.name
    watch = box.files.watch_dir("a b", **({"on_event": events.append} if is_async else {}))
    box.files.remove("a b/one")
    until(
        lambda: events if is_async else events.extend(watch.get_new_events()) or events, "an event"
    )
    watch.stop()
    assert (events[0].name, events[0].type) == ("one", e2b.FilesystemEventType.REMOVE)


def test_pause_list_snapshot_and_metrics(sdk, create):
    mark = {"mark é": os.urandom(4).hex() + "&="}
    box = create(metadata=mark)
    box.files.write("state", "kept")
    assert box.get_metrics()[0].mem_total == 512 << 20
    snapshot = box.create_snapshot().snapshot_id
    box.pause()
    (listed,) = sdk("Sandbox").list(query=e2b.SandboxQuery(metadata=mark)).next_items()
    assert (listed.state, box.is_running()) == (e2b.SandboxState.PAUSED, False)
    box.connect()
    assert box.get_info().metadata == mark
    assert (box.kill(), box.kill(), box.is_running()) == (True, False, False)
    assert create(snapshot).files.read("state") == "kept"
    assert sdk("Sandbox").delete_snapshot(snapshot)


def test_a_volume(sdk, create):
    volume = sdk("Volume").create(f"v{os.urandom(4).hex()}")
    volume.write_file("/before", "outside")
    box = create(volume_mounts={"/mnt/v": volume.name})
    box.commands.run("cp /mnt/v/before /mnt/v/during")
    assert volume.read_file("/during", format="text") == "outside"
    box.kill()
    assert sorted(entry.name for entry in volume.list("/")) == ["before", "during"]
    assert sdk("Volume").destroy(volume.volume_id)


def test_a_template_with_its_start_command_running(sdk, create, tmp_path):
    name = f"t{os.urandom(4).hex()}"
    (tmp_path / "site").mkdir()
    (tmp_path / "site/index.html").write_text(name)
    recipe = (
        e2b.Template(file_context_path=tmp_path)
        .from_template("seed")
        .set_workdir("/srv")
        .copy("site/*", "www")
    )
    ready = recipe.set_start_cmd("python3 -m http.server -d www 8000", "curl -f localhost:8000")
    sdk("Template").build(ready, name, cpu_count=1, memory_mb=768)
    sdk("Template").assign_tags(name, "stable")
    box = create(f"{name}:stable")
    assert box.commands.run("pwd; curl -s localhost:8000").stdout == f"/srv\n{name}"
    assert box.get_info().memory_mb == 768
    with pytest.raises(e2b.BuildException, match="the reason"):
        sdk("Template").build(
            e2b.Template().from_template("seed").run_cmd("echo the reason; false"), "never"
        )
    assert not sdk("Template").exists("never")


@newest_only
def test_what_only_the_newest_sdk_has(sdk, create):
    box = create(cpu_count=2, memory_mb=640)
    box.files.write("noted", io.BytesIO(b"in pieces"), metadata={"kind": "note"})
    assert box.files.get_info("noted").metadata == {"kind": "note"}
    (child,) = box.fork()
    assert (
        child.commands.run("cat noted; echo $E2B_SANDBOX_ID").stdout
        == f"in pieces{child.sandbox_id}\n"
    )
    child.kill()
    box.update_network({"deny_out": [e2b.ALL_TRAFFIC], "allow_out": ["a.test"]})
    assert (box.get_info().network["allow_out"], box.get_info().cpu_count) == (["a.test"], 2)
    name = f"s{os.urandom(4).hex()}"
    sdk("Secret").create(name, "one")
    sdk("Secret").update(name, "two")
    assert sdk("Secret").destroy(name)
    assert "seed" in [template.template_id for template in sdk("Template").list().next_items()]
    (tag,) = sdk("Template").get_tags("seed")
    assert sdk("Template").get_info("seed").default_build.build_id == tag.build_id
