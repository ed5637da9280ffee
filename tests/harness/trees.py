"""Makes and compares folders on the host."""

import os
import subprocess

from harness import TIMEOUT


def shell(folder, script):
    folder.mkdir(exist_ok=True)
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True, timeout=TIMEOUT)


def git(folder, *arguments, **options):
    settings = {"PATH": os.environ["PATH"], "GIT_CEILING_DIRECTORIES": str(folder.parent)}
    command = ["git", *arguments]
    return subprocess.check_output(command, cwd=folder, env=settings, timeout=TIMEOUT, **options)


def contents(folder):
    """Returns each link's target, and each file's bytes and whether it is executable, by path."""
    found = {}
    for path in folder.rglob("*"):
        name = str(path.relative_to(folder))
        if path.is_symlink():
            found[name] = path.readlink()
        elif path.is_file():
            found[name] = (path.read_bytes(), bool(path.stat().st_mode & 0o100))
    return found
