#!/usr/bin/env python3
"""Measures the time and disk space of imports, and compares a cached rebuild with the first build.

Run as root, with podman, skopeo and umoci installed.
"""

import argparse
import contextlib
import io
import json
import os
import shutil
import statistics
import subprocess
import tarfile
import tempfile
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

import rig
from bare import bare_gvisor

VARIANTS = 20
DOCKERFILE = """
FROM {image}
WORKDIR /app
COPY . .
RUN python3 -m compileall -q -f /usr/lib/python3*/json /usr/lib/python3*/email
RUN git init -q . && git add .
"""


def quietly(*argv: str | Path) -> None:
    subprocess.run(argv, check=True, capture_output=True)


def push_seed(home: Path, image: str) -> None:
    with bare_gvisor() as bare:
        quietly("tar", "-cf", home / "layer.tar", "-C", bare.home / "root", ".")
    quietly("umoci", "init", "--layout", home / "seed")
    quietly("umoci", "new", "--image", f"{home}/seed:1")
    quietly("umoci", "raw", "add-layer", "--image", f"{home}/seed:1", home / "layer.tar")
    quietly("skopeo", "copy", "--dest-tls-verify=false", f"oci:{home}/seed:1", f"docker://{image}")


def push_variants(home: Path, image: str) -> tuple[list[str], int]:
    """Pushes images that each add about 1 MiB to the seed.

    Returns their names, and the size of their distinct layers as uncompressed archives.
    """
    names, size = [], (home / "layer.tar").stat().st_size
    for number in range(VARIANTS):
        with tarfile.open(home / "own.tar", "w") as layer:
            for index in range(100):
                member = tarfile.TarInfo(f"usr/local/lib/app/{index}")
                member.size = 200 * index
                layer.addfile(member, io.BytesIO(os.urandom(member.size)))
        size += (home / "own.tar").stat().st_size
        tag = f"variant{number}"
        quietly(
            "umoci", "raw", "add-layer", "--image", f"{home}/seed:1", "--tag", tag, home / "own.tar"
        )
        names.append(f"{image}:{tag}")
        source = f"oci:{home}/seed:{tag}"
        quietly("skopeo", "copy", "--dest-tls-verify=false", source, f"docker://{names[-1]}")
    return names, size


def podman_pull(home: Path, image: str) -> float:
    podman = ["podman", "--runtime=runc", f"--root={home}/podman", f"--runroot={home}/run"]
    quietly(*podman, "images")  # Creating the store is not part of a pull.
    os.sync()
    elapsed = rig.seconds(lambda: quietly(*podman, "pull", "--tls-verify=false", image))
    quietly(*podman, "rmi", "--all")
    return elapsed


def template(server: rig.Server, *arguments: str | Path) -> float:
    os.sync()
    return rig.seconds(
        lambda: quietly(rig.SPACE, "template", *arguments, "--data-dir", server.data_dir)
    )


def used_bytes(server: rig.Server) -> int:
    """Measures the node's own file system from outside, or else the whole of the host's."""
    os.sync()
    own = server.data_dir / "cow.xfs"
    return own.stat().st_blocks * 512 if own.exists() else shutil.disk_usage(server.data_dir).used


def measure_imports(home: Path, image: str, rounds: int) -> None:
    variants, layer_bytes = push_variants(home, image)

    def first_import() -> float:
        with rig.server("gvisor", *rig.NO_PREWARMING) as server:
            return template(server, "import", "first", variants[0])

    rig.compare(
        "first import", rounds, first_import, "podman pull", lambda: podman_pull(home, variants[0])
    )
    with rig.server("gvisor", *rig.NO_PREWARMING) as server:
        before = used_bytes(server)
        first, *later = (
            template(server, "import", f"image{number}", variant)
            for number, variant in enumerate(variants)
        )
        disk = used_bytes(server) - before
    rig.report("later import", statistics.median(later) * 1000, "first import", first * 1000, "ms")
    rig.report(
        f"disk for {VARIANTS} images", disk / 2**20, "their layers", layer_bytes / 2**20, "MiB"
    )


def measure(home: Path, image: str, rounds: int) -> None:
    push_seed(home, image)
    measure_imports(home, image, rounds)
    context = home / "context"
    shutil.copytree(Path(__file__).resolve().parents[1] / "src", context)
    (context / "Dockerfile").write_text(DOCKERFILE.format(image=image))
    with rig.server("gvisor") as server:

        def build() -> float:
            return template(server, "build", "built", context, "--offline")

        def first_build() -> float:
            (context / "new").write_text(str(uuid.uuid4()))
            return build()

        rig.compare("unchanged rebuild", rounds, build, "first build", first_build)


@contextlib.contextmanager
def own_registry(port: int) -> Iterator[tuple[Path, str]]:
    """Runs a registry on loopback. Yields a scratch folder, and a name for an image there."""
    with tempfile.TemporaryDirectory(prefix="space-bench.", dir="/var/tmp") as folder:
        host = f"127.0.0.1:{port}"
        config, log = Path(folder, "registry.yml"), Path(folder, "log")
        storage = {"filesystem": {"rootdirectory": f"{folder}/store"}}
        config.write_text(
            json.dumps({"version": "0.1", "storage": storage, "http": {"addr": host}})
        )
        with (
            log.open("w") as sink,
            subprocess.Popen(
                ["docker-registry", "serve", config], stdout=sink, stderr=sink
            ) as registry,
        ):
            try:
                while registry.poll() is None and "listening on" not in log.read_text():
                    time.sleep(0.05)
                yield Path(folder), f"{host}/seed"
            finally:
                registry.kill()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--registry-port", type=int, default=5055)
    arguments = parser.parse_args()
    with own_registry(arguments.registry_port) as (home, image):
        measure(home, image, arguments.rounds)
