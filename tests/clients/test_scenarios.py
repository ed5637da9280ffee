"""The scenarios that both SDKs pass, each from its built package."""

import contextlib
import hashlib
import json
import os
import socket
import socketserver
import subprocess
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from urllib.parse import urlsplit

import pytest
import space
from bridge import typescript_sdk
from standardwebhooks import Webhook

from harness import TIMEOUT, until


@pytest.fixture(scope="module", params=["python", "typescript"])
def sdk(request, server):
    if request.param == "python":
        yield space
    else:
        with typescript_sdk(request.getfixturevalue("typescript_folder"), server.variables) as sdk:
            yield sdk


@pytest.fixture
def client(sdk):
    client = sdk.Client()
    yield client
    if sdk is space:
        client.close()


@pytest.fixture
def box(sdk, client):
    with sdk.Sandbox.create(env={"WHO": "world"}, client=client) as box:
        yield box


@pytest.fixture
def background():
    pool = ThreadPoolExecutor()
    yield pool.submit
    pool.shutdown(wait=False)


@contextlib.contextmanager
def losing_first_answers(url):
    """A proxy that delivers every request, and drops the answer to the first try of each POST."""
    lost = []

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as upstream:
                self.doomed = False
                threading.Thread(target=self.send_on, args=(upstream,), daemon=True).start()
                while (data := upstream.recv(65536)) and not self.doomed:
                    self.request.sendall(data)

        def send_on(self, upstream):
            with contextlib.suppress(OSError):
                while data := self.request.recv(65536):
                    if data.startswith(b"POST") and (line := data.split(b"\r\n")[0]) not in lost:
                        lost.append(line)
                        self.doomed = True
                    upstream.sendall(data)
                upstream.shutdown(socket.SHUT_WR)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{proxy.server_address[1]}", lost
        proxy.shutdown()


def read_until(process, wanted):
    text = ""
    while wanted not in text:
        text += next(process).text


def test_commands(box):
    result = box.run("echo hello $WHO; echo oh >&2; exit 3")
    assert (result.stdout, result.stderr, result.exit_code) == ("hello world\n", "oh\n", 3)
    assert box.run(["echo", "$WHO; x"]).stdout == "$WHO; x\n"
    assert box.run("pwd; id -u", cwd="/tmp", user="root").stdout == "/tmp\n0\n"
    assert box.run("sleep 1000", timeout=0.1).cause == "timeout"
    with pytest.raises(space.CommandError, match="ended with 1: why"):
        box.run("echo why >&2; false", check=True)
    with pytest.raises(space.NotFoundError, match="no-such-program"):
        box.run(["no-such-program"])


def test_files(box, tmp_path):
    data = os.urandom(20 << 20)
    box.files.write("a b/é?&.bin", data)
    assert box.files.read_bytes("a b/é?&.bin") == data
    box.files.write("note", "one\r\n", mode=0o600)
    box.files.append("note", "two")
    assert (box.files.read_text("note"), box.files.stat("note").mode & 0o777) == (
        "one\r\ntwo",
        0o600,
    )

    (tmp_path / "tree/inner").mkdir(parents=True)
    (tmp_path / "tree/inner/file").write_text("kept")
    (tmp_path / "tree/inner/file").chmod(0o755)
    (tmp_path / "tree/link").symlink_to("inner/file")
    box.files.upload(tmp_path / "tree", "tree")
    assert [entry.name for entry in box.files.list("tree", depth=2)] == ["inner", "file", "link"]
    assert box.files.stat("tree/link").symlink_target == "inner/file"
    box.files.upload(tmp_path / "tree/link", "single")
    assert box.run("test -x single && test -x tree/inner/file").ok
    box.files.download("tree/inner/file", tmp_path / "back")
    with pytest.raises(space.NotFoundError, match="missing"):
        box.files.download("missing", tmp_path / "back")
    assert (tmp_path / "back").read_text() == "kept"
    box.files.download_archive("tree", tmp_path / "back.tar")
    with tarfile.open(tmp_path / "back.tar") as archive:
        assert any(name.endswith("inner/file") for name in archive.getnames())
    assert box.files.read_bytes("a b/é?&.bin", max_bytes=5) == data[:5]
    box.files.as_user("root").mkdir("/closed")
    with pytest.raises(space.ForbiddenError):
        box.files.rename("note", "/closed/note")
    box.files.remove("tree", recursive=True)
    assert not box.files.exists("tree")


def test_a_process_lives_through_a_suspend_and_a_fork(sdk, box):
    box.run("mkfifo ask", check=True)
    waiting = box.start("read word < ask; echo got $word | tee answer")
    box.suspend()
    with sdk.Sandbox.connect(box.id) as again:
        assert again.info().state == "suspended"
        again.wake()
    with box.fork()[0] as child:
        child.run("echo child > ask")
        until(lambda: child.run("cat answer").stdout == "got child\n", "the copy's process")
    box.run("echo parent > ask")
    assert waiting.wait().stdout == "got parent\n"


def test_a_stream_goes_on_at_the_same_byte_after_the_server_is_killed(server, box):
    box.run("mkfifo gate", check=True)
    with box.stream("seq 50000; read _ < gate; seq 50001 100000") as process:
        text = next(process).text
        server.restart()
        box.run("echo > gate")
        text += "".join(piece.text for piece in process)
        assert not process.wait().output_truncated
    assert text == "".join(f"{number}\n" for number in range(1, 100001))


def test_the_network_follows_its_policy(sdk):
    with sdk.Sandbox.create(network=sdk.NetworkPolicy(allow=["other.test"])) as box:
        assert not box.run("curl -fsS http://good.test/zeros/1").ok
        until(
            lambda: ("good.test", "deny") in [(e.name, e.verdict) for e in box.network.log()], "it"
        )
        box.network.set_policy(sdk.NetworkPolicy(allow=["good.test"]))
        assert box.run("curl -fsS http://good.test/zeros/1").stdout == "\0"


def test_each_kind_of_entry_in_a_policy(sdk, server, box):
    allow = ["good.test", "*.good.test", "203.0.113.7", "203.0.113.0/24"]
    box.network.set_policy(
        sdk.NetworkPolicy(allow=allow, deny=["evil.test"], allow_by_default=True, intercept=False)
    )
    found = server.api.get(f"/v1/sandboxes/{box.id}/network-policy").expect(200)
    assert (found["egress"]["default_action"], found["tls_interception"]) == ("allow", "off")
    assert found["egress"]["deny"] == [{"domain": "evil.test"}]
    kinds = ["domain", "wildcard_domain", "ip", "cidr"]
    assert found["egress"]["allow"] == [dict([pair]) for pair in zip(kinds, allow, strict=True)]


def test_a_request_whose_answer_is_lost_takes_effect_once(sdk, server):
    with (
        losing_first_answers(server.api.url) as (url, lost),
        sdk.Sandbox.create(client=sdk.Client(api_url=url)) as box,
    ):
        box.files.append("log", "appended\n")
        assert box.run("echo ran >> log; cat log").stdout == "appended\nran\n"
        assert box.run("cat", input="once").stdout == "once"
        assert (len(lost), len(server.sandboxes())) == (5, 1)


def test_a_sandbox_is_found_by_its_name(sdk, client, server):
    with sdk.Sandbox.create(
        name="ours", metadata={"job": 7}, idle_timeout=600, time_to_live="1h"
    ) as box:
        with sdk.Sandbox.connect("ours") as again:
            assert [again.id] == [found.id for found in client.sandboxes(metadata={"job": 7})]
        box.set_idle_timeout("1h")
        box.renew(1800)
        for action, state in [("pause", "paused"), ("stop", "stopped"), ("boot", "running")]:
            getattr(box, action)()
            assert box.info().state == state
        with sdk.Sandbox.create(name="ours"), pytest.raises(space.ConflictError, match="several"):
            sdk.Sandbox.connect("ours")
    with pytest.raises(space.NotFoundError, match="ours"):
        sdk.Sandbox.connect("ours")
    with pytest.raises(space.SpaceError, match="no template 'nothing'"):
        sdk.Sandbox.create(template="nothing")
    assert server.sandboxes() == []


def test_a_wrong_setting_is_named(sdk):
    with pytest.raises(space.UnauthorizedError):
        sdk.Client(token="wrong").sandboxes()
    with pytest.raises(space.ConfigurationError, match="SPACE_API_URL"):
        sdk.Client(api_url="")
    with socket.create_server(("127.0.0.1", 0)) as closed:
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
    with pytest.raises(space.UnreachableError, match=url):
        sdk.Client(api_url=url, retry_for=0).sandboxes()


def test_input(box):
    data = os.urandom(3 << 20)
    assert box.run("cat", input=data).stdout_bytes == data
    assert box.run("head -c 1", input=data).stdout_bytes == data[:1]
    assert box.run("wc -c", input="").stdout == "0\n"
    with box.stream("cat", stdin=True) as process:
        process.write(b"a\xc3")
        assert next(process).text == "a"
        process.write(b"\xa9")
        assert next(process).text == "é"
        process.close_stdin()
        assert process.wait().ok


def test_input_arrives_once_though_the_server_is_killed_in_the_middle(server, box, background):
    data = os.urandom(3 << 20)
    box.run("mkfifo begun gate", check=True)
    script = "{ dd bs=1 count=1 status=none; echo > begun; read _ < gate; cat; } | sha256sum"
    running = background(box.run, script, input=data)
    box.run("cat begun")
    server.restart()
    box.run("echo > gate")
    assert running.result(TIMEOUT).stdout.split()[0] == hashlib.sha256(data).hexdigest()


def test_a_run_waits_through_a_suspend_and_does_not_undo_it(server, box, background):
    box.run("mkfifo begun gate", check=True)
    running = background(box.run, "echo before; echo > begun; read _ < gate; echo after")
    box.run("cat begun")
    box.suspend()
    server.restart()
    assert [each.state for each in box.history() if "before" in each.command[-1]] == ["running"]
    assert box.info().state == "suspended"
    box.wake()
    box.run("echo > gate")
    assert running.result(TIMEOUT).stdout == "before\nafter\n"


def test_a_later_wait_wakes_a_sandbox_that_wakes_on_use(sdk):
    with sdk.Sandbox.create(idle_timeout=600) as box:
        process = box.start("echo done")
        box.suspend()
        assert process.wait().stdout == "done\n"


def test_a_terminal(box):
    with box.terminal("sh", cols=100, rows=30) as terminal:
        terminal.write("stty size\n")
        read_until(terminal, "30 100")
        terminal.resize(90, 20)
        terminal.write("stty size; exit 4\n")
        result = terminal.wait()
    assert ("20 90" in result.stdout, result.exit_code) == (True, 4)
    with box.terminal() as terminal:
        terminal.write("echo $WHO\n")
        read_until(terminal, "world")
    assert box.attach(terminal.id).wait().exit_code == 137


def test_another_client_attaches_by_id_and_finds_it_in_the_history(sdk, box):
    started = box.start("echo one; read word; echo $word; sleep 1000", stdin=True)
    with sdk.Sandbox.connect(box.id) as again:
        with again.attach(started.id) as process:
            first = next(process)
        with again.attach(started.id, offset=first.end_offset) as process:
            process.write("two\n")
            assert (first.text, next(process).text) == ("one\n", "two\n")
            process.signal(15)
            assert process.wait().exit_code == 143
        assert again.attach(started.id, offset=-2).wait().stdout == "o\n"
        with pytest.raises(space.NotFoundError, match="unknown"):
            again.attach("nothing")
    until(lambda: box.command(started.id).output_tail == "one\ntwo\n", "the record")
    box.run(["true"])
    assert [record.number for record in box.history()] == [1, 2]
    assert [record.command for record in box.history(limit=1)] == [["true"]]


def test_checkpoints(sdk, box):
    box.files.write("/tmp/work/note", "old\n")
    checkpoint = box.checkpoints.create("clean", retention="1h")
    box.files.write("work/added", "new\n")
    folder = box.files.stat("work").path
    changes = box.checkpoints.changes("clean", folder)
    assert (f"{folder}/added", "created") in [(change.path, change.kind) for change in changes]
    with sdk.Sandbox.create(checkpoint=checkpoint) as copy:
        assert copy.files.read_text("/tmp/work/note") == "old\n"
    box.checkpoints.rollback(checkpoint)
    assert not box.files.exists("work")
    box.checkpoints.delete("clean")
    assert box.checkpoints.list() == []


def test_git_applies_a_patch(box, tmp_path):
    box.files.write("work/note", "old\n")
    box.checkpoints.create("clean")
    box.run(r"cd work; echo new > note; printf '\0\377' > binary", check=True)
    patch = box.checkpoints.patch("clean", box.files.stat("work").path)
    (tmp_path / "note").write_text("old\n")
    subprocess.run(["git", "apply"], input=patch, cwd=tmp_path, check=True)
    found = {file.name: file.read_bytes() for file in tmp_path.iterdir()}
    assert found == {"note": b"new\n", "binary": b"\0\xff"}


def test_ports(box):
    assert box.ports.request(8000).status_code == 502
    box.files.write("page", "served")
    read_until(box.stream("python3 -uSm http.server --bind 127.0.0.1 8000"), "Serving")
    assert box.ports.request(8000, "GET", "/page").text == "served"
    assert box.ports.preview(8000, expires_in=60).startswith("http")
    assert [box.ports.publish(8000)] == [port.url for port in box.ports.list()]
    box.ports.close(8000)
    assert box.ports.list() == []


def test_a_credential_is_added_on_the_way_out(sdk, client, sites):
    credential = client.credentials.add("the-first-long-secret", hosts=["good.test"], name="api")
    with sdk.Sandbox.create(network=sdk.NetworkPolicy(credentials=[credential])) as box:
        client.credentials.rotate(client.credentials.get("api"), "the-second-long-secret")
        sites.login = "Bearer the-second-long-secret"
        box.run("curl -fsS https://good.test/private/account", check=True)
        assert sites.requests[-1][-1] == sites.login
    client.credentials.delete(credential)
    assert client.credentials.list() == []


def test_templates_and_builds(sdk, client, tmp_path):
    templates = client.templates
    (tmp_path / "note").write_text("copied")
    dockerfile = "FROM template://seed\nARG TO\nCOPY note $TO"
    templates.build("ours", dockerfile, context=tmp_path, build_args={"TO": "/note"}, tags=["one"])
    (release,) = templates.releases("ours")
    templates.tag(release, "two")
    with sdk.Sandbox.create(template="ours:two") as box:
        assert box.files.read_text("/note") == "copied"
    with pytest.raises(space.BuildError, match="why-42"):
        templates.build("ours", "FROM template://seed\nRUN echo why-$((6 * 7)); false")
    with pytest.raises(space.BuildError, match=r"good\.test"):
        templates.import_image("ours", "good.test/private/nothing")
    templates.wait("ours")
    newest = templates.builds("ours")[:3]
    assert [build.state for build in newest] == ["failed", "failed", "succeeded"]
    assert "ours" in [template.name for template in templates.list()]
    templates.delete("ours")
    assert templates.releases("ours") == []


def test_a_volume_outlives_its_sandbox(sdk, client):
    assert client.volumes.create(name="data", size_gib=1).size_gib == 1
    with sdk.Sandbox.create(volumes={"/data": "data"}) as box:
        box.run("echo kept > /data/note", user="root", check=True)
        assert client.volumes.get("data").sandbox_ids == [box.id]
    with sdk.Sandbox.create(volumes={"/data": sdk.Mount(volume="data", read_only=True)}) as box:
        assert box.files.read_text("/data/note") == "kept\n"
        assert not box.run("touch /data/other", user="root").ok
    client.volumes.delete("data")
    until(lambda: "data" not in [each.name for each in client.volumes.list()], "the volume to go")


def test_each_event_comes_once_though_the_server_is_killed_in_the_middle(server, client, box):
    types = ["sandbox.paused", "sandbox.running", "sandbox.deleted"]
    with client.events.stream(types=types, sandbox_id=box.id) as events:
        start = events.position
        box.pause()
        seen = [next(events)]
        server.restart()
        box.wake()
        box.delete()
        seen += [next(events), next(events)]
        assert events.position == seen[-1].sequence
    assert [event.type for event in seen] == types
    assert client.events.list(after=start, types=types) == seen
    with client.events.stream(after=seen[0].sequence, types=types) as events:
        assert next(events) == seen[1]


def test_a_webhook_is_delivered_and_verified(sdk, client, box, sites):
    receiver = sites.receiver()
    hook = client.webhooks.create(receiver.url, types=["sandbox.paused"])
    box.pause()
    given, body = receiver.until("sandbox.paused")
    headers = dict(given)
    assert sdk.verify_webhook(hook.secret, headers, body).data["sandbox_id"] == box.id
    assert Webhook(hook.secret).verify(body, headers) == json.loads(body)

    long_ago = datetime(2020, 1, 1, tzinfo=UTC)
    replayed = {
        "Webhook-Id": "old",
        "Webhook-Timestamp": str(int(long_ago.timestamp())),
        "Webhook-Signature": "v1,other "
        + Webhook(hook.secret).sign("old", long_ago, body.decode()),
    }
    for why, wrong in [
        ("secret", (headers, body + b" ")),
        ("secret", ({}, body)),
        ("now", (replayed, body)),
    ]:
        with pytest.raises(space.SignatureError, match=why):
            sdk.verify_webhook(hook.secret, *wrong)

    (delivery,) = until(lambda: client.webhooks.deliveries(hook, state="succeeded"), "the record")
    client.webhooks.retry(hook, delivery)
    until(lambda: len(receiver.posts) == 2, "the repeat")
    client.webhooks.update(hook, enabled=False)
    assert not client.webhooks.get(hook.id).enabled
    client.webhooks.delete(hook)
    assert client.webhooks.list() == []
