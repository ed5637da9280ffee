"""What the host's kernel says about a sandbox. Nothing here asks the server."""

import contextlib
import hashlib
import itertools
import os
from pathlib import Path

from harness import until


def read(path):
    """Returns a file's text, or "" if the file has disappeared."""
    try:
        return Path(path).read_text(errors="replace")
    except OSError:
        return ""


def links(pattern):
    """Yields the targets of the links matching `pattern` in other processes' /proc folders."""
    for process in set(Path("/proc").glob("[0-9]*")) - {Path(f"/proc/{os.getpid()}")}:
        with contextlib.suppress(OSError):
            for link in process.glob(pattern):
                with contextlib.suppress(OSError):
                    yield os.readlink(link)


def processes(sandbox_id):
    found = Path("/proc").glob("[0-9]*")
    return sorted(int(path.name) for path in found if sandbox_id in read(path / "cgroup"))


def status(pid):
    return dict(
        line.split(":\t", 1) for line in read(f"/proc/{pid}/status").splitlines() if "\t" in line
    )


def resident_mib(pid):
    return int(status(pid)["VmRSS"].split()[0]) // 1024


def engine_pid(sandbox_id):
    """Returns the engine's main process: the session leader whose parent is outside the sandbox."""
    pids = processes(sandbox_id)
    return next(
        pid for pid in pids if int(status(pid)["PPid"]) not in pids and os.getsid(pid) == pid
    )


def server_cgroup_name(data_dir):
    """Returns the name of the cgroup that holds the sandboxes of the server in `data_dir`."""
    return "space-" + hashlib.sha256(bytes(data_dir)).hexdigest()[:12]


def cgroups(name):
    walk = os.walk("/sys/fs/cgroup")
    return sorted({Path(folder) for folder, _, _ in walk if os.path.basename(folder) == name})


def cgroup_file(sandbox_id, *names):
    """Reads the first of `names` that the sandbox's cgroups have, as v1 and v2 names differ."""
    files = (folder / name for folder in cgroups(sandbox_id) for name in names)
    return next(file for file in files if file.exists()).read_text()


def is_frozen(sandbox_id):
    return cgroup_file(sandbox_id, "freezer.state", "cgroup.freeze").strip() in ("FROZEN", "1")


def namespaces(pids):
    ours = {os.readlink(link) for link in Path("/proc/self/ns").iterdir()}
    theirs = set()
    for pid in pids:
        with contextlib.suppress(OSError):
            theirs |= {os.readlink(link) for link in Path(f"/proc/{pid}/ns").iterdir()}
    return theirs - ours


class Footprint:
    """Records a running sandbox's host resources, to check later that all have been released."""

    def __init__(self, sandbox):
        self.id, self.data_dirs = sandbox.id, sandbox.server.data_dirs
        self.pids = processes(self.id)
        self.namespaces = namespaces(self.pids)
        # Keep the namespaces open, so that their inode numbers cannot be reused by a spare
        # namespace that the server creates.
        self.pins = []
        for pid, kind in itertools.product(self.pids, ("net", "user")):
            with contextlib.suppress(OSError):
                self.pins.append(os.open(f"/proc/{pid}/ns/{kind}", os.O_RDONLY))

    def __del__(self):
        for pin in self.pins:
            os.close(pin)

    def on_host(self):
        loops = Path("/sys/block").glob("loop*/loop/backing_file")
        # Ignore other sandboxes' namespaces, which may have reused the inode number of a deleted
        # one.
        held = {*links("ns/*"), *links("fd/*")}
        others = namespaces(set(processes("/sbx_")) - set(self.pids))
        found = {
            "processes": [pid for pid in self.pids if status(pid)] + processes(self.id),
            "cgroups": cgroups(self.id),
            "namespaces": self.namespaces & held - others,
            "open files": [path for path in held if self.id in path],
            "mounts": [
                line
                for line in read("/proc/mounts").splitlines()
                if any(str(home) in line and f" {home}/cow " not in line for home in self.data_dirs)
            ],
            "loop devices": [loop for loop in loops if self.id in read(loop)],
        }
        return {kind: things for kind, things in found.items() if things}

    def assert_stopped(self):
        # Wait, because the kernel releases loop devices, and init reaps orphans, asynchronously.
        with contextlib.suppress(AssertionError):
            until(lambda: not self.on_host(), "the host to be clean")
        assert self.on_host() == {}

    def assert_gone(self):
        places = [place for home in self.data_dirs for place in (home, home / "cow")]
        files = [path for place in places for path in place.glob(f"*/*{self.id}*")]
        # The egress log and the DNS answers belong to the sandbox, which may only be asleep.
        assert not [path for path in files if path.parent.name != "egress"]
        assert not cgroups(self.id)
        self.assert_stopped()
