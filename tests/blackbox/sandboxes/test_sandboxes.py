import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import host

WAIT = {"Prefer": "wait=100"}


@pytest.mark.engine
def test_a_sandbox_from_create_to_delete(server, api, engine):
    metadata = {"text": "Robert'); DROP TABLE sandboxes;--", "number": -(2**63), "flag": True}
    sandbox, accepted = server.accept(
        name="naïve", metadata=metadata, env={"HIDDEN": "s3cret"}, resources={"memory_mib": 640}
    )
    assert re.fullmatch(r"sbx_[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[0-9a-f-]{17}", sandbox.id)
    assert sandbox.get()["state"] in ("creating", "starting", "running")
    early = sandbox.command("echo waited")
    assert sandbox.attach(early).finish().stdout == b"waited\n"

    operation = api.wait(accepted)
    assert (operation["kind"], operation["state"]) == ("create_sandbox", "succeeded")
    assert (operation["target_id"], operation["result"]["action"]) == (sandbox.id, None)
    seen = sandbox.get()
    assert (seen["state"], seen["runtime"], seen["name"]) == ("running", engine, "naïve")
    assert (seen["template"], seen["metadata"]) == ("seed:latest", metadata)
    assert seen["resources"] == {"vcpu": None, "memory_mib": 640, "disk_mib": None}
    assert seen["conditions"][0]["status"] == "true"
    assert "s3cret" not in str(seen)

    footprint = host.Footprint(sandbox)
    assert {"processes", "cgroups", "namespaces"} <= set(footprint.on_host())
    stream = sandbox.start("echo ready; sleep 1000").until_output(b"ready")
    deleted = api.delete(sandbox.path, headers=WAIT).expect(202)["operation"]
    assert (deleted["state"], deleted["result"]["action"]) == ("succeeded", "delete")
    assert stream.finish().seen[-1]["type"] == "closed"
    footprint.assert_gone()
    api.get(sandbox.path).error(404, "not_found")
    api.delete(sandbox.path).error(404, "not_found")


@pytest.mark.engine
def test_a_delete_during_the_create_leaves_nothing(server, api):
    sandbox, accepted = server.accept()
    footprint = host.Footprint(sandbox)
    sandbox.delete()
    assert api.wait(accepted)["state"] in ("succeeded", "canceled")
    footprint.assert_gone()


def test_a_template_can_be_named_by_digest(create, box):
    digest = box.get()["template_digest"]
    assert create(template=f"seed@{digest[:19]}").get()["template_digest"] == digest


@pytest.mark.parametrize(
    ("template", "code", "reason"),
    [
        ("nothing", "not_found", None),
        ("seed:other", "failed_precondition", "template_release_not_found"),
        ("seed@sha256:000000000000", "failed_precondition", "template_release_not_found"),
    ],
)
def test_an_unknown_template_fails_the_operation(server, api, template, code, reason):
    sandbox, accepted = server.accept(template=template)
    operation = api.wait(accepted)
    assert (operation["state"], operation["terminal_error_code"]) == ("failed", code)
    assert operation["terminal_error"].get("reason") == reason
    assert template in sandbox.get()["failure_message"]
    refusal = api.post(f"{sandbox.path}/commands", {"command": ["true"]}).error(409, "conflict")
    assert list(refusal["details"].items()) == [
        ("reason", "sandbox_not_running"),
        ("state", "failed"),
    ]
    sandbox.delete()


def test_another_engine_is_refused_unless_the_operator_allows_a_fallback(api, engine, new_server):
    other = "gv" if engine != "gvisor" else "fc"
    reply = api.post("/v1/sandboxes", {"template": "seed", "runtime": other})
    assert "--runtime-fallback" in reply.error(400, "invalid_request")["message"]
    lenient = new_server("--runtime-fallback").start()
    assert lenient.create(runtime=other).get()["runtime"] == engine


def test_one_key_makes_one_sandbox(server):
    client = server.new_org()
    body = {"template": "seed", "metadata": {"a": 1, "b": 2}}
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda _: client.post("/v1/sandboxes", body, key="k"), range(8))
        (operation_id,) = {reply.expect(202)["operation_id"] for reply in replies}
    (sandbox,) = client.get("/v1/sandboxes").json["data"]
    client.post("/v1/sandboxes", body | {"name": "x"}, key="k").error(409, "idempotency_conflict")

    # An idempotency key is scoped to a route and an organisation, and outlives the sandbox that it
    # created.
    path = f"/v1/sandboxes/{sandbox['id']}"
    deletion = client.succeed(client.delete(path, key="k"))
    assert client.delete(path, key="k").expect(202)["operation"] == deletion
    respelt = {"metadata": {"b": 2, "a": 1}, "template": "seed:latest", "name": None}
    assert client.post("/api/v1/sandboxes", respelt, key="k").json["operation_id"] == operation_id
    elsewhere = server.new_org().post("/v1/sandboxes", {"template": "nothing"}, key="k")
    assert elsewhere.expect(202)["operation_id"] != operation_id


def test_pages_run_from_newest_to_oldest(server, api):
    client = server.new_org()
    made = [client.post("/v1/sandboxes", {"template": "none"}).json["sandbox_id"] for _ in range(6)]
    first = client.get("/v1/sandboxes?limit=3").expect(200)
    cursor = first["next_cursor"]
    assert re.fullmatch(r"pc1_[\w-]+\.[\w-]+", cursor)
    client.post("/v1/sandboxes", {"template": "none"})
    second = client.get(f"/v1/sandboxes?limit=3&cursor={cursor}").expect(200)
    assert [sandbox["id"] for sandbox in first["data"] + second["data"]] == made[::-1]
    assert second["next_cursor"] is None
    assert len(client.get("/v1/sandboxes?limit=0").json["data"]) == 7
    api.get(f"/v1/sandboxes?cursor={cursor}").error(400, "invalid_request")


def test_operation_events_stream_page_and_resume(server, api):
    sandbox, accepted = server.accept()
    path = f"/v1/operations/{accepted['operation_id']}/events"
    streamed = api.events("GET", path).finish().seen
    kinds = ["operation.created", "operation.claimed", "operation.completed"]
    assert [(event["id"], event["type"]) for event in streamed] == list(enumerate(kinds, 1))
    assert api.events("GET", path, last_id=2).finish().seen == streamed[2:]

    page = api.get(f"{path}?limit=2").expect(200)
    rest = api.get(f"{path}?cursor={page['next_cursor']}").expect(200)
    assert [event["event_type"] for event in page["data"] + rest["data"]] == kinds
    api.get(f"/v1/sandboxes?cursor={page['next_cursor']}").error(400, "invalid_request")
    sandbox.delete()


def test_a_listing_is_whole_across_the_batches_in_which_it_is_read(api, create):
    sandbox = create()
    made = [sandbox.command("true")["session_id"] for _ in range(70)]
    listed = api.get(f"{sandbox.path}/sessions?limit=100").expect(200)["data"]
    assert [session["id"] for session in listed] == made[::-1]
