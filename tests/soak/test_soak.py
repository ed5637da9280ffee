"""Runs twenty clients with a mixed workload for SPACE_SOAK_MINUTES.

For the first two thirds the server is killed at random. One server process runs the last third, so
that a leak has time to show. In a second test, fewer clients do the same work while others keep
filling the disk and the memory.
"""

import contextlib
import http.client
import os
import random
import socket
import subprocess
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import disks, host, until
from harness.client import Client, Events
from harness.egress import policy
from harness.server import Server

SECONDS = 60 * float(os.environ.get("SPACE_SOAK_MINUTES", "30"))
CLIENTS = 20
BROKEN = (OSError, http.client.HTTPException)


class Worker:
    """A client that records what the server has acknowledged, and checks that none is lost."""

    def __init__(self, server, seed):
        self.api, self.data_plane = server.api, server.data_plane_url
        self.dice, self.done = random.Random(seed), Counter()

    def call(self, method, path, body=None):
        """Retries a request with the same idempotency key until the server responds."""
        key = str(uuid.uuid4())

        def answer():
            with contextlib.suppress(*BROKEN):
                reply = self.api.request(method, path, body, key=key, headers={"Prefer": "wait=30"})
                return reply.status != 503 and reply

        reply = until(answer, f"an answer to {method} {path}")
        assert reply.status < 300, (method, path, reply.body)
        return reply

    def operate(self, method, path, body=None):
        operation = self.attempt(method, path, body)
        assert operation["state"] == "succeeded", operation
        return operation

    def attempt(self, method, path, body=None):
        accepted = self.call(method, path, body).json

        def ended():
            operation = self.call("GET", f"/v1/operations/{accepted['operation_id']}").json
            return operation["completed_at"] and operation

        return until(ended, f"the end of {method} {path}")

    def run(self, script):
        attach = self.call("POST", f"{self.path}/commands", {"command": ["sh", "-c", script]}).json[
            "attach"
        ]
        client = Client(self.data_plane, attach["token"])

        def whole():
            with contextlib.suppress(*BROKEN):
                connection, response = client.open("GET", attach["events_url"])
                with contextlib.closing(connection):
                    if response.status == 503:
                        return None
                    events = Events(connection, response).finish()
                    return events.of_type("process_exited") and events

        events = until(whole, f"the end of {script}")
        assert events.exit["exit_code"] == 0, events.seen
        return events.stdout.decode()

    def create(self):
        body = {"template": "seed", "network_policy": self.dice.choice([None, policy("a.test")])}
        self.path = f"/v1/sandboxes/{self.operate('POST', '/v1/sandboxes', body)['target_id']}"
        self.lines, self.saved = 0, None
        self.run("touch log /dev/shm/log")

    def delete(self):
        self.operate("DELETE", self.path)

    def act(self, action, **body):
        return self.operate("POST", f"{self.path}:{action}", body)["result"]

    def check(self):
        """Checks the logs on disk and in memory. A command that ran twice would show in both."""
        expected = "".join(f"{number}\n" for number in range(self.lines))
        assert self.run("cat log /dev/shm/log") == expected * 2

    def append(self):
        self.run(f"echo {self.lines} | tee -a log >> /dev/shm/log")
        self.lines += 1

    def transfer(self):
        data = self.dice.randbytes(self.dice.randrange(1 << 20))
        self.call("PUT", f"{self.path}/files/content?path=blob", data)
        assert self.call("GET", f"{self.path}/files/content?path=blob").body == data

    def sleep(self):
        self.act(self.dice.choice(["pause", "suspend"]))
        self.act("wake")

    def checkpoint_or_roll_back(self):
        if self.saved is None:
            self.act("checkpoint", name="saved")
            self.saved = self.lines
        else:
            self.act("rollback", snapshot_name="saved", auto_restart=True)
            self.lines = self.saved

    def move_to_a_fork(self):
        (child,) = self.act("fork", count=1)["results"]
        assert child["state"] == "running", child
        self.delete()
        self.path, self.saved = f"/v1/sandboxes/{child['sandbox_id']}", None

    def start_over(self):
        self.delete()
        self.create()

    def work(self, stop):
        steps = [self.append] * 6 + [self.transfer, self.sleep] * 2
        steps += [self.checkpoint_or_roll_back, self.move_to_a_fork, self.start_over]
        try:
            self.create()
            while not stop.is_set():
                step = self.dice.choice(steps)
                step()
                self.check()
                self.done[step.__name__] += 1
            self.delete()
        finally:
            stop.set()
        return self.done


class PatientWorker(Worker):
    """A client that retries whatever the node refuses for lack of disk space or memory."""

    def operate(self, method, path, body=None):
        def succeeded():
            operation = self.attempt(method, path, body)
            children = (operation["result"] or {}).get("results", [])
            failed = [child for child in children if child["state"] == "failed"]
            if operation["state"] == "succeeded" and not failed:
                return operation
            assert failed or operation["terminal_error_code"] == "capacity_unavailable", operation
            self.done["refused"] += 1
            if path == "/v1/sandboxes":
                failed = [{"sandbox_id": operation["target_id"]}]
            for each in failed:
                assert "nearly full" in str(operation), operation
                super(PatientWorker, self).operate("DELETE", f"/v1/sandboxes/{each['sandbox_id']}")
            return None

        return until(succeeded, f"room for {method} {path}")


def fill_disk(server, stop):
    """Writes until the node freezes the sandbox, and checks every file once space is freed."""
    hog = PatientWorker(server, 100)
    while not stop.is_set():
        hog.create()
        filler = disks.fill(server.data_dir, leave_mib=500)
        hog.run(
            "(for n in $(seq 60); do yes $n | head -c 10M > $n;"
            " done; sync; touch done) >/dev/null 2>&1 &"
        )

        def is_held():
            reason = hog.call("GET", hog.path).json["conditions"][0]["reason"]
            if reason != "preempted":
                return reason == "node_disk_full"
            return hog.attempt("POST", f"{hog.path}:wake", {})["state"] == "failed"

        until(is_held, "the disk to fill")
        stop.wait(hog.dice.uniform(0, 4))
        filler.unlink()
        hog.run("until [ -e done ]; do sleep 0.1; done")
        hog.act("stop")
        hog.act("start")
        hog.run("for n in $(seq 60); do yes $n | head -c 10M | cmp - $n || exit 1; done")
        hog.delete()
        hog.done["filled the disk"] += 1
        stop.wait(hog.dice.uniform(2, 10))
    return hog.done


def fill_memory(server, stop, seed):
    hog = PatientWorker(server, seed)
    hog.create()
    while not stop.is_set():
        script = "import time; b = b'x' * (400 << 20); time.sleep(2); print(b.count(b'x') >> 20)"
        assert hog.run(f'python3 -c "{script}"') == "400\n"
        hog.done["filled the memory"] += 1
        stop.wait(hog.dice.uniform(0, 2))
    hog.delete()
    return hog.done


def host_resources(server, cgroup):
    """Measures the host resources that this server holds, apart from its database."""
    pid, home = server.process.pid, str(server.data_dir)
    links = []
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            links.append(os.readlink(descriptor))
    used = subprocess.run(
        ["du", "-sm", "--exclude=space.db*", home], capture_output=True, text=True
    )
    return {
        "processes": len(host.processes(cgroup.name)),
        "cgroups": sum(path.is_dir() for path in cgroup.iterdir()),
        "folders": len(server.stored("sandboxes") + server.stored("snapshots")),
        "loop devices": sum(
            home in host.read(loop) for loop in Path("/sys/block").glob("loop*/loop/backing_file")
        ),
        "namespaces": sum(link.startswith(("net:", "mnt:")) for link in links),
        "descriptors": len(links),
        "disk MiB": int(used.stdout.split()[0]),
        "memory MiB": server.resident_mib(),
    }


# The growth that does not count as a leak: the server keeps up to four spare network links, the
# gateway starts on demand, and malloc retains some of its peak.
SLACK = {"namespaces": 8, "descriptors": 24, "disk MiB": 1, "memory MiB": 32}


@pytest.fixture
def server():
    server = Server("gvisor")
    try:
        server.start().keep_ports()
        yield server
    finally:
        server.close()


def test_nothing_is_lost_and_nothing_leaks(server):
    first = server.create()
    cgroup = host.cgroups(first.id)[0].parent
    first.suspend()
    first.do("wake")
    first.delete()
    until(lambda: not server.stored("snapshots"), "the first snapshot to go")
    before = host_resources(server, cgroup)

    stop, dice, kills = threading.Event(), random.Random(0), 0
    with ThreadPoolExecutor(CLIENTS) as pool:
        jobs = [pool.submit(Worker(server, seed).work, stop) for seed in range(CLIENTS)]
        try:
            calm = time.monotonic() + SECONDS * 2 / 3
            while time.monotonic() < calm and not stop.wait(dice.uniform(1, 20)):
                server.restart()
                kills += 1
            stop.wait(SECONDS / 3)
        finally:
            stop.set()
        done = sum((job.result() for job in jobs), Counter())

    def excess():
        now = host_resources(server, cgroup)
        return {
            key: (before[key], now[key])
            for key in now
            if now[key] > before[key] + SLACK.get(key, 0)
        }

    with contextlib.suppress(AssertionError):
        until(lambda: not excess(), "the host to be as it was")
    print(
        f"\n{kills} kills; {dict(done)}\nbefore: {before}\nafter:  {host_resources(server, cgroup)}"
    )
    assert excess() == {}
    assert kills > 0
    assert done.total() > CLIENTS
    assert server.sandboxes() == []


def test_nothing_is_lost_while_the_disk_and_the_memory_run_out():
    server = Server("gvisor", "--node-memory-mib=768")
    stop = threading.Event()
    with contextlib.closing(server), server.on_own_disk("6G"), ThreadPoolExecutor(9) as pool:
        server.start().keep_ports()
        jobs = [pool.submit(PatientWorker(server, seed).work, stop) for seed in range(6)]
        jobs += [pool.submit(fill_memory, server, stop, seed) for seed in (101, 102)]
        jobs.append(pool.submit(fill_disk, server, stop))
        for job in jobs:
            job.add_done_callback(lambda _: stop.set())
        try:
            dice, end = random.Random(0), time.monotonic() + SECONDS / 2
            while time.monotonic() < end and not stop.wait(dice.uniform(5, 30)):
                server.restart()
        finally:
            stop.set()
        done = sum((job.result() for job in jobs), Counter())
        preempted = server.log.count("suspended to free memory")
        print(f"\n{dict(done)}; {preempted} preempted; {server.log.count(' is held, ')} holds")
        assert done["filled the disk"] > 0
        assert preempted > 0
        assert server.sandboxes() == []


@pytest.mark.skipif(SECONDS < 300, reason="it takes two minutes, so only the long soak has it")
def test_a_client_that_trickles_is_cut_off(server):
    head = f"POST /v1/sandboxes HTTP/1.1\r\nAuthorization: Bearer {server.api.token}\r\n"
    body = "Idempotency-Key: k\r\nContent-Type: application/json\r\nContent-Length: 9999\r\n\r\n"

    def trickle(start):
        with socket.create_connection(
            ("127.0.0.1", int(server.addresses[0].split(":")[1])), 1
        ) as slow:
            slow.sendall(start.encode())
            for second in range(180):
                with contextlib.suppress(TimeoutError):
                    with contextlib.suppress(ConnectionError):
                        slow.sendall(b" ")
                        slow.recv(1)
                    return second > 60
        return False

    with ThreadPoolExecutor() as pool:
        assert all(pool.map(trickle, [head + "X: y", head + body]))
