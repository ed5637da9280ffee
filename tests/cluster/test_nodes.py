"""Placement, and what an operator can do to a node."""

import json

from harness import host, until
from harness.cluster import NODES
from harness.faults import until_recovered
from harness.images import stderr_of_failure, succeeds


def test_sandboxes_spread_over_the_nodes_and_the_nodes_count_them(cluster, api):
    # Placement prefers a node that has the image, so both nodes must first report having it.
    sandboxes = [cluster.create_on(worker) for worker in cluster.workers]
    for worker in cluster.workers:
        cluster.until_node(worker, sandboxes=1)
    # Both nodes measure this host's free memory, at different moments, and other programs move it
    # by gibibytes. So one node may look emptier for several sandboxes in a row.
    places = list(cluster.workers)
    while set(places[2:]) != set(cluster.workers):
        assert len(places) < 16, [worker.name for worker in places]
        sandboxes.append(cluster.create())
        places.append(cluster.worker_of(sandboxes[-1]))
    for sandbox in sandboxes:
        assert sandbox.attach(sandbox.command("echo reached")).finish().stdout == b"reached\n"
    for worker in cluster.workers:
        count = places.count(worker)
        cluster.until_node(worker, sandboxes=count)
        node = cluster.node(worker)
        assert (node["address"], node["runtime"]) == (worker.address, "gvisor")
        assert (node["state"], node["cordoned"], node["drain_phase"]) == ("ready", False, "none")
        assert 0 < node["free_mib"] <= node["memory_mib"]
        assert node["committed_mib"] >= 512 * count
        for name in (node["id"], node["id"][:-1]):
            assert api.get(f"{NODES}/{name}").expect(200)["name"] == worker.name


def test_a_suspended_sandbox_wakes_on_the_other_node(cluster):
    first, second = cluster.workers
    sandbox = cluster.create_on(first).start_counter()
    digest = sandbox.output("head -c 5M /dev/urandom > big; sha1sum big")
    for count, worker in enumerate((second, first), 1):
        footprint = host.Footprint(sandbox)
        sandbox.suspend()
        footprint.assert_gone()
        assert sandbox.get()["node_id"] is None
        with cluster.only(worker):
            sandbox.do("wake")
        assert cluster.worker_of(sandbox) is worker
        assert (sandbox.count(), sandbox.output("sha1sum big")) == (count, digest)
        assert sandbox.get()["recovery"] is None


def test_down_on_a_worker_moves_its_sandboxes_to_the_other(cluster):
    first, second = cluster.workers
    sandbox = cluster.create_on(first).start_counter()
    assert "suspended 1 sandbox" in first.cli("down").stdout
    sandbox.until("running")
    assert (cluster.worker_of(sandbox), sandbox.count()) == (second, 1)
    assert sandbox.get()["recovery"] is None

    assert "suspended 1 sandbox" in second.cli("down").stdout
    assert sandbox.condition()["reason"] == "preempted"
    cluster.repair()
    sandbox.until("running")
    assert sandbox.count() == 2


def test_a_checkpoint_starts_a_sandbox_on_the_other_node(cluster):
    first, second = cluster.workers
    snapshot = cluster.create_on(first).start_counter().checkpoint()
    assert cluster.create_on(second, template=None, snapshot_id=snapshot).count() == 1


def test_a_cordoned_node_keeps_what_it_has_and_gets_no_more(cluster):
    first, second = cluster.workers
    resident = cluster.create_on(first).start_counter()
    assert cluster.node_action(first, "cordon")["cordoned"] is True
    assert [cluster.worker_of(cluster.create()) for _ in range(3)] == [second] * 3
    assert (cluster.worker_of(resident), resident.count()) == (first, 1)
    assert cluster.node_action(first, "uncordon")["cordoned"] is False
    # A cordon applies at once, but an uncordon only after the controller has learned of it.
    until(lambda: cluster.worker_of(cluster.create()) is first, "a sandbox on that node")


def test_a_drain_moves_what_runs_and_an_undrain_opens_the_node_again(cluster):
    first, second = cluster.workers
    running, paused = (cluster.create_on(first).start_counter() for _ in range(2))
    paused.do("pause")
    assert cluster.node_action(first, "drain")["drain_phase"] in ("draining", "drained")
    cluster.until_node(first, drain_phase="drained", sandboxes=0)
    assert cluster.machines.on(first) == set()
    running.until("running")
    assert paused.state == "suspended"
    paused.do("wake")
    for sandbox in (running, paused):
        assert (cluster.worker_of(sandbox), sandbox.count()) == (second, 1)
        assert sandbox.get()["recovery"] is None

    assert cluster.node_action(first, "undrain")["drain_phase"] == "none"
    # A drain stops placement at once, but an undrain applies only after the controller has learned
    # of it.
    until(lambda: cluster.worker_of(cluster.create()) is first, "a sandbox on that node")


def test_a_node_joins_with_the_token_and_leaves_when_terminated(cluster, api):
    third = cluster.add("worker")
    third.env["SPACE_JOIN_TOKEN"] = succeeds(cluster.cli("node", "token"))
    third.start()
    cluster.until_node(third, state="ready")
    cluster.machines.follow(third)
    for worker in cluster.workers:
        cluster.node_action(worker, "cordon")
    saved, unsaved = cluster.create().start_counter(), cluster.create()
    assert cluster.machines.on(third) == {saved.id, unsaved.id}
    saved.checkpoint()
    cluster.node_action(cluster.workers[0], "uncordon")

    node = cluster.node_action(third, "terminate", forced=True)
    assert until_recovered(saved)["lost_node_id"] == node["id"]
    assert (cluster.worker_of(saved), saved.count()) == (cluster.workers[0], 1)
    unsaved.until("failed")
    assert "running" not in cluster.machines.of(unsaved).values()
    until(lambda: not third.is_running, "the worker to leave")
    assert "terminated" in third.refusal()
    third.power_off()
    assert cluster.machines.on(third) == set()

    def states(query):
        return {each["id"]: each["state"] for each in api.get(NODES + query).expect(200)}

    assert node["id"] not in states("")
    assert states("?include_deleted=true")[node["id"]] == "terminated"


def test_the_command_line(cluster):
    first = cluster.workers[0]

    def node(*arguments):
        return json.loads(succeeds(cluster.cli("node", *arguments, "--json")))

    table = succeeds(cluster.cli("node", "list"))
    assert all(worker.name in table for worker in cluster.workers)
    assert {each["name"] for each in node("list")} >= {each.name for each in cluster.workers}
    assert node("get", first.name)["address"] == first.address
    for verb, wanted in [
        ("cordon", {"cordoned": True}),
        ("uncordon", {"cordoned": False}),
        ("drain", {"drain_phase": "drained"}),
        ("undrain", {"drain_phase": "none"}),
    ]:
        succeeds(cluster.cli("node", verb, first.name))
        cluster.until_node(first, **wanted)
    assert "no-such-node" in stderr_of_failure(cluster.cli("node", "terminate", "no-such-node"))


def test_only_an_admin_sees_nodes_or_the_join_token(cluster):
    member, name = cluster.new_org(), cluster.workers[0].name
    for reply in (
        member.get(NODES),
        member.post(f"{NODES}/{name}:drain", {}),
        member.get("/admin/api/v1/join-token"),
        member.post("/admin/api/v1/join-token:rotate", {}),
    ):
        reply.error(403, "forbidden")
