#!/usr/bin/env python3
"""Measures a server with many running sandboxes, and with many stored records. Run as root."""

import argparse
import contextlib
import sqlite3
import statistics
import threading
import time
import uuid
from collections.abc import Iterable
from pathlib import Path

import rig
from bare import bare_gvisor
from snapshots import HOLDER

TRUE = ("sh", "-c", "true")


def read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""


def processes() -> set[Path]:
    """Returns the /proc folders of all processes, except kernel threads."""
    return {path for path in Path("/proc").glob("[0-9]*") if read(path / "smaps_rollup")}


def pss_mib(some: Iterable[Path]) -> float:
    lines = (line for path in some for line in read(path / "smaps_rollup").splitlines())
    return sum(int(line.split()[1]) for line in lines if line.startswith("Pss:")) / 1024


def cores_used(some: set[Path], seconds: int = 10) -> float:
    def nanoseconds() -> int:
        stats = (read(file) for path in some for file in path.glob("task/*/schedstat"))
        return sum(int(stat.split()[0]) for stat in stats if stat)

    start, before = time.perf_counter(), nanoseconds()
    time.sleep(seconds)
    elapsed = time.perf_counter() - start
    return (nanoseconds() - before) / 1e9 / elapsed


def report(title: str, unit: str, ours: float, name: str, other: float) -> None:
    ratio = f"   ratio {ours / other:.2f}" if other else ""
    print(f"{title:<28} {ours:8.2f} {unit:<6} {name:<16} {other:8.2f}{ratio}")


def idle(count: int) -> None:
    def own(some: set[Path]) -> set[Path]:
        """Picks SPACE's own processes: the server, its gateway, and the shims (named "keeper")."""
        names = {path: Path(read(path / "cmdline").split("\0")[0]).name for path in some}
        return {path for path, name in names.items() if name in ("space", "exe", "keeper")}

    def start_sleeper(server: rig.Server) -> None:
        list(server.output(server.create(), "sh", "-c", "sleep 3600 >/dev/null 2>&1 &"))

    others = processes()
    with rig.server("gvisor", *rig.NO_PREWARMING) as server:
        start_sleeper(server)
        first = pss_mib(own(processes() - others))
        for _ in range(count - 1):
            start_sleeper(server)
        time.sleep(5)
        ours = processes() - others
        memory, cores, growth = pss_mib(ours), cores_used(ours), pss_mib(own(ours)) - first
    with bare_gvisor() as bare, contextlib.ExitStack() as running:
        for _ in range(count):
            running.enter_context(bare.idle())
        time.sleep(5)
        theirs = processes() - others
        report(f"{count} idle, PSS", "MiB", memory, "bare runsc", pss_mib(theirs))
        report(f"{count} idle, CPU", "cores", cores, "bare runsc", cores_used(theirs))
    print(f"{'our processes, for each':<28} {growth * 1024 / (count - 1):8.0f} KiB")


def beside_a_suspend(rounds: int) -> None:
    with rig.server("gvisor", *rig.NO_PREWARMING) as server:
        small, large = server.create(), server.create(resources={"memory_mib": 2048})
        other = rig.Server(server.data_dir, server.pid)
        next(other.output(large, "python3", "-c", HOLDER, "1024"))
        other.connection.close()

        def command() -> float:
            time.sleep(0.02)
            return rig.seconds(lambda: list(server.output(small, *TRUE))) * 1000

        quiet: list[float] = []
        busy: list[float] = []
        for _ in range(rounds):
            quiet += [command() for _ in range(60)]
            suspend = threading.Thread(target=other.operate, args=[f"/sandboxes/{large}:suspend"])
            suspend.start()
            while suspend.is_alive():
                busy.append(command())
            other.operate(f"/sandboxes/{large}:wake")
            time.sleep(2)
        slow, usual = (
            statistics.quantiles(times, n=100, method="inclusive")[98] for times in (busy, quiet)
        )
        report("p99 beside a 1 GiB suspend", "ms", slow, "idle", usual)


def store_copies(server: rig.Server, count: int) -> str:
    """Copies the record of one stopped sandbox, and returns the id of a copy from the middle."""
    model = server.operate(f"/sandboxes/{server.create()}:stop")
    ids = [f"sbx_{uuid.uuid4()}" for _ in range(count - 1)]
    with contextlib.closing(sqlite3.connect(server.data_dir / "space.db")) as db, db:
        db.executemany(
            "INSERT INTO sandboxes (id, org_id, spec, state, engine, created_at, updated_at) "
            "SELECT ?, org_id, spec, state, engine, created_at - ?, updated_at "
            "FROM sandboxes WHERE id = ?",
            [(copy, age, model) for age, copy in enumerate(ids, 1)],
        )
    return ids[count // 2]


def stored() -> None:
    with (
        rig.server("gvisor", *rig.NO_PREWARMING) as many,
        rig.server("gvisor", *rig.NO_PREWARMING) as few,
    ):
        middle = {many: store_copies(many, 100_000), few: store_copies(few, 1000)}
        for title, path in [("get", "/sandboxes/{}"), ("list", "/sandboxes?limit=100")]:

            def ask(server: rig.Server, path: str = path) -> float:
                return rig.seconds(lambda: server.open("GET", path.format(middle[server])).read())

            rig.compare(
                f"{title} among 100,000", 300, lambda: ask(many), "among 1,000", lambda: ask(few)
            )


def forks() -> None:
    def memory_of(sandboxes: list[str]) -> float:
        time.sleep(5)
        return pss_mib(
            path for path in processes() if any(each in read(path / "cgroup") for each in sandboxes)
        )

    with rig.server("qemu", *rig.NO_PREWARMING) as server:
        separate = [server.create() for _ in range(10)]
        for sandbox in separate:
            list(server.output(sandbox, *TRUE))
        apart = memory_of(separate)
        for sandbox in separate[1:]:
            server.delete(sandbox)
        server.operate(f"/sandboxes/{separate[0]}:fork", {"count": 10})
        children = [
            path.name for path in rig.stored(server, "sandboxes") if path.name != separate[0]
        ]
        report("10 forks on QEMU, PSS", "MiB", memory_of(children), "10 sandboxes", apart)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["idle", "suspend", "stored", "forks"])
    parser.add_argument("--count", type=int, default=200, help="of idle sandboxes")
    arguments = parser.parse_args()
    jobs = {
        "idle": lambda: idle(arguments.count),
        "suspend": lambda: beside_a_suspend(5),
        "stored": stored,
        "forks": forks,
    }
    jobs[arguments.what]()
