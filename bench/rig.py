"""Shared by the benchmarks: a private server, a minimal client, and a timing comparison."""

import base64
import contextlib
import http.client
import json
import os
import re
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
GAP = 0.02  # The seconds between two timed calls.

# Takes a count and a gap, and returns the seconds that each of that many calls took.
Sampler = Callable[[int, float], list[float]]


class Server:
    """A client of a running server. It keeps one connection open, as an SDK would."""

    def __init__(self, data_dir: Path, pid: int) -> None:
        self.data_dir, self.pid = data_dir, pid
        env = json.loads(subprocess.check_output([SPACE, "env", "--json", "--data-dir", data_dir]))
        self.token: str = env["SPACE_API_TOKEN"]
        self.address: str = env["SPACE_API_URL"].removeprefix("http://")
        self.data_plane = ("127.0.0.1", int(env["SPACE_DATA_PLANE_URL"].rpartition(":")[2]))
        self.connection = http.client.HTTPConnection(self.address)
        self.variables: dict[str, str] = env

    def data_plane_connection(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection(*self.data_plane)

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
        """Sends `body` as it is if it is bytes, and else as JSON. A `//` path is not under /v1."""
        payload = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        target = path[1:] if path.startswith("//") else f"/v1{path}"
        self.connection.request(method, target, payload, self.headers() | {"Accept": accept})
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

    def create_with_e2b(self) -> tuple[str, str]:
        """Creates a sandbox through E2B's API. Returns its native id and its token for envd."""
        fields = {"templateID": "seed", "timeout": 3600, "allow_internet_access": False}
        view = json.load(self.open("POST", "//v2/sandboxes", fields))
        return f"sbx_{uuid.UUID(view['sandboxID'][1:])}", view["envdAccessToken"]

    def fill_pool(self, count: int) -> None:
        pool = {"template_name": "seed", "target_ready_slots": count, "refill_per_tick": 100}
        while json.load(self.open("PUT", "//admin/api/v1/warm-pools", pool))["ready_slots"] < count:
            time.sleep(0.05)

    def upload(self, sandbox: str, path: str, data: bytes, mode: str | None = None) -> None:
        query = f"path={path}" + (f"&mode={mode}" if mode else "")
        self.open("PUT", f"/sandboxes/{sandbox}/files/content?{query}", data).read()

    def download(self, sandbox: str, path: str) -> bytes:
        return self.open("GET", f"/sandboxes/{sandbox}/files/content?path={path}").read()

    def run(self, sandbox: str, *argv: str) -> bytes:
        """Returns the output of a command that must succeed."""
        path = f"/sandboxes/{sandbox}/commands"
        events = self.open("POST", path, {"command": argv}, "text/event-stream").read()
        if b'"exit_code":0' not in events:
            raise RuntimeError(events.decode()[-2000:])
        pieces = re.findall(rb'"type":"stdout".*"data_base64":"(.*)"', events)
        return b"".join(map(base64.b64decode, pieces))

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


def p99(times: list[float]) -> float:
    return statistics.quantiles(times, n=100, method="inclusive")[98]


def compare(
    title: str, rounds: int, ours: Callable[[], float], bare_name: str, bare: Callable[[], float]
) -> None:
    """Prints the median times of `ours` and `bare`, and their ratio.

    The two alternate, so that noise affects both equally. The first round only warms the caches.
    """
    pairs = [(ours(), bare()) for _ in range(rounds + 1)][1:]
    mine, theirs = (statistics.median(side) * 1000 for side in zip(*pairs, strict=True))
    report(title, mine, bare_name, theirs, "ms")


def timed(work: Callable[[], object]) -> Sampler:
    def sample(count: int, gap: float) -> list[float]:
        times = []
        for _ in range(count):
            time.sleep(gap)
            times.append(seconds(work))
        return times

    return sample


def race(
    title: str, ours: dict[str, Sampler], others: dict[str, Sampler], rounds: int, gap: float = GAP
) -> None:
    """Lets the samplers take turns, and prints the ratio of each of ours to each of the others."""
    times: dict[str, list[float]] = {name: [] for name in ours | others}
    turns = min(rounds, 5)
    for _ in range(turns):
        for name, sample in (ours | others).items():
            times[name] += sample(rounds // turns, gap)
    median = {name: statistics.median(values) * 1000 for name, values in times.items()}
    for name in ours:
        against = (
            f"{median[name] / median[other]:.2f} x {other} ({median[other]:.2f} ms)"
            for other in others
        )
        print(f"{title + ', ' + name:<32} {median[name]:6.2f} ms  ", "   ".join(against))


def report(title: str, mine: float, other_name: str, other: float, unit: str) -> None:
    print(
        f"{title:<24} {mine:8.1f} {unit}   {other_name:<12} {other:8.1f} {unit}"
        f"   ratio {mine / other:.2f}"
    )
