#!/usr/bin/env python3
"""Times everyday work through each of SPACE's interfaces, beside envd and Podman.

Run as root, with a Python that has e2b and websocket-client, and with Podman and runc installed.
"""

import argparse
import base64
import contextlib
import http.client
import importlib
import json
import os
import shutil
import struct
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import peers
import rig
from bare import bare_gvisor
from peers import EnvdClient
from rig import race, timed

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "sdk/python/src"))

SMALL = "/home/user/small"
MANY = "/home/user/many"
WEB_SERVER = """
import socket
listener = socket.create_server(("", 8000))
while True:
    with listener.accept()[0] as client:
        client.recv(65536)
        client.sendall(b"HTTP/1.0 200 OK\\r\\ncontent-length: 2\\r\\n\\r\\nok")
"""


def quietly(*argv: str | Path) -> None:
    subprocess.run(argv, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)


class Mcp:
    """A client of `space mcp`, which speaks JSON-RPC on its standard streams."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        assert process.stdin
        assert process.stdout
        self.input, self.output = process.stdin, process.stdout
        self.ask("initialize", protocolVersion="2025-06-18", capabilities={})

    def ask(self, method: str, **parameters: Any) -> Any:
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": parameters}
        print(json.dumps(request), file=self.input, flush=True)
        return json.loads(self.output.readline())["result"]

    def call(self, tool: str, **arguments: Any) -> None:
        if (result := self.ask("tools/call", name=tool, arguments=arguments)).get("isError"):
            raise RuntimeError(result)


@contextlib.contextmanager
def container(home: Path) -> Iterator[Callable[..., None]]:
    """Starts a container named "box" on the seed image. Yields a function that runs podman."""
    store = [f"--root={home}/podman", f"--runroot={home}/run", "--events-backend=none"]

    def podman(*arguments: str | Path) -> None:
        quietly("podman", "--runtime=runc", *store, *arguments)

    with bare_gvisor() as bare:
        quietly("tar", "-C", bare.home / "root", "-cf", home / "seed.tar", ".")
    podman("import", "--quiet", home / "seed.tar", "localhost/seed")
    limits = ("--ulimit=nofile=1024", "--ulimit=nproc=1024")
    podman("run", "-d", "--name=box", "--network=none", *limits, "localhost/seed", "sleep", "9999")
    try:
        yield podman
    finally:
        podman("rm", "--force", "--time=0", "box")
        podman("rmi", "--all")
        subprocess.run(["umount", "--quiet", home / "podman/overlay"])


def make_tree(root: Path, files: int) -> Path:
    for index in range(files):
        folder = root / str(index // 100)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / str(index)).write_bytes(os.urandom(100 + index * 37 % 2000))
    return root


def native_echo(server: rig.Server, sandbox: str) -> Callable[[], None]:
    path = f"/sandboxes/{sandbox}/terminal-sessions"
    session = json.load(server.open("POST", path, {"command": ["cat"]}))["attach"]
    web = importlib.import_module("websocket").create_connection(
        "ws://{}:{}".format(*server.data_plane) + session["url"],
        header=[f"Authorization: Bearer {session['token']}"],
    )
    sequence = iter(range(1, 10**9))

    def echo() -> None:
        web.send(json.dumps({"type": "input", "seq": next(sequence), "data_base64": "eA=="}))
        while json.loads(web.recv())["type"] != "stdout":
            pass

    return echo


def envd_echo(output: EnvdClient, keys: EnvdClient) -> Callable[[], None]:
    stream = output.start({"process": {"cmd": "cat"}, "pty": {"size": {"cols": 80, "rows": 24}}})

    def next_event() -> Any:
        _, size = struct.unpack(">BI", stream.read(5))
        return json.loads(stream.read(size))["event"]

    pid = next_event()["start"]["pid"]
    key = {"process": {"pid": pid}, "input": {"pty": base64.b64encode(b"x").decode()}}

    def echo() -> None:
        keys.call("process.Process/SendInput", key)
        while "data" not in next_event():
            pass

    return echo


class Bench:
    def __init__(self, server: rig.Server, envd: Path, podman: Callable[..., None]) -> None:
        self.server, self.podman = server, podman
        self.sandbox, self.token = server.create_with_e2b()
        self.envd = EnvdClient.of_envd(server, self.sandbox, envd)
        self.emulated = EnvdClient(server.data_plane_connection(), self.token)
        self.sdk = importlib.import_module("space").Sandbox.connect(self.sandbox)
        e2b_id = "i" + self.sandbox.removeprefix("sbx_").replace("-", "")
        self.e2b = importlib.import_module("e2b").Sandbox.connect(e2b_id, timeout=3600)

    def commands(self, mcp: Mcp) -> None:
        """Each client runs a line in bash. E2B's SDK asks for a login shell, so it races alone."""
        for title, line in [("command", "true"), ("1 MB of output", "yes | head -c 1000000")]:
            argv = ("bash", "-c", line)
            works: dict[str, Callable[[], object]] = {
                "HTTP": partial(self.server.run, self.sandbox, *argv),
                "CLI": partial(quietly, rig.SPACE, "exec", self.sandbox, "--", *argv),
                "SDK": partial(self.sdk.run, line),
                "MCP": partial(mcp.call, "run_command", command=line),
            }
            others = {
                "envd": timed(partial(self.envd.run, *argv)),
                "podman exec": timed(partial(self.podman, "exec", "box", *argv)),
            }
            race(title, {name: timed(work) for name, work in works.items()}, others, 15)
            ours = {"E2B SDK": timed(partial(self.e2b.commands.run, line))}
            race(title, ours, {"envd": timed(partial(self.envd.run, "bash", "-lc", line))}, 15)

    def small_files(self, mcp: Mcp) -> None:
        text = "x" * 4096
        local = self.server.data_dir / "small"
        local.write_text(text)
        ours = {
            "CLI": timed(lambda: quietly(rig.SPACE, "cp", local, f"{self.sandbox}:{SMALL}")),
            "SDK": timed(lambda: self.sdk.files.write(SMALL, text)),
            "E2B SDK": timed(lambda: self.e2b.files.write(SMALL, text)),
            "MCP": timed(lambda: mcp.call("write_file", path=SMALL, content=text)),
        }
        others = {
            "envd": timed(lambda: self.envd.write(SMALL, text.encode())),
            "podman cp": timed(lambda: self.podman("cp", local, f"box:{SMALL}")),
        }
        race("write 4 KiB", ours, others, 15)
        ours = {
            "CLI": timed(lambda: quietly(rig.SPACE, "cp", f"{self.sandbox}:{SMALL}", local)),
            "SDK": timed(lambda: self.sdk.files.read_text(SMALL)),
            "E2B SDK": timed(lambda: self.e2b.files.read(SMALL)),
            "MCP": timed(lambda: mcp.call("read_file", path=SMALL)),
        }
        others = {
            "envd": timed(lambda: self.envd.read(SMALL)),
            "podman cp": timed(lambda: self.podman("cp", f"box:{SMALL}", local)),
        }
        race("read 4 KiB", ours, others, 15)

    def listing(self) -> None:
        self.server.run(self.sandbox, "sh", "-c", f"mkdir {MANY}; cd {MANY}; seq 10000|xargs touch")
        path, message = f"/sandboxes/{self.sandbox}/files:list", {"path": MANY, "depth": 1}
        method = "filesystem.Filesystem/ListDir"
        ours = {
            "HTTP": timed(lambda: self.server.open("POST", path, message).read()),
            "E2B": timed(lambda: self.emulated.call(method, message)),
        }
        race("list 10,000", ours, {"envd": timed(lambda: self.envd.call(method, message))}, 3)
        self.server.run(self.sandbox, "rm", "-r", MANY)

    def terminal(self) -> None:
        output = EnvdClient(self.server.data_plane_connection(), self.token)
        ours = {
            "WebSocket": timed(native_echo(self.server, self.sandbox)),
            "E2B": timed(envd_echo(output, self.emulated)),
        }
        output = EnvdClient(peers.guest_connection(self.server, self.sandbox, peers.ENVD_PORT))
        race("terminal's echo", ours, {"envd": timed(envd_echo(output, self.envd))}, 100)

    def port(self) -> None:
        serve = 'python3 -c "$0" >/dev/null 2>&1 &'
        self.server.run(self.sandbox, "sh", "-c", serve, WEB_SERVER)
        path = f"/sandboxes/{self.sandbox}/port-sessions"
        session = json.load(self.server.open("POST", path, {"port": 8000, "protocol": "http"}))
        headers = {"Authorization": f"Bearer {session['attach']['token']}"}

        def get(connection: http.client.HTTPConnection, target: str) -> None:
            connection.request("GET", target, headers=headers)
            if connection.getresponse().read() != b"ok":
                raise RuntimeError("the guest's server did not answer")

        def directly() -> None:
            get(peers.guest_connection(self.server, self.sandbox, 8000), "/")

        directly()
        proxy = self.server.data_plane_connection()
        ours = {"HTTP": timed(lambda: get(proxy, session["attach"]["url"]))}
        race("request to a port", ours, {"directly": timed(directly)}, 100)

    def trees(self, files: int) -> None:
        """Copies a tree in and out, and then lists one changed file beside it."""
        tree = make_tree(self.server.data_dir / f"tree{files}", files)
        inside, copy = f"/tmp/{tree.name}", tree.with_name("copy")
        title, sandbox = f"{files:,} files", self.sandbox

        def once(work: Callable[[], object]) -> float:
            os.sync()
            return rig.seconds(work) * 1000

        ours = once(lambda: quietly(rig.SPACE, "cp", tree, f"{sandbox}:/tmp"))
        theirs = once(lambda: self.podman("cp", tree, "box:/tmp"))
        rig.report(f"{title} in", ours, "podman cp", theirs, "ms")
        ours = once(lambda: quietly(rig.SPACE, "cp", f"{sandbox}:{inside}", copy))
        shutil.rmtree(copy)
        theirs = once(lambda: self.podman("cp", f"box:{inside}", copy))
        shutil.rmtree(copy)
        rig.report(f"{title} out", ours, "podman cp", theirs, "ms")
        checkpoint = self.sdk.checkpoints.create().id
        self.server.run(sandbox, "touch", f"{inside}/new")
        ours = once(lambda: quietly(rig.SPACE, "checkpoint", "diff", sandbox, checkpoint))
        theirs = once(lambda: self.podman("diff", "box"))
        rig.report(f"diff among {title}", ours, "podman diff", theirs, "ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--envd", type=Path, required=True, help="a static build of E2B's envd")
    parser.add_argument("--files", type=int, nargs="*", default=[500, 50_000], help="in a tree")
    parser.add_argument("--only-trees", action="store_true")
    arguments = parser.parse_args()
    with rig.server("gvisor", *rig.NO_PREWARMING) as server, container(server.data_dir) as podman:
        os.environ |= server.variables
        bench = Bench(server, arguments.envd, podman)
        if not arguments.only_trees:
            command = [rig.SPACE, "mcp", "--sandbox", bench.sandbox]
            pipe = subprocess.PIPE
            with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:
                mcp = Mcp(process)
                bench.commands(mcp)
                bench.small_files(mcp)
            bench.terminal()
            bench.port()
            bench.listing()
        for files in arguments.files:
            bench.trees(files)


if __name__ == "__main__":
    main()
