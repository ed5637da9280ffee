import asyncio
import contextlib
import os
import socket
import socketserver
import threading
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import space
from space import AsyncSandbox, Client, NetworkPolicy, Sandbox

from harness import REPO, until


@pytest.fixture
def box():
    with Sandbox.create(env={"WHO": "world"}) as box:
        yield box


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


def test_it_comes_from_a_wheel_with_its_types():
    folder = Path(space.__file__).parent
    assert not folder.is_relative_to(REPO)
    assert (folder / "py.typed").exists()


def test_a_block_makes_a_sandbox_and_deletes_it_even_after_an_error(server):
    def fail():
        with Sandbox.create(name="ours", metadata={"job": 7}) as box, Client() as client:
            assert [found.id for found in client.sandboxes(metadata={"job": 7})] == [box.id]
            assert (box.info().name, box.info().state) == ("ours", "running")
            raise KeyError

    with pytest.raises(KeyError):
        fail()
    assert server.sandboxes() == []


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
    box.files.upload(tmp_path / "tree", "tree")
    assert [entry.name for entry in box.files.list("tree", depth=2)] == ["inner", "file"]
    box.files.download("tree/inner/file", tmp_path / "back")
    with pytest.raises(space.NotFoundError, match="missing"):
        box.files.download("missing", tmp_path / "back")
    assert (tmp_path / "back").read_text() == "kept"
    box.files.remove("tree", recursive=True)
    assert not box.files.exists("tree")


def test_a_process_lives_through_a_suspend_and_a_fork(box):
    box.run("mkfifo ask", check=True)
    waiting = box.start("read word < ask; echo got $word | tee answer")
    box.suspend()
    with Sandbox.connect(box.id) as again:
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


def test_a_request_whose_answer_is_lost_takes_effect_once(server):
    with (
        losing_first_answers(server.api.url) as (url, lost),
        Client(api_url=url) as client,
        Sandbox.create(client=client) as box,
    ):
        box.files.append("log", "appended\n")
        assert box.run("echo ran >> log; cat log").stdout == "appended\nran\n"
        assert (len(lost), len(server.sandboxes())) == (3, 1)


def test_the_network_follows_its_policy():
    with Sandbox.create(network=NetworkPolicy(allow=["other.test"])) as box:
        assert not box.run("curl -fsS http://good.test/zeros/1").ok
        until(
            lambda: ("good.test", "deny") in [(e.name, e.verdict) for e in box.network.log()], "it"
        )
        box.network.set_policy(NetworkPolicy(allow=["good.test"]))
        assert box.run("curl -fsS http://good.test/zeros/1").stdout == "\0"


def test_commands_run_together_under_asyncio():
    async def main():
        async with await AsyncSandbox.create() as box:
            await box.run("mkfifo pipe", check=True)
            # Neither command can finish unless the other runs at the same time.
            return await asyncio.gather(box.run("cat pipe"), box.run("echo through > pipe"))

    assert asyncio.run(main())[0].stdout == "through\n"


def test_mistakes_are_named(server, monkeypatch):
    with pytest.raises(space.InvalidRequestError, match="vcpu"):
        Sandbox.create(vcpu=1000)
    with pytest.raises(space.SpaceError, match="no template 'nothing'"):
        Sandbox.create("nothing")
    assert server.sandboxes() == []
    with pytest.raises(space.UnauthorizedError):
        Client(token="wrong").sandboxes()
    with pytest.raises(space.UnreachableError, match=r"127\.0\.0\.1:1\b"):
        Client(api_url="http://127.0.0.1:1", retry_for=0).sandboxes()
    monkeypatch.delenv("SPACE_API_URL")
    with pytest.raises(space.ConfigurationError, match="space env"):
        Sandbox.create()


def test_a_string_is_run_by_bash(box):
    assert box.run("echo 'A=$WHO' > vars; source vars; echo ${A^}").stdout == "World\n"
