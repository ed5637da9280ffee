"""`space mcp`, through the official client."""

import asyncio
import base64
import contextlib
import http.client
import json
import os
import subprocess
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

from harness import SPACE, TIMEOUT, until
from harness.server import environment
from harness.trees import git

# A PNG of one pixel, in base64.
PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
)


class Agent:
    def __init__(self, session):
        self.session = session

    async def attempt(self, tool, **arguments):
        result = await self.session.call_tool(tool, arguments)
        return result.isError, result.content[0].text

    async def use(self, tool, **arguments):
        failed, text = await self.attempt(tool, **arguments)
        assert not failed, text
        return text

    async def refused(self, tool, **arguments):
        failed, text = await self.attempt(tool, **arguments)
        assert failed, text
        return text

    async def run(self, command, **arguments):
        return await self.use("run_command", command=command, **arguments)


def with_agent(data_dir, work, *flags):
    async def main():
        arguments = ["mcp", "--data-dir", str(data_dir), *flags]
        program = StdioServerParameters(command=SPACE, args=arguments, env=environment())
        async with (
            stdio_client(program) as streams,
            ClientSession(*streams, timedelta(seconds=TIMEOUT)) as session,
        ):
            await session.initialize()
            await work(Agent(session))

    asyncio.run(main())


def in_version(version):
    return {"_meta": {"io.modelcontextprotocol/protocolVersion": version}}


def browse(link):
    url, headers = urlsplit(link), {}
    target = f"{url.path}?{url.query}"
    for _ in range(2):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", url.port)) as connection:
            connection.request("GET", target, headers={"Host": url.netloc} | headers)
            answer = connection.getresponse()
            if answer.status == 200:
                return answer.read().decode()
            target, headers = "/", {"Cookie": answer.headers["Set-Cookie"].split(";")[0]}
    raise AssertionError(answer.status)


def test_an_agent_clones_installs_tests_and_previews(server, sites):
    (pip,) = Path("/usr/share/python-wheels").glob("pip-*.whl")
    sites.publish_repository(
        {
            "sums.py": "def add(a, b):\r\n    return a - b\r\n",
            "test_sums.py": "import hello, sums\nassert sums.add(1, 2) == 3\n",
        }
    )
    sites.login = "Basic " + base64.b64encode(b"git:a-secret-of-some-length").decode()
    add = ["credential", "add", "repo", "--preset", "git", "--host", "good.test"]
    assert server.cli(*add, input="a-secret-of-some-length").returncode == 0

    async def work(agent):
        tools = (await agent.session.list_tools()).tools
        assert (
            "command" in {tool.name: tool for tool in tools}["run_command"].inputSchema["required"]
        )
        assert server.sandboxes() == []

        await agent.run("git clone -q https://good.test/private/repo.git")
        assert "sums.py" in await agent.use("list_files", path="repo")

        # The seed image has no pip, and the host's may be older than the guest's Python.
        assert server.cli("cp", pip, f"{server.sandboxes()[0].id}:pip.whl").returncode == 0
        await agent.run("python3 -m zipfile -e pip.whl .")
        await agent.run("sed -i '1i import pkgutil; pkgutil.ImpImporter = int' pip/__main__.py")
        await agent.run(
            "python3 -m pip -q install -t repo -i https://good.test/private/simple hello"
        )

        test = {"command": "python3 -B test_sums.py", "cwd": "repo"}
        assert "AssertionError\n\n[exit code 1]" in await agent.refused("run_command", **test)
        edit = {"old_text": "b):\n    return a - b", "new_text": "b):\n    return a + b"}
        await agent.use("edit_file", path="repo/sums.py", **edit)
        assert (await agent.use("read_file", path="repo/sums.py")).endswith(
            ":\r\n    return a + b\r\n"
        )
        assert await agent.use("run_command", **test) == "installed\n"

        await agent.use("write_file", path="site/index.html", content="<h1>é</h1>")
        await agent.run("python3 -m http.server 8000", cwd="site", background=True)
        await agent.run("until curl -fso /dev/null localhost:8000; do sleep 0.1; done")
        assert browse(await agent.use("preview_port", port=8000)) == "<h1>é</h1>"

        await agent.run("curl -fsS http://other.test/zeros/1")
        await agent.refused("run_command", command="curl -fsS http://evil.test/")
        assert "evil.test" in await agent.use("blocked_requests")

    with_agent(server.data_dir, work, "--template=seed", "--allow=other.test", "--credential=repo")
    until(lambda: server.sandboxes() == [], "its sandbox to go")
    assert server.cli("credential", "delete", "repo").returncode == 0


def test_the_server_recovers_from_what_happens_to_its_sandbox(server):
    async def work(agent):
        await agent.run("echo first > file")
        await agent.use("checkpoint", name="safe")
        await agent.run("echo second > file")
        await agent.use("rollback", name="safe")
        (sandbox,) = server.sandboxes()
        sandbox.suspend()
        assert await agent.run("cat file") == "first\n"
        sandbox.delete()
        assert "had been deleted" in await agent.run("test ! -e file")

    with_agent(server.data_dir, work)


def test_commands_and_paths_are_as_in_a_terminal(server):
    async def work(agent):
        await agent.use("write_file", path="~/activate", content="NAME=sourced\n")
        assert (
            await agent.run("source /home/user/activate; echo $NAME; ls") == "sourced\nactivate\n"
        )
        await agent.run("mkfifo out")
        await agent.run("source activate; echo $NAME > out", background=True)
        assert await agent.run("cat out") == "sourced\n"

    with_agent(server.data_dir, work)


def test_mistakes_and_floods_come_back_as_messages(server):
    sandbox = server.create(name="mine")

    async def work(agent):
        assert "did you mean 'command'" in await agent.refused("run_command", comand="true")
        assert "/missing" in await agent.refused("read_file", path="/missing")
        assert "not text" in await agent.refused("read_file", path="/bin/sh")
        assert "timeout" in await agent.refused(
            "run_command", command="sleep 999", timeout_seconds=1
        )
        flood = await agent.run("seq 1000000 | tee numbers")
        assert (flood[:4], flood[-8:], len(flood) < 50_000) == ("1\n2\n", "1000000\n", True)
        assert (await agent.use("read_file", path="numbers")).endswith("from offset 49152]")
        assert "more than once" in await agent.refused(
            "edit_file", path="numbers", old_text="1", new_text=""
        )

    with_agent(server.data_dir, work, "--sandbox", "mine")
    assert sandbox.state == "running"


def test_with_no_server_the_agent_is_told_what_to_do(tmp_path):
    async def work(agent):
        assert "sudo space up" in await agent.refused("run_command", command="true")

    with_agent(tmp_path, work)


def test_the_sandbox_of_an_idle_agent_outlasts_its_retention(server):
    async def work(agent):
        await agent.run("echo kept > file")
        (sandbox,) = server.sandboxes()
        until(lambda: sandbox.state == "suspended", "the idle sandbox to be suspended")
        until(lambda: sandbox.state == "running", "a wake that no tool has asked for")
        assert "kept" in await agent.run("cat file")

    with_agent(server.data_dir, work, "--idle-timeout=1s", "--suspended-retention=20s")


def test_bad_lines_are_refused_and_a_cancelled_command_is_killed(server):
    sandbox = server.create()
    command = [SPACE, "mcp", "--data-dir", server.data_dir, "--sandbox", sandbox.id]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, env=environment(), **pipes) as process:

        def send(line):
            process.stdin.write(
                (line if isinstance(line, bytes) else json.dumps(line).encode()) + b"\r\n"
            )

        def running():
            return server.api.get(f"{sandbox.path}/processes").expect(200)["data"]

        for line, code in [
            (b"{", -32700),
            (b"[]", -32600),
            (b" " * (17 << 20) + b"{}", -32600),
            ({"id": 1, "method": "dance"}, -32601),
            ({"id": 2, "method": "tools/call", "params": {"name": "dance"}}, -32602),
            ({"id": 4, "method": "tools/list", "params": in_version("2099-01-01")}, -32022),
            ({"id": 5, "method": "tools/list", "params": in_version("2026-07-28")}, -32602),
        ]:
            send(line)
            assert json.loads(process.stdout.readline())["error"]["code"] == code

        call = {"name": "run_command", "arguments": {"command": "sleep 1000"}}
        send({"id": "long", "method": "tools/call", "params": call})
        until(running, "the command")
        send({"method": "notifications/cancelled", "params": {"requestId": "long"}})
        until(lambda: not running(), "its end")
        send({"id": 3, "method": "ping"})
        assert json.loads(process.stdout.readline()) == {"jsonrpc": "2.0", "id": 3, "result": {}}
    assert process.returncode == 0


def test_edits_that_are_sent_together_are_all_kept(server):
    async def work(agent):
        words = ["one", "two", "six"]
        await agent.use("write_file", path="f", content=" ".join(words))
        await asyncio.gather(
            *(
                agent.use("edit_file", path="f", old_text=word, new_text=word.upper())
                for word in words
            )
        )
        assert await agent.use("read_file", path="f") == "ONE TWO SIX"

    with_agent(server.data_dir, work)


def test_an_agent_that_exits_at_once_leaves_no_sandbox(server):
    call = {"name": "run_command", "arguments": {"command": "sleep 1000"}}
    line = json.dumps({"id": 1, "method": "tools/call", "params": call}) + "\n"
    # Varying numbers of blank lines make the end of input arrive at different stages of the create.
    for padding in range(0, 400_000, 40_000):
        assert server.cli("mcp", input=line + "\n" * padding).returncode == 0
    assert server.sandboxes() == []


@pytest.mark.parametrize(
    ("mode", "version"),
    [("auto", "2026-07-28"), ("2026-07-28", "2026-07-28"), ("legacy", "2025-11-25")],
)
def test_version_2_of_the_client_works_with_and_without_a_handshake(server, mode, version):
    agent = [os.environ["MCP_2_PYTHON"], Path(__file__).with_name("mcp_2_agent.py"), mode]
    command = [f"echo {PIXEL} | base64 -d > picture", SPACE, "mcp", "--data-dir", server.data_dir]
    seen = json.loads(subprocess.check_output(agent + command, env=environment(), timeout=TIMEOUT))
    assert (seen["version"], seen["picture"], seen["failed"]) == (version, PIXEL, True)
    assert "fork" in seen["tools"]


def test_an_image_comes_back_as_an_image(server):
    async def work(agent):
        await agent.run(f"echo {PIXEL} | base64 -d > shot; truncate -s 100K shot")
        _, image = (await agent.session.call_tool("read_file", {"path": "shot"})).content
        assert (image.type, image.mimeType) == ("image", "image/png")
        assert base64.b64decode(image.data) == base64.b64decode(PIXEL).ljust(100 << 10, b"\0")
        await agent.run("truncate -s 4M shot; echo GIF89a is a format > notes")
        assert "smaller copy" in await agent.refused("read_file", path="shot")
        assert await agent.use("read_file", path="notes") == "GIF89a is a format\n"

    with_agent(server.data_dir, work)


def test_an_agent_gets_its_changes_as_a_patch(server, tmp_path):
    async def work(agent):
        await agent.use("checkpoint", name="start")
        assert await agent.use("get_patch", checkpoint="start") == "Nothing has changed."
        assert "other" in await agent.refused("get_patch", checkpoint="other")
        await agent.run("mkdir work; seq 10000 > work/numbers")
        wanted = {"checkpoint": "start", "path": "work"}
        first, note = (await agent.use("get_patch", **wanted)).rsplit("\n", 1)
        rest = await agent.use("get_patch", **wanted, offset=int(note.split()[-1][:-1]))
        git(tmp_path, "apply", input=(first + rest).encode())
        assert (tmp_path / "numbers").read_text().split() == [str(n + 1) for n in range(10000)]

    with_agent(server.data_dir, work)


def test_an_agent_works_in_forks_which_go_with_it(server):
    mine, other = server.create(name="mine"), server.create()

    async def work(agent):
        await agent.run("echo main > file")
        first = (await agent.use("fork")).split()[-1]
        await agent.run("echo first >> file", sandbox=first)
        second = (await agent.use("fork", sandbox=first)).split()[-1]
        await agent.use("delete_fork", sandbox=first)
        assert await agent.use("read_file", path="file", sandbox=second) == "main\nfirst\n"
        assert await agent.use("read_file", path="file") == "main\n"
        for stranger in (first, other.id):
            assert "no fork" in await agent.refused("list_files", sandbox=stranger)
        assert "must name a fork" in await agent.refused("delete_fork", sandbox=mine.id)

    with_agent(server.data_dir, work, "--sandbox", "mine")
    until(
        lambda: {each.id for each in server.sandboxes()} == {mine.id, other.id}, "the forks to go"
    )


def test_an_agent_reads_and_kills_a_background_command(server):
    async def output_with(agent, text, **arguments):
        async with asyncio.timeout(TIMEOUT):
            while text not in (output := await agent.use("command_output", **arguments)):
                pass
        return output

    async def work(agent):
        await agent.run("mkfifo go")
        script = "echo ready; cat go; seq 20000 >&2; exit 3"
        process = (await agent.run(script, background=True)).split()[-1]
        output = await output_with(agent, "ready", process=process)
        assert output == "ready\n\n[still running; the next offset is 6]"
        await agent.run(": > go")
        end = await output_with(agent, "exit code 3", process=process)
        assert (end.startswith("[from offset "), "\n20000\n" in end) == (True, True)
        page = await agent.use("command_output", process=process, offset=6)
        assert page.startswith("1\n2\n")
        assert page.endswith(f"[there is more; the next offset is {6 + (48 << 10)}]")

        process = (await agent.run("sleep 1000", background=True)).split()[-1]
        await agent.use("kill_command", process=process)
        await output_with(agent, "exit code 137", process=process)
        await agent.refused("command_output", process="unknown")
        assert "missing" in await agent.refused(
            "run_command", command="true", cwd="missing", background=True
        )

    with_agent(server.data_dir, work)
