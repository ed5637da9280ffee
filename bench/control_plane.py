#!/usr/bin/env python3
"""Measures creates per second, on the real control plane with SIMULATED workers. Run as root."""

import argparse
import asyncio
import contextlib
import json
import os
import re
import resource
import secrets
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

import rig
from simulated import Caller


@contextlib.contextmanager
def running(
    command: list[str], log: Path, ready: str, user: str | None = None
) -> Iterator[tuple[int, str]]:
    """Starts a process. Yields its pid, and the first group that `ready` matched in its output."""
    with (
        log.open("w") as sink,
        subprocess.Popen(command, stdout=sink, stderr=sink, user=user, cwd="/") as process,
    ):
        try:
            while not (found := re.search(ready, log.read_text())):
                if process.poll() is not None:
                    raise RuntimeError(log.read_text())
                time.sleep(0.05)
            yield process.pid, found[1]
        finally:
            process.terminate()


def cpu_seconds(pid: int) -> float:
    """Returns the CPU time of a process and its children, including those that have exited."""
    total = 0
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    for each in (pid, *children):
        with contextlib.suppress(OSError):
            total += sum(
                map(int, Path(f"/proc/{each}/stat").read_text().rpartition(")")[2].split()[11:15])
            )
    return total / os.sysconf("SC_CLK_TCK")


async def create_for(seconds: float, port: int, token: str, clients: int) -> list[float]:
    """Creates sandboxes for `seconds`. Returns each one's time from request to running."""
    times: list[float] = []
    end = time.perf_counter() + seconds

    async def client() -> None:
        api = Caller(port)
        while (start := time.perf_counter()) < end:
            headers = [
                f"authorization: Bearer {token}",
                f"idempotency-key: {uuid.uuid4()}",
                "content-type: application/json",
                "prefer: wait=60",
            ]
            reply = await api.post(
                "/v1/sandboxes", {"template": "seed"}, "\r\n".join(["", *headers])
            )
            if reply["operation"]["state"] != "succeeded":
                raise RuntimeError(reply)
            times.append(time.perf_counter() - start)

    await asyncio.gather(*(client() for _ in range(clients)))
    return times


def measure(
    home: Path, workers: int, clients: int, seconds: int, stack: contextlib.ExitStack
) -> None:
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    (home / "key").write_text(secrets.token_hex(32))
    home.chmod(0o1777)
    database = str(home / "database")
    subprocess.run(
        [programs / "initdb", "-U", "space", database],
        user="nobody",
        cwd="/",
        check=True,
        stdout=subprocess.DEVNULL,
    )
    pids = {}
    postgres = [str(programs / "postgres"), "-D", database, "-k", database, "-h", ""]
    pids["PostgreSQL"], _ = stack.enter_context(
        running(postgres, home / "database.log", "(ready to accept)", "nobody")
    )

    def serve(role: str, *flags: str) -> int:
        shared = [
            f"--database-url=postgresql://space@/postgres?host={database}",
            f"--credentials-key-file={home}/key",
        ]
        command = [rig.SPACE, "serve", role, f"--data-dir={home / role}", *shared, *flags]
        pids[role], port = stack.enter_context(
            running(command, home / f"{role}.log", r"ready on \S+:(\d+)")
        )
        return int(port)

    os.environ["SPACE_JOIN_TOKEN"] = join_token = secrets.token_hex(32)
    controller = serve("controller", "--internal-listen=127.0.0.1:0", *rig.NO_PREWARMING)
    api = serve("api", "--listen=127.0.0.1:0", f"--blob-store={home}/blobs")
    simulator = [
        sys.executable,
        "-B",
        str(Path(__file__).with_name("simulated.py")),
        str(controller),
        join_token,
        str(workers),
    ]
    pids["simulated workers"], _ = stack.enter_context(
        running(simulator, home / "workers.log", "(ready)")
    )
    token = json.loads((home / "api/client.json").read_text())["token"]

    # A warm-up run, which opens the connections to the workers.
    asyncio.run(create_for(5, api, token, clients))
    before = {name: cpu_seconds(pid) for name, pid in pids.items()} | {
        "clients": time.process_time()
    }
    start = time.perf_counter()
    times = asyncio.run(create_for(seconds, api, token, clients))
    elapsed = time.perf_counter() - start
    after = {name: cpu_seconds(pid) for name, pid in pids.items()} | {
        "clients": time.process_time()
    }
    print(f"{len(times) / elapsed:.0f} creates a second on {workers} simulated workers")
    print(f"each takes {statistics.median(times) * 1000:.0f} ms at the median")
    for name, used in after.items():
        print(f"{name:<18} {(used - before[name]) / elapsed:5.2f} cores")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=500)
    parser.add_argument("--clients", type=int, default=200)
    parser.add_argument("--seconds", type=int, default=15)
    arguments = parser.parse_args()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with (
        tempfile.TemporaryDirectory(prefix="space-bench.", dir="/var/tmp") as folder,
        contextlib.ExitStack() as cleanup,
    ):
        measure(Path(folder), arguments.workers, arguments.clients, arguments.seconds, cleanup)
