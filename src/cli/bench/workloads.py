"""The work that `space bench` times inside a sandbox, and on the host in the same image.

Each line of output has the microseconds that one run took.
"""

import io
import os
import random
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable

REAL_WORK = """
mkdir tree && cd tree && tar xf ../tree.tar
git init -q && git add .
grep -r needle . >/dev/null
python3 -m compileall -q package_0
for i in $(seq "$0"); do /bin/true; done
cd .. && rm -rf tree
"""


def report(start: float) -> None:
    print(round((time.perf_counter() - start) * 1e6))


def spawn(rounds: int, gap_ms: int = 20) -> None:
    for _ in range(rounds):
        time.sleep(gap_ms / 1000)
        start = time.perf_counter()
        os.waitpid(os.posix_spawn("/bin/sh", ["sh", "-c", "true"], {}), 0)
        report(start)


def write_archive(path: str, files: int) -> None:
    """Writes a source tree whose files are mostly small, as in a real project."""
    sizes = random.Random(1)
    with tarfile.open(path, "w") as archive:
        for index in range(files):
            count = int(sizes.lognormvariate(3, 1)) + 1
            lines = (f"def needle_{index}_{n}(x):\n    return x * {n} + 1\n" for n in range(count))
            text = "".join(lines).encode()
            member = tarfile.TarInfo(f"package_{index % 7}/part_{index // 140}/file_{index}.py")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text))


def real_work(files: int) -> None:
    """Compiles a seventh of the files, and starts 300 processes for 7,000 of them."""
    with tempfile.TemporaryDirectory() as folder:
        write_archive(f"{folder}/tree.tar", files)
        start = time.perf_counter()
        subprocess.run(["sh", "-ec", REAL_WORK, str(files * 3 // 70)], cwd=folder, check=True)
        report(start)


if __name__ == "__main__":
    workloads: dict[str, Callable[..., None]] = {"spawn": spawn, "real_work": real_work}
    workloads[sys.argv[1]](*map(int, sys.argv[2:]))
