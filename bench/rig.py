"""Shared by the benchmarks: a private server, a minimal client, and a timing comparison."""

import base64
import contextlib
import http.client
import json
import os
import statistics
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

SPACE = os.environ.get("SPACE_BINARY") or str(Path(__file__).resolve().parents[1] / "build/space")
NO_PREWARMING = ("--seed-pool=0", "--spare-engines=0")
SYSTEM_DIR = Path(os.environ.get("SPACE_SYSTEM_DIR", "/var/cache/space"))


class Server:
    """A client of a running server. It keeps one connection open, as an SDK would."""

    def __init__(self, data_dir: Path, pid: int) -> None:
        self.data_dir, self.pid = data_dir, pid
        env = json.loads(subprocess.check_output([SPACE, "env", "--json", "--data-dir", data_dir]))
        self.token: str = env["SPACE_API_TOKEN"]
        self.address: str = env["SPACE_API_URL"].removeprefix("http://")
        self.data_plane = ("127.0.0.1", int(env["SPACE_DATA_PLANE_URL"].rpartition(":")[2]))
        self.connection = http.client.HTTPConnection(self.address)

    def headers(self) -> dict[str, str]:
        return {
            "Authorization": f"Bearer {self.token}",
            "Content-Type": "application/json",
            "Idempotency-Key": str(uuid.uuid4()),
            "Prefer": "wait=120",
        }

    def open(
        self, method: str, path: str, body: Any = None, accept: str = "*/*"
    ) -> http.client.HTTPResponse:
        payload = None if body is None else json.dumps(body).encode()
        self.connection.request(method, f"/v1{path}", payload, self.headers() | {"Accept": accept})
        response = self.connection.getresponse()
        if response.status >= 300:
            raise RuntimeError(response.read().decode())
        return response

    def operate(self, path: str, body: Any = None) -> str:
        """Returns the sandbox's id, once the operation has succeeded."""
        accepted = json.load(self.open("POST", path, body))
        if accepted["operation"]["state"] != "succeeded":
            raise RuntimeError(accepted)
        return str(accepted["sandbox_id"])

    def create(self, **fields: Any) -> str:
        return self.operate("/sandboxes", {"template": "seed", **fields})

    def delete(self, sandbox: str) -> None:
        self.open("DELETE", f"/sandboxes/{sandbox}").read()

    def output(self, sandbox: str, *argv: str) -> Iterator[bytes]:
        path = f"/sandboxes/{sandbox}/commands"
        for line in self.open("POST", path, {"command": argv}, "text/event-stream"):
            if line.startswith(b"data:") and (event := json.loads(line[5:]))["type"] == "stdout":
                yield base64.b64decode(event["data_base64"])


@contextlib.contextmanager
def server(engine: str, *flags: str) -> Iterator[Server]:
    with tempfile.TemporaryDirectory(prefix="space-bench.", dir="/var/tmp") as home:
        ports = ["--listen", "127.0.0.1:0", "--data-plane-listen", "127.0.0.1:0"]
        up = [SPACE, "up", "--data-dir", home, "--runtime", engine, *ports, *flags]
        up += ["--allow-emulation"] if engine == "qemu" else []
        log = Path(home, "log")
        with log.open("w") as sink, subprocess.Popen(up, stderr=sink) as process:
            try:
                while "ready on" not in log.read_text():
                    if process.poll() is not None:
                        raise RuntimeError(log.read_text())
                    time.sleep(0.05)
                yield Server(Path(home), process.pid)
            finally:
                subprocess.run(
                    [SPACE, "down", "--stop", "--data-dir", home], stdout=subprocess.DEVNULL
                )


def stored(running: Server, folder: str) -> list[Path]:
    """Lists a folder such as "snapshots", which may be on the node's own file system."""
    return [*running.data_dir.glob(f"{folder}/*"), *running.data_dir.glob(f"cow/{folder}/*")]


def engine_pid(running: Server, sandbox: str) -> int:
    (folder,) = (path for path in stored(running, "sandboxes") if path.name == sandbox)
    return int(json.loads((folder / "machine.json").read_text())["pid"])


def resident_mib(status: str) -> float:
    """Returns the resident memory in MiB, given the text of /proc/PID/status."""
    return next(int(line.split()[1]) for line in status.splitlines() if "VmRSS" in line) / 1024


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def compare(
    title: str, rounds: int, ours: Callable[[], float], bare_name: str, bare: Callable[[], float]
) -> None:
    """Prints the median times of `ours` and `bare`, and their ratio.

    The two alternate, so that noise affects both equally. The first round only warms the caches.
    """
    pairs = [(ours(), bare()) for _ in range(rounds + 1)][1:]
    mine, theirs = (statistics.median(side) * 1000 for side in zip(*pairs, strict=True))
    report(title, mine, bare_name, theirs, "ms")


def report(title: str, mine: float, other_name: str, other: float, unit: str) -> None:
    print(
        f"{title:<24} {mine:8.1f} {unit}   {other_name:<12} {other:8.1f} {unit}"
        f"   ratio {mine / other:.2f}"
    )
