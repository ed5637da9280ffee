#!/usr/bin/env python3
"""containers.py [ENGINE]: times a create up to its first container's exit. Run as root.

The baseline is the same template on a server without base snapshots, where dockerd starts cold.
"""

import functools
import io
import sys
import tarfile
import time

import rig

ENGINE = sys.argv[1] if len(sys.argv) > 1 else "gvisor"
FIRST_CONTAINER = "docker import /tmp/root.tar first && docker run --rm first /busybox true"


def busybox_root() -> bytes:
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w") as archive:
        archive.add("/bin/busybox", "busybox")
    return data.getvalue()


def first_container(server: rig.Server, root: bytes) -> float:
    start = time.perf_counter()
    sandbox = server.create(template="docker")
    server.upload(sandbox, "/tmp/root.tar", root)
    server.run(sandbox, "sh", "-c", FIRST_CONTAINER)
    elapsed = time.perf_counter() - start
    server.delete(sandbox)
    time.sleep(1)  # Let the server finish its background work, which would slow the other side.
    return elapsed


if __name__ == "__main__":
    with (
        rig.server(ENGINE) as usual,
        rig.server(ENGINE, "--base-snapshots=false", *rig.NO_PREWARMING) as cold,
    ):
        ours, theirs = (
            functools.partial(first_container, s, busybox_root()) for s in (usual, cold)
        )
        rig.compare("first container", 9, ours, "cold dockerd", theirs)
