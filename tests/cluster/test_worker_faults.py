"""Workers that die or are cut off."""

import pytest

from harness import host, until
from harness.faults import Echo, until_answering, until_machines, until_recovered


@pytest.mark.usefixtures("_long_lease")
def test_a_worker_that_returns_in_time_adopts_its_sandboxes(cluster, api):
    worker = cluster.workers[0]
    sandbox, sleeper = (cluster.create_on(worker).start_counter() for _ in range(2))
    session = sandbox.command("mkfifo gate; echo before; cat gate")
    stream = sandbox.attach(session).until_output(b"before\n")
    engine = host.engine_pid(sandbox.id)
    suspension = api.post(f"{sleeper.path}:suspend").expect(202)
    worker.kill()
    worker.start()

    until_answering(sandbox)
    assert (host.engine_pid(sandbox.id), sandbox.count()) == (engine, 1)
    assert (cluster.worker_of(sandbox), sandbox.get()["recovery"]) == (worker, None)
    sandbox.output("echo after > gate")
    assert sandbox.attach(session, stream.last_id).finish().stdout == b"after\n"
    assert api.wait(suspension)["state"] == "succeeded"
    sleeper.do("wake")
    assert sleeper.count() == 1


@pytest.mark.parametrize("fault", ["killed", "cut off"])
def test_the_sandboxes_of_a_lost_node_come_back_or_fail_and_never_run_twice(cluster, fault):
    lost, other = cluster.workers
    node = cluster.node(lost)["id"]
    saved, woken, unsaved, undone = (cluster.create_on(lost).start_counter() for _ in range(4))
    wanted = undone.checkpoint()
    assert undone.count() == 1
    undone.checkpoint()
    undone.do("rollback", snapshot_name=wanted, auto_restart=True)
    saved.checkpoint()
    assert saved.count() == 1
    newest = saved.checkpoint()
    assert saved.count() == 2
    slept_on = woken.suspend().name
    with cluster.only(lost):
        woken.do("wake")
    unsaved.output("echo kept > file; sync")
    bystander = Echo(cluster.create_on(other))
    if fault == "killed":
        lost.kill()
    else:
        lost.host.partition()

    cluster.until_node(lost, state="lost")
    for sandbox, snapshot, count in [(saved, newest, 2), (woken, slept_on, 1), (undone, wanted, 1)]:
        recovery = until_recovered(sandbox)
        assert (recovery["snapshot_id"], recovery["lost_node_id"]) == (snapshot, node)
        assert recovery["snapshot_created_at"] < recovery["at"]
        assert cluster.machines.of(sandbox) == {lost: "frozen", other: "running"}
        assert sandbox.count() == count
    unsaved.until("failed")
    assert "was lost" in unsaved.get()["failure_message"]
    assert cluster.machines.of(unsaved) == {lost: "frozen"}
    bystander.assert_goes_on()

    cluster.repair()
    for sandbox in (saved, woken, undone):
        until_machines(sandbox, {other: "running"})
    assert saved.count() == 3
    until_machines(unsaved, {})
    unsaved.do("start")
    assert (cluster.worker_of(unsaved), unsaved.output("cat file")) == (lost, "kept\n")


def test_a_superseded_machine_publishes_no_snapshot(cluster, api):
    lost, other = cluster.workers
    sandbox = cluster.create_on(lost)
    durable = sandbox.checkpoint()
    sandbox.output("touch superseded")
    before = set(cluster.stored("snapshots"))
    # With S3 unreachable, the checkpoint hangs until its node has been declared lost.
    cluster.minio_host.partition()
    checkpoint = api.post(f"{sandbox.path}:checkpoint").expect(202)
    until(lambda: set(cluster.stored("snapshots")) - before, "the checkpoint to begin")
    lost.host.partition()
    cluster.minio_host.heal()

    assert until_recovered(sandbox)["snapshot_id"] == durable
    cluster.repair()
    api.wait(checkpoint)
    until_machines(sandbox, {other: "running"})
    snapshots = [snapshot["id"] for snapshot in sandbox.snapshots()]
    assert durable in snapshots
    for snapshot in snapshots:
        assert cluster.create(template=None, snapshot_id=snapshot).output("ls") == ""


def test_a_create_and_a_delete_that_meet_a_dead_host_end_well(cluster, api):
    lost, other = cluster.workers
    doomed = cluster.create_on(lost)
    cluster.create_on(other)
    cluster.create_on(other)
    # Placement will prefer the emptier node, which is dead but has not been detected as such yet.
    lost.power_off()
    sandbox, creation = cluster.accept()
    doomed.delete()
    assert api.wait(creation)["state"] == "succeeded"
    assert cluster.worker_of(sandbox) is other
    cluster.repair()
    until(lambda: doomed.id not in cluster.stored("sandboxes"), "its disk to go")
