"""Finds which workers have a machine for a sandbox, and its state, by asking only the kernel."""

import collections
import signal
import threading
from pathlib import Path

from harness import host

FREEZER = Path("/sys/fs/cgroup/freezer")


def is_dying(pid):
    status = host.status(pid)
    return "ShdPnd" not in status or int(status["ShdPnd"], 16) >> (signal.SIGKILL - 1) & 1


def state(group):
    """Returns the state of the machine in a cgroup, or None if the cgroup has no process."""
    freezer = host.read(group / "freezer.state") + host.read(group / "cgroup.events")
    pids = host.read(group / "cgroup.procs").split()
    if not freezer or not pids:
        return None
    if "FROZEN" in freezer or "frozen 1" in freezer:
        return "frozen"
    # cgroup v1 must thaw killed processes so that they can exit. They run no more of their own
    # code.
    return "dying" if all(map(is_dying, pids)) else "running"


class Machines:
    """Tracks the workers' machines. A thread watches for a sandbox that runs on two at once."""

    def __init__(self):
        self.roots, self.duplicates, self.closing = {}, set(), threading.Event()
        self.watcher = threading.Thread(target=self.watch, daemon=True)
        self.watcher.start()

    def follow(self, worker):
        """Starts tracking a worker's machines. The worker must have started."""
        groups = host.cgroups(worker.cgroup)
        (root,) = (each for each in groups if each.is_relative_to(FREEZER) or not FREEZER.exists())
        self.roots = self.roots | {worker: root}

    def of(self, sandbox):
        states = {worker: state(root / sandbox.id) for worker, root in self.roots.items()}
        return {worker: found for worker, found in states.items() if found}

    def on(self, worker):
        return {group.name for group in self.groups(self.roots[worker]) if state(group)}

    @staticmethod
    def groups(root):
        try:
            return list(root.glob("sbx_*"))
        except FileNotFoundError:
            return []

    def watch(self):
        while not self.closing.wait(0.02):
            by_sandbox = collections.defaultdict(list)
            for root in self.roots.values():
                for group in self.groups(root):
                    by_sandbox[group.name].append(group)
            for name, groups in by_sandbox.items():
                if len(groups) < 2:
                    continue
                running = [group for group in groups if state(group) == "running"]
                # Read the first machine's state again, in case it stopped just before the second
                # started.
                if len(running) > 1 and state(running[0]) == "running":
                    self.duplicates.add(name)

    def assert_none_ran_twice(self):
        duplicates, self.duplicates = self.duplicates, set()
        assert self.watcher.is_alive()
        assert not duplicates, f"these ran on two workers at once: {duplicates}"

    def close(self):
        self.closing.set()
        self.watcher.join()
