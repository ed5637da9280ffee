#!/usr/bin/env python3
"""Compares suspend and wake with bare runsc, and a QEMU create with and without a base snapshot.

Run as root.
"""

import argparse
import json
import os
import select
import shutil
import signal
import statistics
import subprocess
import time
import uuid

import rig
from bare import BareGvisor, bare_gvisor

HOLDER = """
import os, sys, time
held = [os.urandom(1 << 20) for _ in range(int(sys.argv[1]))]
print(flush=True)
time.sleep(9999)
"""


class BareSandbox:
    """Suspends (pause, checkpoint, sync, kill) and wakes (restore) with runsc alone."""

    def __init__(self, bare: BareGvisor, mib: int) -> None:
        self.bare, self.name, self.folder = bare, uuid.uuid4().hex, bare.home / "checkpoint"
        command = bare.run(self.name, ["python3", "-c", HOLDER, str(mib)], "--detach")
        self.output = bare.home / self.name
        with self.output.open("w") as sink:
            subprocess.run(command, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink, check=True)
        while not self.output.read_text():
            time.sleep(0.05)

    def runsc(self, *arguments: str) -> None:
        with self.output.open("a") as sink:
            command = [*self.bare.runsc, *arguments, self.name]
            subprocess.run(command, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink, check=True)

    def suspend(self) -> None:
        self.runsc("pause")
        self.runsc(
            "checkpoint", "--leave-running", "--compression=none", f"--image-path={self.folder}"
        )
        for path in [*self.folder.iterdir(), self.folder]:
            descriptor = os.open(path, os.O_RDONLY)
            os.fsync(descriptor)
            os.close(descriptor)
        # Kill the process directly, because `runsc delete` spends most of its time sleeping.
        (state,) = self.bare.home.glob(f"state/{self.name}*.state")
        process = os.pidfd_open(json.loads(state.read_text())["sandbox"]["pid"])
        signal.pidfd_send_signal(process, signal.SIGKILL)
        select.select([process], [], [])
        os.close(process)

    def wake(self) -> None:
        self.runsc(
            "restore", "--detach", f"--image-path={self.folder}", f"--bundle={self.bare.home}"
        )


def settle(server: rig.Server) -> None:
    """Waits for the server's background work, so that it does not slow the next measurement."""
    time.sleep(0.7)  # The server prepares a spare network namespace, and stops idle guests.
    while len(rig.stored(server, "snapshots")) > 1:
        time.sleep(0.05)
    os.sync()


def suspend_and_wake(server: rig.Server, bare: BareGvisor, mib: int, rounds: int) -> float:
    """Prints the times, and returns that of a wake and a command, in ms."""
    sandbox = server.create(resources={"memory_mib": 2048})
    next(server.output(sandbox, "python3", "-c", HOLDER, str(mib)))
    server.connection.close()
    theirs = BareSandbox(bare, mib)

    def our_round() -> list[float]:
        settle(server)
        down = rig.seconds(lambda: server.operate(f"/sandboxes/{sandbox}:suspend"))
        settle(server)
        up = rig.seconds(lambda: server.operate(f"/sandboxes/{sandbox}:wake"))
        return [down, up, rig.seconds(lambda: list(server.output(sandbox, "sh", "-c", "true")))]

    def bare_round() -> list[float]:
        settle(server)
        down = rig.seconds(theirs.suspend)
        theirs.runsc("delete", "--force")
        settle(server)
        up = rig.seconds(theirs.wake)
        shutil.rmtree(theirs.folder)
        return [down, up]

    times = [our_round() + bare_round() for _ in range(rounds + 1)]
    ours_down, ours_up, command, bare_down, bare_up = (
        statistics.median(column) * 1000 for column in zip(*times[1:], strict=True)
    )
    for name, ours, alone in [
        ("suspend", ours_down, bare_down),
        ("wake", ours_up, bare_up),
        ("both", ours_down + ours_up, bare_down + bare_up),
        ("and run", ours_up + command, bare_up),
    ]:
        print(
            f"{mib:5} MiB {name:8} {ours:5.0f} ms  runsc {alone:5.0f} ms  ratio {ours / alone:.2f}"
        )
    theirs.runsc("delete", "--force")
    server.delete(sandbox)
    return float(ours_up + command)


def create_time(server: rig.Server) -> float:
    start = time.perf_counter()
    sandbox = server.create()
    elapsed = time.perf_counter() - start
    server.delete(sandbox)
    return elapsed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", nargs="?", default="gvisor", choices=["gvisor", "qemu"])
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    if arguments.engine == "gvisor":
        with rig.server("gvisor", *rig.NO_PREWARMING) as running, bare_gvisor() as alone:
            # Small jobs get more rounds, because noise affects them more.
            small = suspend_and_wake(running, alone, 10, 3 * arguments.rounds)
            large = suspend_and_wake(running, alone, 1000, arguments.rounds)
            rig.report("wake and run, 1,000 MiB", large, "10 MiB", small, "ms")
    else:
        with (
            rig.server("qemu", *rig.NO_PREWARMING) as warm,
            rig.server("qemu", "--base-snapshots=false", *rig.NO_PREWARMING) as cold,
        ):
            rig.compare(
                "create from a base",
                arguments.rounds,
                lambda: create_time(warm),
                "cold boot",
                lambda: create_time(cold),
            )
