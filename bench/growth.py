#!/usr/bin/env python3
"""Whether time and memory grow faster than the job: each at its usual size, and at ten times that.

sudo python3 bench/growth.py
"""

import json
import os
import statistics
from collections.abc import Callable
from pathlib import Path

import rig

Job = Callable[[rig.Server, str, int], Callable[[], object]]


def output(server: rig.Server, box: str, mib: int) -> Callable[[], object]:
    return lambda: sum(map(len, server.output(box, "head", "-c", f"{mib}M", "/dev/zero")))


def transfer(server: rig.Server, box: str, mib: int) -> Callable[[], object]:
    data, path = os.urandom(mib << 20), f"/sandboxes/{box}/files/content?path=blob"

    def up_and_down() -> None:
        server.connection.request("PUT", f"/v1{path}", data, server.headers())
        server.connection.getresponse().read()
        assert len(server.open("GET", path).read()) == len(data)

    return up_and_down


def listing(server: rig.Server, box: str, count: int) -> Callable[[], object]:
    list(server.output(box, "sh", "-c", f"mkdir many; cd many; seq {count} | xargs touch"))
    return lambda: server.open("POST", f"/sandboxes/{box}/files:list", {"path": "many"}).read()


def policy(server: rig.Server, box: str, count: int) -> Callable[[], object]:
    allow = [{"domain": f"host-{number}.example.com"} for number in range(count)]
    change = {"mode": "set", "policy": {"egress": {"default_action": "deny", "allow": allow}}}
    return lambda: server.open("PATCH", f"/sandboxes/{box}", {"network_policy": change}).read()


def arguments(server: rig.Server, box: str, count: int) -> Callable[[], object]:
    return lambda: list(server.output(box, "true", *["an-argument"] * count))


def unknown_fields(server: rig.Server, box: str, count: int) -> Callable[[], object]:
    body = {"path": "."} | {f"field-{number}": [number] for number in range(count)}
    return lambda: json.load(server.open("POST", f"/sandboxes/{box}/files:stat", body))


JOBS: list[tuple[str, Job, int]] = [
    ("MiB of output", output, 10),
    ("MiB up and down", transfer, 20),
    ("files in a listing", listing, 1000),
    ("entries in a policy", policy, 100),
    ("arguments", arguments, 400),
    ("fields of JSON", unknown_fields, 5000),
]


def cost(job: Job, size: int) -> tuple[float, float]:
    """Runs the job on a new server. Returns the median time in ms and the peak memory in MiB."""
    with rig.server("gvisor", *rig.NO_PREWARMING) as server:
        work = job(server, server.create(), size)
        took = statistics.median(rig.seconds(work) for _ in range(5))
        status = Path(f"/proc/{server.pid}/status").read_text()
        return took * 1000, rig.resident_mib(status.replace("VmHWM", "VmRSS"))


for title, job, size in JOBS:
    (time, memory), (more_time, more_memory) = cost(job, size), cost(job, 10 * size)
    print(
        f"{size:>5} {title:<20} {time:7.1f} ms {memory:5.0f} MiB   ten times: {more_time:7.1f} ms"
        f" {more_memory:5.0f} MiB   ratios {more_time / time:.1f} and {more_memory / memory:.2f}"
    )
