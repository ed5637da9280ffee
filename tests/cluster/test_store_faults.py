"""PostgreSQL and S3 go away, and come back."""

import hashlib

import pytest

from harness import until
from harness.client import Client
from harness.faults import (
    Echo,
    assert_retryable,
    outlast_the_lease,
    until_answering,
    until_machines,
    until_serving,
)


@pytest.mark.usefixtures("_long_lease")
def test_a_database_crash_loses_nothing_and_ends_no_stream(cluster, api):
    sandbox = cluster.create().start_counter()
    echo = Echo(sandbox)
    stream = sandbox.start("mkfifo gate; echo before; cat gate").until_output(b"before\n")
    processes = [role.process for role in cluster.members]
    accepted = [cluster.accept() for _ in range(3)]
    cluster.postgres.stop(crash=True)

    echo.assert_goes_on()
    for replica in cluster.apis:
        assert_retryable(replica.client.get(sandbox.path))
        assert_retryable(replica.client.post("/v1/sandboxes", {"template": "seed"}, key="refused"))
        assert Client(replica.url).get("/healthz").status == 200
    cluster.postgres.start()

    until_serving(cluster)
    for created, creation in accepted:
        assert api.wait(creation)["state"] == "succeeded"
        assert created.output("echo made") == "made\n"
    assert len(cluster.sandboxes()) == 4
    api.succeed(api.post("/v1/sandboxes", {"template": "seed"}, key="refused"))
    echo.assert_goes_on()
    sandbox.output("echo after > gate")
    assert stream.finish().stdout == b"before\nafter\n"
    assert (sandbox.count(), sandbox.get()["recovery"]) == (1, None)
    assert [process.poll() for process in processes] == [None] * len(processes)


def test_a_database_that_is_silent_for_longer_than_the_lease_destroys_nothing(cluster, api):
    sandboxes = {worker: cluster.create_on(worker).start_counter() for worker in cluster.workers}
    sandboxes[cluster.workers[0]].checkpoint()
    assert [sandbox.count() for sandbox in sandboxes.values()] == [1, 1]
    echo = Echo(sandboxes[cluster.workers[1]])
    cluster.postgres_host.partition()

    echo.assert_goes_on()
    outlast_the_lease(lambda: all(map(cluster.machines.of, sandboxes.values())))
    assert_retryable(api.get("/v1/sandboxes"))
    for worker, sandbox in sandboxes.items():
        until_machines(sandbox, {worker: "frozen"})
    cluster.postgres_host.heal()

    until_serving(cluster)
    for worker, sandbox in sandboxes.items():
        until_machines(sandbox, {worker: "running"})
        until_answering(sandbox)
        assert (sandbox.count(), sandbox.get()["recovery"]) == (2, None)
    assert cluster.create().output("echo made") == "made\n"


def test_without_s3_nothing_is_saved_and_nothing_is_lost(cluster, api):
    first, second = cluster.workers
    running, sleeper = (cluster.create_on(first).start_counter() for _ in range(2))
    sleeper.suspend()
    echo = Echo(running)
    upload = f"/v1/uploads/{hashlib.sha256(b'bytes').hexdigest()}"
    cluster.minio.stop()

    echo.assert_goes_on()
    assert_retryable(api.request("PUT", upload, b"bytes"))
    assert cluster.minio.address in running.refused("suspend")["message"]
    assert (running.state, running.count(), running.snapshots()) == ("running", 1, [])
    cluster.node_action(first, "cordon")
    assert "blob store" in sleeper.refused("wake")["message"]
    assert sleeper.state == "suspended"
    cluster.node_action(first, "drain")
    until(lambda: cluster.node(first)["drain_phase"] == "draining", "the drain to begin")
    cluster.minio.start()

    assert api.request("PUT", upload, b"bytes").status < 300
    sleeper.do("wake")
    cluster.until_node(first, drain_phase="drained")
    running.until("running")
    assert (cluster.worker_of(running), running.count(), sleeper.count()) == (second, 2, 1)
