#!/usr/bin/env python3
"""Compares an image import with skopeo and umoci, and a cached rebuild with the first build.

Run as root.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import rig
from bare import bare_gvisor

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


def tools_alone(home: Path, image: str, *unpack: str) -> float:
    os.sync()
    start = time.perf_counter()
    quietly("skopeo", "copy", "--src-tls-verify=false", f"docker://{image}", f"oci:{home}/bare:1")
    quietly("umoci", *unpack, "--image", f"{home}/bare:1", home / "bare/root")
    elapsed = time.perf_counter() - start
    shutil.rmtree(home / "bare")
    return elapsed


def template(server: rig.Server, *arguments: str | Path) -> float:
    os.sync()
    elapsed = rig.seconds(
        lambda: quietly(rig.SPACE, "template", *arguments, "--data-dir", server.data_dir)
    )
    while any((server.data_dir / "builds").iterdir()):
        time.sleep(0.05)
    return elapsed


def first_import(server: rig.Server, image: str) -> float:
    elapsed = template(server, "import", "imported", image)
    template(server, "delete", "imported")
    while any((server.data_dir / "images").iterdir()):
        time.sleep(0.05)
    return elapsed


def measure(home: Path, image: str, rounds: int) -> None:
    push_seed(home, image)
    context = home / "context"
    shutil.copytree(Path(__file__).resolve().parents[1] / "src", context)
    (context / "Dockerfile").write_text(DOCKERFILE.format(image=image))
    with rig.server("gvisor") as server:
        rig.compare(
            "import",
            rounds,
            lambda: first_import(server, image),
            "umoci unpack",
            lambda: tools_alone(home, image, "unpack"),
        )
        rig.compare(
            "import",
            rounds,
            lambda: first_import(server, image),
            "raw unpack",
            lambda: tools_alone(home, image, "raw", "unpack"),
        )

        def build() -> float:
            return template(server, "build", "built", context, "--offline")

        def first_build() -> float:
            (context / "new").write_text(str(uuid.uuid4()))
            return build()

        rig.compare("unchanged rebuild", rounds, build, "first build", first_build)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--registry-port", type=int, default=5055)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="space-bench.", dir="/var/tmp") as folder:
        host = f"127.0.0.1:{arguments.registry_port}"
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
                measure(Path(folder), f"{host}/seed", arguments.rounds)
            finally:
                registry.kill()
