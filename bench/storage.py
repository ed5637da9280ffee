#!/usr/bin/env python3
"""Compares snapshots and forks of a sandbox with 2 GiB of files to those of one with 20 MiB.

The data folder is in /var/tmp. With --s3, snapshots also go to a MinIO on loopback. Run as root.
"""

import argparse
import contextlib
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import rig

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from harness.minio import KEYS, Minio

MIB = 1 << 20
SMALL, LARGE = 20, 2048
# Writes the given MiB as files of 1 MiB that neither compress nor repeat, and does not sync them.
WRITER = """
import os, sys
for n in range(int(sys.argv[1])):
    with open(f"file{n}", "wb") as file:
        file.write(os.urandom(1 << 20))
"""
# Keeps the longest gap between two of its ticks in a file, until a second file appears.
TICKER = """
import os, time
longest, last = 0, time.time()
open("/dev/shm/ticking", "w").close()
while not os.path.exists("/dev/shm/stop"):
    time.sleep(0.002)
    now = time.time()
    longest, last = max(longest, now - last), now
open("/dev/shm/gap.new", "w").write(str(longest))
os.rename("/dev/shm/gap.new", "/dev/shm/gap")
"""


class Subject:
    """A sandbox that has `mib` of files."""

    def __init__(self, server: rig.Server, mib: int) -> None:
        self.server, self.id = server, server.create()
        self.run('python3 -c "$1" "$2"', WRITER, str(mib))

    def run(self, script: str, *arguments: str) -> str:
        return b"".join(self.server.output(self.id, "sh", "-c", script, "sh", *arguments)).decode()

    def do(self, action: str, **body: object) -> float:
        return rig.seconds(lambda: self.server.operate(f"/sandboxes/{self.id}:{action}", body))

    def frozen_by_checkpoint(self) -> float:
        """Returns for how long a process in the guest does not run during a checkpoint."""
        wait = "until test -e /dev/shm/{}; do sleep 0.01; done"
        self.run(f'python3 -c "$1" >/dev/null 2>&1 & {wait.format("ticking")}', TICKER)
        self.do("checkpoint")
        gap = self.run(f"touch /dev/shm/stop; {wait.format('gap')}; cat /dev/shm/gap")
        self.run("rm /dev/shm/*")
        return float(gap)

    def memory_bytes(self) -> int:
        """Returns the size of the memory files of the newest snapshot."""
        newest = max(rig.stored(self.server, "snapshots"))
        files = (file for file in newest.iterdir() if not file.name.startswith("disk."))
        return sum(file.stat().st_blocks * 512 for file in files)

    def delete_forks(self, others: set[str]) -> None:
        for sandbox in json.load(self.server.open("GET", "/sandboxes"))["data"]:
            if sandbox["id"] not in others:
                self.server.delete(sandbox["id"])


def folder_bytes(folder: Path) -> int:
    """Returns the space that a folder takes, without the file system that is mounted in it."""
    total = 0
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not os.path.ismount(Path(parent, name))]
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                total += Path(parent, name).lstat().st_blocks * 512
    return total


def settled_bytes(folder: Path) -> int:
    """Returns the space that a folder takes, once background work has stopped changing it."""
    readings: list[int] = []
    while len(readings) < 3 or max(readings[-3:]) - min(readings[-3:]) > MIB // 4:
        os.sync()
        time.sleep(1)
        readings.append(folder_bytes(folder))
    return readings[-1]


def print_ratio(title: str, small: list[float], large: list[float]) -> None:
    few, many = statistics.median(small) * 1000, statistics.median(large) * 1000
    print(f"{title:<32} 20 MiB {few:7.0f} ms   2 GiB {many:7.0f} ms   ratio {many / few:.2f}")


def print_space(title: str, added: int, memory: int) -> None:
    beyond = (added - memory) / (LARGE * MIB)
    print(
        f"{title:<32} {added / MIB:6.1f} MiB, with {memory / MIB:.1f} MiB of memory: "
        f"{beyond:+.2%} of the files"
    )


def first_checkpoints(server: rig.Server, rounds: int) -> list[Subject]:
    """Times the freeze of each size's first checkpoint. Returns the last round's sandboxes."""
    frozen: dict[int, list[float]] = {SMALL: [], LARGE: []}
    subjects: list[Subject] = []
    for _ in range(rounds):
        for subject in subjects:
            server.delete(subject.id)
        subjects = []
        for mib, times in frozen.items():
            settled_bytes(server.data_dir)
            subjects.append(Subject(server, mib))
            times.append(subjects[-1].frozen_by_checkpoint())
    print_ratio("frozen by the first checkpoint", *frozen.values())
    return subjects


def unchanged_files(subjects: list[Subject], rounds: int) -> None:
    times: dict[str, tuple[list[float], list[float]]] = {}
    for _ in range(rounds):
        for side, subject in enumerate(subjects):
            works: dict[str, Callable[[], float]] = {
                "frozen by a later checkpoint": subject.frozen_by_checkpoint,
                "checkpoint": partial(subject.do, "checkpoint"),
                "suspend": partial(subject.do, "suspend"),
                "wake": partial(subject.do, "wake"),
                "fork of 10": partial(subject.do, "fork", count=10),
            }
            for title, work in works.items():
                time.sleep(0.7)  # The server collects garbage, and prepares network namespaces.
                times.setdefault(title, ([], []))[side].append(work())
            subject.delete_forks({each.id for each in subjects})
    for title, sides in times.items():
        print_ratio(title, *sides)


def added_space(subject: Subject, bucket: Path | None) -> None:
    folders = {"disk that a checkpoint adds": subject.server.data_dir}
    folders |= {"bytes that it adds to S3": bucket} if bucket else {}
    subject.do("checkpoint")
    before = {title: settled_bytes(folder) for title, folder in folders.items()}
    subject.do("checkpoint")
    memory = subject.memory_bytes()
    for title, folder in folders.items():
        print_space(title, settled_bytes(folder) - before[title], memory)
    start = settled_bytes(subject.server.data_dir)
    subject.do("fork", count=10)
    print_space(
        "disk that a fork of 10 adds", settled_bytes(subject.server.data_dir) - start, memory
    )


@contextlib.contextmanager
def minio() -> Iterator[Minio]:
    with tempfile.TemporaryDirectory(prefix="space-bench.", dir="/var/tmp") as home:
        store = Minio(Path(home, "minio"))
        os.environ.update(KEYS)
        try:
            store.start()
            yield store
        finally:
            store.stop()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", nargs="?", default="gvisor", choices=["gvisor", "qemu"])
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--first-rounds", type=int, default=7)
    parser.add_argument("--s3", action="store_true")
    arguments = parser.parse_args()
    with contextlib.ExitStack() as stack:
        s3 = stack.enter_context(minio()) if arguments.s3 else None
        flags = (*rig.NO_PREWARMING, *(s3.flags if s3 else ()))
        running = stack.enter_context(rig.server(arguments.engine, *flags))
        pair = first_checkpoints(running, arguments.first_rounds)
        unchanged_files(pair, arguments.rounds)
        added_space(pair[1], s3.folder / "bucket" if s3 else None)
