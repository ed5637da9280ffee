#!/usr/bin/env python3
"""Compares `space sync` with `space cp`, on each of the given folders. Run as root."""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

import rig


def measure(server: rig.Server, folder: Path, scratch: Path) -> None:
    settings = os.environ | server.variables | {"XDG_STATE_HOME": str(scratch)}

    def timed(*arguments: str | Path) -> float:
        command = [rig.SPACE, *arguments]
        return 1000 * rig.seconds(lambda: subprocess.check_output(command, env=settings))

    box = server.create()
    print(f"{folder}: {sum(path.is_file() for path in folder.rglob('*'))} files")
    copy_in = timed("cp", folder, f"{box}:copy")
    for title, target in [("First in", "new"), ("Again in", "new"), ("In, onto a copy", "copy")]:
        rig.report(title, timed("sync", folder, f"{box}:{target}"), "cp", copy_in, "ms")
    copy_out = timed("cp", f"{box}:copy", scratch / "copy")
    for title in ("First out", "Again out"):
        rig.report(title, timed("sync", f"{box}:new", scratch / "new"), "cp", copy_out, "ms")
    server.delete(box)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    folders = parser.parse_args().folders
    with rig.server("gvisor") as running:
        for each in folders:
            with tempfile.TemporaryDirectory(dir="/var/tmp") as temporary:
                measure(running, each, Path(temporary))
