"""Replicas of the control roles that die or are cut off."""

import pytest

from harness.faults import Echo, outlast_the_lease, until_answering, until_machines
from harness.sandbox import Sandbox, command_body

SEED = {"template": "seed"}


def test_a_killed_api_replica_loses_nothing_that_it_accepted(cluster):
    doomed, survivor = cluster.apis
    sandbox = cluster.create()
    echo = Echo(sandbox)
    body = command_body("mkfifo gate; echo before; cat gate")
    stream = doomed.client.events("POST", f"{sandbox.path}/commands", body).until_output(b"before")
    accepted = {
        key: doomed.client.post("/v1/sandboxes", SEED, key=key).expect(202) for key in "abc"
    }
    doomed.kill()

    echo.assert_goes_on()
    for key, first in accepted.items():
        assert survivor.client.wait(first)["state"] == "succeeded"
        replay = survivor.client.post("/v1/sandboxes", SEED, key=key).expect(202)
        assert replay["operation_id"] == first["operation_id"]
        assert Sandbox(cluster, first["sandbox_id"]).output("echo made") == "made\n"
    assert len(cluster.sandboxes()) == 4
    sandbox.output("echo after > gate")
    assert sandbox.attach(stream.seen[0]["command"], stream.last_id).finish().stdout == b"after\n"
    assert doomed.start().client.token == survivor.client.token


def test_a_reader_resumes_through_another_data_plane(cluster):
    sandbox = cluster.create()
    session = sandbox.command("mkfifo gate; echo before; cat gate")
    stream = sandbox.attach(session).until_output(b"before\n")
    other = cluster.add("data-plane").start()
    cluster.data_plane.kill()
    sandbox.output("echo after > gate")
    client = sandbox.data_plane(session)
    path = session["attach"]["events_url"].removeprefix(client.url)
    client.url = other.url
    assert client.events("GET", path, last_id=stream.last_id).finish().stdout == b"after\n"


@pytest.mark.parametrize("fault", ["killed", "cut off"])
def test_the_other_controller_finishes_what_the_leader_began(cluster, api, fault):
    kept = cluster.create().start_counter()
    echo = Echo(kept)
    # Each controller fails in turn, so the leader fails at least once, whichever led at first.
    for count, controller in enumerate(cluster.controllers, 1):
        sleeper, doomed = cluster.create().start_counter(), cluster.create()
        created, creation = cluster.accept()
        suspension = api.post(f"{sleeper.path}:suspend").expect(202)
        deletion = api.delete(doomed.path).expect(202)
        if fault == "killed":
            controller.kill()
        else:
            controller.host.partition()

        operations = [api.wait(each) for each in (creation, suspension, deletion)]
        assert [each["state"] for each in operations] == ["succeeded"] * 3, operations
        sleeper.do("wake")
        for sandbox in (kept, created):
            until_answering(sandbox)
        # The stream is checked only after a kill. A controller that is partitioned in the middle of
        # a write may hold the database's lock for longer than a node's lease.
        if fault == "killed":
            echo.assert_goes_on()
        assert (kept.count(), sleeper.count(), created.output("echo made")) == (count, 1, "made\n")
        assert (kept.get()["recovery"], cluster.machines.of(doomed)) == (None, {})
        cluster.repair()


def test_with_no_controller_for_longer_than_the_lease_nothing_is_destroyed(cluster, api):
    sandboxes = {worker: cluster.create_on(worker).start_counter() for worker in cluster.workers}
    # Take a checkpoint: a controller that wrongly declared the node lost would roll back to it.
    saved = sandboxes[cluster.workers[0]]
    saved.checkpoint()
    assert [sandbox.count() for sandbox in sandboxes.values()] == [1, 1]
    for controller in cluster.controllers:
        controller.kill()
    late, creation = cluster.accept()

    outlast_the_lease(lambda: all(map(cluster.machines.of, sandboxes.values())))
    for worker, sandbox in sandboxes.items():
        until_machines(sandbox, {worker: "frozen"})
    cluster.start()

    for worker, sandbox in sandboxes.items():
        until_machines(sandbox, {worker: "running"})
        until_answering(sandbox)
        assert (sandbox.count(), sandbox.get()["recovery"]) == (2, None)
    assert api.wait(creation)["state"] == "succeeded"
    assert late.output("echo made") == "made\n"


def test_every_role_ends_well_on_sigterm_and_leaves_the_sandboxes(cluster):
    sandbox = cluster.create().start_counter()
    for role in cluster.members:
        role.stop()
    cluster.start()
    until_answering(sandbox)
    assert sandbox.count() == 1
