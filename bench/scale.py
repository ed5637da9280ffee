#!/usr/bin/env python3
"""Measures a server with many running sandboxes, and with many stored records. Run as root."""

import argparse
import contextlib
import hashlib
import json
import sqlite3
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
            return rig.seconds(lambda: server.run(small, *TRUE)) * 1000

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
        report("p99 beside a 1 GiB suspend", "ms", rig.p99(busy), "idle", rig.p99(quiet))


def store_copies(server: rig.Server, count: int) -> str:
    """Copies the record of one stopped sandbox, and returns the id of a copy from the middle.

    The copies share the metadata team=all, and ten of the oldest also have batch=old.
    """
    model = server.operate(f"/sandboxes/{server.create(metadata={'team': 'all'})}:stop")
    ids = [f"sbx_{uuid.uuid4()}" for _ in range(count - 1)]
    with contextlib.closing(sqlite3.connect(server.data_dir / "space.db")) as db, db:
        org, spec, created_at = db.execute(
            "SELECT org_id, spec, created_at FROM sandboxes WHERE id = ?", [model]
        ).fetchone()
        terms = [row[0] for row in db.execute("SELECT term FROM sandbox_terms")]
        old_term = hashlib.sha256(f"{org} metadata 5 batchold".encode()).hexdigest()[:32]
        old_spec = spec.replace('"team"', '"batch":"old","team"')
        for age, copy in enumerate(ids, 1):
            is_old = age >= count - 10
            db.execute(
                "INSERT INTO sandboxes (id, org_id, spec, state, engine, created_at, updated_at) "
                "VALUES (?, ?, ?, 'stopped', 'gvisor', ?, ?)",
                [copy, org, old_spec if is_old else spec, created_at - age, created_at],
            )
            db.executemany(
                "INSERT INTO sandbox_terms VALUES (?, ?, ?)",
                [(term, created_at - age, copy) for term in terms + [old_term] * is_old],
            )
    return ids[count // 2]


def p99_beside(server: rig.Server, sandbox: str, method: str, path: str) -> None:
    """Times a get, by itself and while another client repeats a request 50 times a second."""
    other = rig.Server(server.data_dir, server.pid)
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(rig.GAP):
            other.open(method, path).read()

    get = rig.timed(lambda: server.open("GET", f"/sandboxes/{sandbox}").read())
    usual: list[float] = []
    beside: list[float] = []
    for _ in range(5):
        usual += get(300, 0.001)
        done.clear()
        thread = threading.Thread(target=repeat)
        thread.start()
        beside += get(300, 0.001)
        done.set()
        thread.join()
    title = f"p99 beside a filtered {method}"
    rig.report(title, rig.p99(beside) * 1000, "usual", rig.p99(usual) * 1000, "ms")


def stored() -> None:
    with (
        rig.server("gvisor", *rig.NO_PREWARMING) as many,
        rig.server("gvisor", *rig.NO_PREWARMING) as few,
    ):
        middle = {many: store_copies(many, 100_000), few: store_copies(few, 1000)}
        rare = "/sandboxes?metadata.team=all&metadata.batch=old"
        if len(json.load(many.open("GET", rare))["data"]) != 10:
            raise RuntimeError("the copies are not indexed as the server would index them")
        for title, path in [
            ("get", "/sandboxes/{}"),
            ("list", "/sandboxes?limit=100"),
            ("by metadata", rare),
            ("by state", "/sandboxes?state=running"),
        ]:

            def ask(server: rig.Server, path: str = path) -> float:
                return rig.seconds(lambda: server.open("GET", path.format(middle[server])).read())

            rig.compare(
                f"{title} among 100,000", 300, lambda: ask(many), "among 1,000", lambda: ask(few)
            )
        p99_beside(many, middle[many], "GET", rare)
        p99_beside(many, middle[many], "DELETE", "/sandboxes?metadata.team=all&metadata.batch=new")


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
