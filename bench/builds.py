#!/usr/bin/env python3
"""Compares a rebuild after a change to a Dockerfile's last step with `podman build`.

Run as root.
"""

import argparse
import functools
import io
import os
import subprocess
import tarfile
import tempfile
import uuid
from pathlib import Path

import rig

DOCKERFILE = """
FROM {base}
WORKDIR /app
RUN echo prepared > prepared
{last}
"""
LAST_STEPS = {"RUN": "RUN echo {change} > changed", "COPY": "COPY changed ."}
FILE_KIB = 64


def quietly(*argv: str | Path) -> None:
    subprocess.run(argv, check=True, capture_output=True)


def write_base(layer: Path, size_mib: int) -> None:
    """Writes a root file system of busybox and many files of random bytes."""
    with tarfile.open(layer, "w") as archive:
        archive.add("/bin/busybox", "bin/busybox")
        archive.add("/bin/busybox", "bin/sh")
        for index in range(size_mib * 1024 // FILE_KIB):
            info = tarfile.TarInfo(f"data/{index // 128}/{index}")
            info.size = FILE_KIB * 1024
            archive.addfile(info, io.BytesIO(os.urandom(info.size)))


def measure(home: Path, engine: str, size_mib: int, rounds: int) -> None:
    podman: list[str | Path] = ["podman", "--runtime", "runc", "--storage-driver", "overlay"]
    podman += ["--root", home / "podman", "--runroot", home / "run", "--events-backend", "none"]
    write_base(home / "layer.tar", size_mib)
    quietly(*podman, "import", home / "layer.tar", "localhost/base")
    (home / "layer.tar").unlink()
    quietly(*podman, "save", "--output", home / "base.tar", "localhost/base")
    context = home / "context"
    context.mkdir()

    def rebuild(last: str, base: str, *command: str | Path) -> float:
        change = str(uuid.uuid4())
        (context / "changed").write_text(change)
        text = DOCKERFILE.format(base=base, last=last.format(change=change))
        (context / "Dockerfile").write_text(text)
        os.sync()
        return rig.seconds(lambda: quietly(*command, context))

    with rig.server(engine, *rig.NO_PREWARMING) as server:
        data_dir = ("--data-dir", server.data_dir)
        quietly(
            rig.SPACE, "template", "import", *data_dir, "big", f"docker-archive:{home}/base.tar"
        )
        (home / "base.tar").unlink()
        ours = (rig.SPACE, "template", "build", *data_dir, "--offline", "built")
        theirs = (*podman, "build", "--layers", "--network", "none", "--tag", "built")
        for name, last in LAST_STEPS.items():
            rig.compare(
                f"rebuild of a last {name}",
                rounds,
                functools.partial(rebuild, last, "template://big", *ours),
                "podman build",
                functools.partial(rebuild, last, "localhost/base", *theirs),
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", default="gvisor")
    parser.add_argument("--base-mib", type=int, default=1024)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="space-bench.", dir="/var/tmp") as folder:
        measure(Path(folder), arguments.engine, arguments.base_mib, arguments.rounds)
