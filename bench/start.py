#!/usr/bin/env python3
"""Time to first output and command round trip, beside the bare engine. Run as root."""

import argparse
import subprocess
import time
import uuid
from pathlib import Path

import rig
from bare import bare_gvisor

ECHO = ["echo", "hi"]


def until_output(command: list[str], text: bytes = b"hi") -> float:
    start = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        if not any(line.strip() == text for line in process.stdout or ()):
            raise RuntimeError(f"{command[0]} did not print {text!r}")
        elapsed = time.perf_counter() - start
        process.communicate()
    return elapsed


def bare_qemu(sandbox: str) -> list[str]:
    """The sandbox's own machine and kernel with no disk or network, until it looks for its init."""
    cgroups = Path("/proc").glob("[0-9]*/cgroup")
    process = next(file.parent for file in cgroups if sandbox in file.read_text())
    argv = (process / "cmdline").read_text().split("\0")
    command = [argv[0], "-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio"]
    for flag in ("-machine", "-accel", "-cpu", "-m", "-append"):
        command += [flag, argv[argv.index(flag) + 1].removesuffix(",memory-backend=ram")]
    return [*command, "-kernel", str(rig.SYSTEM_DIR / "kernel/vmlinux")]


def measure(engine: str, rounds: int) -> None:
    with rig.server(engine, "--base-snapshots", "false") as server:
        status = Path(f"/proc/{server.pid}/status")

        def first_output() -> float:
            start = time.perf_counter()
            sandbox = server.create()
            output = server.output(sandbox, *ECHO)
            next(output)
            elapsed = time.perf_counter() - start
            list(output)
            server.delete(sandbox)
            return elapsed

        def round_trip() -> float:
            return rig.seconds(lambda: list(server.output(idle, *ECHO)))

        print(f"{engine}: medians of {rounds} rounds")
        idle = server.create()
        if engine == "gvisor":
            with bare_gvisor() as bare:
                rig.compare(
                    "create to first output",
                    rounds,
                    first_output,
                    "runsc run",
                    lambda: until_output(bare.run(uuid.uuid4().hex, ECHO)),
                )
                with bare.idle() as execute:
                    command = [*execute, *ECHO]
                    rig.compare(
                        "command round trip",
                        rounds,
                        round_trip,
                        "runsc exec",
                        lambda: rig.seconds(lambda: subprocess.check_output(command)),
                    )
        else:
            kernel = bare_qemu(idle)
            rig.compare(
                "create to first output",
                rounds,
                first_output,
                "kernel alone",
                lambda: rig.seconds(
                    lambda: subprocess.check_output(kernel, stdin=subprocess.DEVNULL)
                ),
            )
            rig.compare(
                "command round trip",
                rounds,
                round_trip,
                "host echo",
                lambda: rig.seconds(lambda: subprocess.check_output(ECHO)),
            )

        agent = b"".join(server.output(idle, "cat", "/proc/1/status")).decode()
        print(f"{'resident, server':<24} {rig.resident_mib(status.read_text()):8.1f} MiB")
        print(f"{'resident, agent':<24} {rig.resident_mib(agent):8.1f} MiB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", nargs="?", default="gvisor", choices=["gvisor", "qemu"])
    parser.add_argument("--rounds", type=int, default=20)
    arguments = parser.parse_args()
    measure(arguments.engine, arguments.rounds)
