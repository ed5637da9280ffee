#!/usr/bin/env python3
"""Times commands, small files and pooled creates on gVisor. Run as root.

The baselines are a spawn inside the same guest and, if you supply it, E2B's envd in that guest.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import rig
from peers import EnvdClient
from rig import GAP, Sampler, race, timed

TRUE = ("/bin/sh", "-c", "true")
WORKLOADS = (Path(__file__).resolve().parents[1] / "src/cli/bench/workloads.py").read_text()


def spawns(server: rig.Server, sandbox: str) -> Sampler:
    def sample(count: int, gap: float) -> list[float]:
        arguments = ("spawn", str(count), str(round(gap * 1000)))
        output = server.run(sandbox, "python3", "-c", WORKLOADS, *arguments)
        return [int(microseconds) / 1e6 for microseconds in output.split()]

    return sample


def commands_and_files(server: rig.Server, program: Path | None, rounds: int) -> None:
    sandbox, e2b = server.create_with_e2b()
    emulated = EnvdClient(server.data_plane_connection(), e2b)
    envd = EnvdClient.of_envd(server, sandbox, program) if program else None

    def of_envd(work: Callable[[EnvdClient], object]) -> dict[str, Sampler]:
        return {"envd": timed(lambda: work(envd))} if envd else {}

    ours = {
        "native": timed(lambda: server.run(sandbox, *TRUE)),
        "E2B": timed(lambda: emulated.run(*TRUE)),
    }
    others = {"spawn": spawns(server, sandbox)} | of_envd(lambda client: client.run(*TRUE))
    race("command", ours, others, rounds)
    race("command after 1 s", ours, others, max(rounds // 20, 1), gap=1)

    path, data = "/home/user/small", os.urandom(4096)
    ours = {
        "native": timed(lambda: server.upload(sandbox, path, data)),
        "E2B": timed(lambda: emulated.write(path, data)),
    }
    race("write 4 KiB", ours, of_envd(lambda client: client.write(path, data)), rounds)
    ours = {
        "native": timed(lambda: server.download(sandbox, path)),
        "E2B": timed(lambda: emulated.read(path)),
    }
    race("read 4 KiB", ours, of_envd(lambda client: client.read(path)), rounds)
    server.delete(sandbox)


def pooled_creates(server: rig.Server, rounds: int) -> None:
    def settle() -> None:
        server.fill_pool(2)
        time.sleep(0.6)  # After a refill, the server also prepares a network namespace.

    def create_and_run() -> float:
        start = time.perf_counter()
        sandbox = server.create()
        server.run(sandbox, *TRUE)
        elapsed = time.perf_counter() - start
        settle()
        spawn.extend(spawns(server, sandbox)(6, GAP)[3:])  # A guest's first spawns are slower.
        server.delete(sandbox)
        time.sleep(0.15)  # The kernel goes on tearing it down.
        return elapsed

    settle()
    spawn: list[float] = []
    times = [create_and_run() * 1000 for _ in range(rounds)]
    median = statistics.median(times)
    rig.report("pooled create and command", median, "spawn", statistics.median(spawn) * 1000, "ms")
    rig.report("its p99", rig.p99(times), "its p50", median, "ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", nargs="?", choices=["calls", "pool"])
    parser.add_argument("--envd", type=Path, help="a static build of E2B's envd")
    parser.add_argument("--rounds", type=int, default=200)
    arguments = parser.parse_args()
    with rig.server("gvisor", *rig.NO_PREWARMING) as running:
        if arguments.what != "pool":
            commands_and_files(running, arguments.envd, arguments.rounds)
        if arguments.what != "calls":
            pooled_creates(running, arguments.rounds // 2)
