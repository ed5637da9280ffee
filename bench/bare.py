"""Runs gVisor's runsc directly, without SPACE, as a baseline for the benchmarks."""

import contextlib
import json
import os
import subprocess
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path

import rig

GVISOR = Path(os.environ.get("SPACE_RUNSC", rig.SYSTEM_DIR / "bin"))
RUNSC = str(GVISOR / "runsc" if GVISOR.is_dir() else GVISOR)


def seed_image() -> Path:
    digest = json.loads((rig.SYSTEM_DIR / "images/seed.json").read_text())["digest"]
    return rig.SYSTEM_DIR / f"images/{digest.removeprefix('sha256:')}.erofs"


class BareGvisor:
    """runsc in its fastest setup: the image is already mounted, with no disk, network or cgroup."""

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

    @contextlib.contextmanager
    def idle(self) -> Iterator[list[str]]:
        """Starts an idle sandbox, and yields the command prefix that executes a program in it."""
        name = uuid.uuid4().hex
        subprocess.run(
            self.run(name, ["sleep", "3600"], "--detach"),
            check=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        try:
            yield [*self.runsc, "exec", name]
        finally:
            subprocess.run([*self.runsc, "delete", "--force", name], check=True)


@contextlib.contextmanager
def bare_gvisor() -> Iterator[BareGvisor]:
    with tempfile.TemporaryDirectory(prefix="space-bench.", dir="/var/tmp") as home:
        root = Path(home, "root")
        root.mkdir()
        subprocess.run(["mount", "-t", "erofs", "-o", "ro,loop", seed_image(), root], check=True)
        try:
            yield BareGvisor(Path(home))
        finally:
            # runsc leaves a network namespace, shared by all its sandboxes, mounted at null-netns.
            mounts = filter(Path.exists, [root, Path(home, "state/null-netns")])
            subprocess.run(["umount", "--lazy", *mounts], check=True)
