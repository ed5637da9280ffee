"""An organisation's events, as pages and as a stream."""

import os
import signal
import sqlite3

from harness import host, until
from harness.e2b_wire import Box, control


def events_of(sandbox):
    found = sandbox.server.api.get(f"/v1/events?sandbox_id={sandbox.id}").expect(200)["data"]
    return [(it["type"].removeprefix("sandbox."), it["data"].get("cause")) for it in found]


def test_each_state_comes_once_in_order_and_with_its_cause(api, create):
    stream = api.events("GET", "/v1/events")
    stream.next("stream.opened")
    sandbox = create(name="told", metadata={"job": 7})
    sandbox.do("rollback", snapshot_name=sandbox.checkpoint(), auto_restart=True)
    for action in ("pause", "pause", "resume", "suspend", "wake", "stop", "start"):
        sandbox.do(action)
    api.post(f"{sandbox.path}:set_timeout", {"timeout": "1s"})
    sandbox.until("suspended")
    sandbox.delete()
    asked = ["checkpointed", "rolled_back", "paused", "running", "suspended", "running", "stopped"]
    assert events_of(sandbox) == [
        ("created", None),
        *((name, "request") for name in ("running", *asked, "running")),
        ("suspended", "idle"),
        ("deleted", "request"),
    ]
    while (last := stream.next("sandbox.deleted"))["data"]["sandbox_id"] != sandbox.id:
        pass
    assert (last["data"]["name"], last["data"]["metadata"]) == ("told", {"job": 7})
    numbers = [event["sequence"] for event in stream.seen]
    assert numbers == list(range(numbers[0], numbers[-1] + 1))
    stream.close()


def test_endings_that_no_one_asked_for(create):
    old, crashed = create(max_lifetime="1s"), create()
    os.kill(host.engine_pid(crashed.id), signal.SIGKILL)
    until(lambda: not old.exists(), "the lifetime to end")
    crashed.until("failed")
    assert events_of(old)[-1] == ("deleted", "max_lifetime")
    assert events_of(crashed)[-1] == ("failed", "crash")


def test_builds_and_filters_and_other_organisations(server):
    member, stranger = server.new_org(), server.new_org()
    stream = member.events("GET", "/v1/events?types=build.succeeded,build.failed")
    for name, step, kind in (("good", "ENV A=b", "succeeded"), ("bad", "RUN false", "failed")):
        member.post(
            f"/v1/templates/{name}/builds", {"dockerfile": f"FROM template://seed\n{step}"}
        ).expect(202)
        assert stream.next(f"build.{kind}")["data"]["template_name"] == name
    assert [event["sequence"] for event in stream.seen] == [0, 2, 4]
    stream.close()
    page = member.get("/v1/events?after=1&limit=2").expect(200)
    assert [event["type"] for event in page["data"]] == ["build.succeeded", "build.started"]
    assert len(member.get(f"/v1/events?cursor={page['next_cursor']}").json["data"]) == 1
    assert stranger.get("/v1/events").json["data"] == []
    assert (
        "sandbox.deleted"
        in member.get("/v1/events?types=deleted").error(400, "invalid_request")["message"]
    )


def test_a_stream_resumes_after_a_crash_and_tells_of_what_has_expired(new_server):
    server = new_server().start()
    sandbox = server.create()
    stream = server.api.events("GET", "/v1/events?after=0")
    stream.next("sandbox.created")
    sandbox.do("pause")
    server.restart()
    resumed = server.api.events("GET", "/v1/events", last_id=stream.last_id)
    resumed.next("sandbox.paused")
    assert [event["type"] for event in resumed.seen] == [
        "stream.opened",
        "sandbox.running",
        "sandbox.paused",
    ]

    server.kill()
    with sqlite3.connect(server.data_dir / "space.db") as db:
        db.execute("UPDATE events SET created_at = 0")
    server.start()
    until(lambda: len(server.api.get("/v1/events").json["data"]) == 1, "the old events to go")
    key = server.new_api_key()
    late = key.events("GET", "/v1/events?after=0")
    assert late.next("stream.gap")["missed"] == 2
    sandbox.do("resume")
    assert late.next("sandbox.running")["sequence"] == 4
    key.revoke()
    assert "has ended" in late.next("stream.error")["message"]


def test_e2bs_routes_show_its_own_kinds_newest_first(server):
    box, e2b = Box.create(server), control(server)
    e2b.post(f"{box.path}/pause").expect(204)
    e2b.post(f"{box.path}/connect", {"timeout": 60}).expect(201)
    e2b.delete(box.path).expect(204)
    path = f"/events/sandboxes/{box.id}"
    found = until(lambda: e2b.get(f"{path}?offset=3").json and e2b.get(path).json, "the events")
    assert [it["type"].split(".")[-1] for it in found] == ["killed", "resumed", "paused", "created"]
    assert {(it["sandboxId"], it["sandboxTemplateId"]) for it in found} == {(box.id, "seed")}
    assert e2b.get(f"{path}?orderAsc=true&limit=1&offset=1").json == [found[2]]
    assert found[0] in e2b.get("/events/sandboxes").json


def test_a_fork_has_a_name_of_its_own_and_names_its_parent(server, api, create):
    parent = create(name="original")
    (fork,) = parent.fork(1)
    (second,) = fork.fork(1)
    assert parent.get()["forked_from"] is None
    for child, origin in ((fork, parent), (second, fork)):
        assert child.get()["name"] == f"original-fork-{child.id[-8:]}"
        assert child.get()["forked_from"] == origin.id
    assert [it["id"] for it in api.get("/v1/sandboxes?name=original").json["data"]] == [parent.id]
    assert server.cli("exec", "original", "--", "true").returncode == 0
    for child in (fork, second):
        child.delete()
