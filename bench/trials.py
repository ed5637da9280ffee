#!/usr/bin/env python3
"""Times an evaluation's trials on the code that the Harbor and Inspect providers share.

A trial starts, uploads a folder, runs 20 commands, downloads a folder and is deleted. The baseline
does the same with Podman's command line, as the frameworks do with Docker's. Run as root, with the
SDK's extra `inspect`, podman, runc, skopeo, umoci and docker-registry installed.
"""

import argparse
import asyncio
import os
import shlex
import subprocess
import time
import uuid
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

import images
import rig
from space._trials.images import Image, release_of
from space._trials.machine import Command, Machine
from space._trials.trial import Size, Trial, policy_for

COMMANDS = [["bash", "-c", f"ls /task > /task/log{number}"] for number in range(20)]
AT_ONCE = 4  # Harbor's default.

Runner = Callable[[Path, str], Awaitable[None]]


async def on_space(home: Path, image: str) -> None:
    release = await release_of(Image.named(image).as_sandbox())
    trial = await Trial.begin(release.reference, Size(), policy_for([]), {})
    machine = Machine(trial.sandbox)
    await machine.upload(home / "task", "/task")
    for argv in COMMANDS:
        if not (result := await machine.run(Command(argv))).ok:
            raise RuntimeError(result.stderr)
    await machine.download_folder("/task", home / f"out/{uuid.uuid4()}")
    await trial.end()


async def commands_alone(image: str) -> float:
    """Returns how long a shell inside the sandbox takes to run the commands by itself."""
    release = await release_of(Image.named(image).as_sandbox())
    trial = await Trial.begin(release.reference, Size(), policy_for([]), {})
    await trial.sandbox.files.as_user("root").mkdir("/task")
    script = "; ".join(map(shlex.join, COMMANDS))
    timed = await trial.sandbox.run(f"TIMEFORMAT=%R; time {{ {script}; }}", check=True)
    await trial.end()
    return float(timed.stderr)


async def podman(home: Path, *arguments: str | Path) -> None:
    store = [f"--root={home}/podman", f"--runroot={home}/run", "--events-backend=none"]
    await asyncio.to_thread(images.quietly, "podman", "--runtime=runc", *store, *arguments)


async def on_podman(home: Path, image: str) -> None:
    name = str(uuid.uuid4())
    flags = ["--network=none", "--ulimit=nofile=1024", "--ulimit=nproc=1024", "--tls-verify=false"]
    await podman(home, "run", "-d", f"--name={name}", *flags, image, "tail", "-f", "/dev/null")
    await podman(home, "cp", home / "task", f"{name}:/task")
    for argv in COMMANDS:
        await podman(home, "exec", name, *argv)
    await podman(home, "cp", f"{name}:/task", home / f"out/{name}")
    await podman(home, "rm", "--force", "--time=0", name)


async def seconds(runner: Runner, home: Path, wanted: Sequence[str]) -> float:
    turns = asyncio.Semaphore(AT_ONCE)

    async def one(image: str) -> None:
        async with turns:
            await runner(home, image)

    start = time.perf_counter()
    await asyncio.gather(*map(one, wanted))
    return time.perf_counter() - start


def measure(home: Path, image: str, trials: int, rounds: int) -> None:
    images.push_seed(home, image)
    variants, _ = images.push_variants(home, image)
    for name in ("task", "out"):
        (home / name).mkdir()
    for number in range(20):
        (home / f"task/{number}").write_bytes(os.urandom(5000))
    with rig.server("gvisor") as server, asyncio.Runner() as loop:
        os.environ.update(server.variables)

        def timed(runner: Runner, wanted: Sequence[str]) -> Callable[[], float]:
            return lambda: loop.run(seconds(runner, home, wanted))

        try:
            # Both sides start with no image, so this includes fetching all of them.
            many = [variants[number % len(variants)] for number in range(trials)]
            ours, theirs = timed(on_space, many)(), timed(on_podman, many)()
            rig.report(f"{trials} trials", ours, "podman", theirs, "s")
            one = variants[:1]
            rig.compare("one trial", rounds, timed(on_space, one), "podman", timed(on_podman, one))
            rig.compare(
                "one trial",
                rounds,
                timed(on_space, one),
                "its commands",
                lambda: loop.run(commands_alone(one[0])),
            )
        finally:
            loop.run(podman(home, "rmi", "--all", "--force"))
            subprocess.run(["umount", "--quiet", home / "podman/overlay"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--registry-port", type=int, default=5055)
    arguments = parser.parse_args()
    with images.own_registry(arguments.registry_port) as (folder, name):
        measure(folder, name, arguments.trials, arguments.rounds)
