#!/usr/bin/env python3
"""Time to first output and command round trip, beside the bare engine. Run as root."""

import argparse
import contextlib
import json
import os
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

import rig

RUNSC = os.environ.get("SPACE_RUNSC", str(rig.SYSTEM_DIR / "bin/runsc"))
ECHO = ["echo", "hi"]


def seed_image() -> Path:
    digest = json.loads((rig.SYSTEM_DIR / "images/seed.json").read_text())["digest"]
    return rig.SYSTEM_DIR / f"images/{digest.removeprefix('sha256:')}.erofs"


def until_output(command: list[str], text: bytes = b"hi") -> float:
    start = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        if not any(line.strip() == text for line in process.stdout or ()):
            raise RuntimeError(f"{command[0]} did not print {text!r}")
        elapsed = time.perf_counter() - start
        process.communicate()
    return elapsed


class BareGvisor:
    """runsc at its quickest: with its image mounted already, and no disk, network or cgroup."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self.runsc = [
            RUNSC,
            f"--root={home}/state",
            "--network=none",
            "--ignore-cgroups",
            "--overlay2=none",
        ]

    def run(self, name: str, argv: list[str], *flags: str) -> list[str]:
        process = {"args": argv, "cwd": "/", "env": ["PATH=/usr/bin"], "user": {"uid": 0, "gid": 0}}
        spec = {
            "ociVersion": "1.0.2",
            "root": {"path": "root", "readonly": True},
            "process": process,
        }
        (self.home / "config.json").write_text(json.dumps(spec))
        return [*self.runsc, "run", *flags, f"--bundle={self.home}", name]

    def first_output(self) -> float:
        return until_output(self.run(uuid.uuid4().hex, ECHO))

    @contextlib.contextmanager
    def idle(self) -> Iterator[list[str]]:
        """A running sandbox, and the command line that executes something in it."""
        subprocess.run(
            self.run("idle", ["sleep", "3600"], "--detach"),
            check=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        try:
            yield [*self.runsc, "exec", "idle"]
        finally:
            subprocess.run([*self.runsc, "delete", "--force", "idle"], check=True)


@contextlib.contextmanager
def bare_gvisor() -> Iterator[BareGvisor]:
    with tempfile.TemporaryDirectory(prefix="space-bench.", dir="/var/tmp") as home:
        root = Path(home, "root")
        root.mkdir()
        subprocess.run(["mount", "-t", "erofs", "-o", "ro,loop", seed_image(), root], check=True)
        try:
            yield BareGvisor(Path(home))
        finally:
            subprocess.run(["umount", "--lazy", root], check=True)


def bare_qemu(sandbox: str) -> list[str]:
    """The sandbox's own machine and kernel with no disk or network, until it looks for its init."""
    cgroups = Path("/proc").glob("[0-9]*/cgroup")
    process = next(file.parent for file in cgroups if sandbox in file.read_text())
    argv = (process / "cmdline").read_text().split("\0")
    command = [argv[0], "-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio"]
    for flag in ("-machine", "-accel", "-cpu", "-m", "-append"):
        command += [flag, argv[argv.index(flag) + 1]]
    return [*command, "-kernel", str(rig.SYSTEM_DIR / "kernel/vmlinux")]


def measure(engine: str, rounds: int) -> None:
    with rig.server(engine) as server:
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
                    "create to first output", rounds, first_output, "runsc run", bare.first_output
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
