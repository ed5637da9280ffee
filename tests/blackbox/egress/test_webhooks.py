"""Webhooks, whose receivers are the mock sites."""

import base64
import hashlib
import hmac
import json

import pytest

from harness import until
from harness.e2b_wire import Box, control
from harness.internet import NODE, OTHER, PRIVATE, SHARED

FIREWALL = "/admin/api/v1/firewall-rules"


def add_hook(client, url, **fields):
    hook = client.post("/v1/webhooks", {"url": url, **fields}).expect(201)
    return hook | {"path": f"/v1/webhooks/{hook['id']}"}


def deliveries(client, hook, query=""):
    return client.get(f"{hook['path']}/deliveries?{query}").expect(200)["data"]


def make_events(client):
    """Makes `sandbox.created` and `sandbox.failed`, without the cost of a machine."""
    client.wait(
        client.post("/v1/sandboxes", {"template": "missing", "name": 'a\r\nX-Evil: \x1b"'}).expect(
            202
        )
    )


def test_a_delivery_is_signed_as_standard_webhooks_has_it(server, sites):
    member, receiver = server.new_org(), sites.receiver()
    make_events(member)
    hook = add_hook(member, receiver.url, types=["sandbox.failed"])
    make_events(member)
    headers, body = receiver.until("sandbox.failed")
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    digest = hmac.digest(base64.b64decode(hook["secret"][6:]), signed, "sha256")
    assert headers["webhook-signature"] == f"v1,{base64.b64encode(digest).decode()}"
    assert [json.loads(body)] == member.get("/v1/events?after=3").json["data"]
    assert (json.loads(body)["data"]["name"], headers["X-Evil"]) == ('a\r\nX-Evil: \x1b"', None)
    (done,) = until(lambda: deliveries(member, hook, "state=succeeded"), "the record")
    assert (done["event_id"], done["attempts"], done["last_status"]) == (
        headers["webhook-id"],
        1,
        204,
    )
    assert "secret" not in member.get(hook["path"]).expect(200)
    assert hook["secret"][6:].encode() not in server.database_bytes()
    member.post(f"{hook['path']}/deliveries/{done['id']}:retry").expect(200)
    until(lambda: len(receiver.posts) == 2, "the repeat")


def test_retries_survive_a_crash_even_in_the_middle_of_an_attempt(new_server, sites, settings):
    server, receiver = new_server(env=settings).start(), sites.receiver()
    receiver.status = 503
    hook = add_hook(server.api, receiver.url, types=["sandbox.failed"])
    make_events(server.api)
    until(lambda: [it["last_status"] for it in deliveries(server.api, hook)] == [503], "a refusal")
    server.kill()
    receiver.status, before = None, len(receiver.posts)
    server.start()
    until(lambda: len(receiver.posts) > before, "a retry")
    receiver.status = 200
    server.restart()
    until(lambda: deliveries(server.api, hook, "state=succeeded"), "the delivery")
    assert len({headers["webhook-id"] for headers, _ in receiver.posts}) == 1


def test_a_dead_receiver_delays_no_other(server, sites):
    member, dead, alive = server.new_org(), sites.receiver(), sites.receiver()
    dead.status = None
    stuck = [add_hook(member, dead.url) for _ in range(3)]
    add_hook(member, alive.url)
    for _ in range(20):
        make_events(member)
    until(lambda: len(alive.posts) == 40, "every event")
    # Not one of the others' attempts has had time to fail.
    assert {it["attempts"] for hook in stuck for it in deliveries(member, hook)} == {0}
    for hook in stuck:
        member.delete(hook["path"]).expect(200)


def test_gone_disables_and_what_happens_meanwhile_is_not_sent(server, sites):
    member, receiver = server.new_org(), sites.receiver()
    receiver.status = 410
    hook = add_hook(member, receiver.url, types=["sandbox.created"])
    make_events(member)
    until(lambda: not member.get(hook["path"]).json["enabled"], "it to be disabled")
    make_events(member)
    receiver.status = 200
    member.request("PATCH", hook["path"], {"enabled": True}).expect(200)
    make_events(member)
    until(lambda: len(deliveries(member, hook, "state=succeeded")) == 2, "both deliveries")
    assert [it["sequence"] for it in deliveries(member, hook)] == [5, 1]


@pytest.mark.parametrize(
    ("url", "why"),
    [
        ("http://127.0.0.1:9/", "a local address"),
        ("http://LOCALHOST:9/", "a local address"),
        ("http://[::1]:9/", "a local address"),
        (f"http://{NODE}/", "this node"),
        (f"http://{PRIVATE}/", "--egress-allow-private"),
        (f"http://user:word@{SHARED}/", "no user or password"),
        ("file:///etc/passwd", "must look like"),
        (f"http://{SHARED}/\r\nX: y", "must look like"),
    ],
)
def test_an_address_that_is_denied_or_malformed_is_refused(api, url, why):
    assert why in api.post("/v1/webhooks", {"url": url}).error(400, "invalid_request")["message"]


def test_each_attempt_is_checked_and_no_redirect_is_followed(server, api, sites):
    member, receiver = server.new_org(), sites.receiver()
    hooks = {
        "a local address": "http://2130706433:9/",  # A name, to all but the resolver.
        "firewall": f"http://{OTHER}{receiver.path}",
        "302": f"http://{SHARED}/to/{receiver.url}",
        "TLS": f"https://{SHARED}{receiver.path}",  # The certificate is for other names.
    }
    hooks = {why: add_hook(member, url, types=["sandbox.failed"]) for why, url in hooks.items()}
    rule = api.post(FIREWALL, {"destination": {"ip": OTHER}}).expect(201)
    make_events(member)
    for why, hook in hooks.items():
        (tried,) = until(
            lambda hook=hook: [it for it in deliveries(member, hook) if it["attempts"]], why
        )
        assert why in f"{tried['last_status']} {tried['last_error']}"
        member.delete(hook["path"]).expect(200)
    api.delete(f"{FIREWALL}/{rule['id']}")
    assert receiver.posts == []


def test_e2bs_webhooks(server, sites):
    e2b, receiver = control(server), sites.receiver()
    fields = {"name": "mine", "url": receiver.url, "events": ["sandbox.lifecycle.created"]}
    hook = e2b.post("/events/webhooks", fields | {"signatureSecret": "word"}).expect(201)
    path = f"/events/webhooks/{hook['id']}"
    e2b.request("PATCH", path, {"events": ["sandbox.lifecycle.killed"]}).expect(200)
    assert [it["events"] for it in e2b.get("/events/webhooks").json] == [
        ["sandbox.lifecycle.killed"]
    ]
    box = Box.create(server, metadata={"job": "7"}, timeout=1)
    headers, body = receiver.until("sandbox.lifecycle.killed")
    signature = base64.urlsafe_b64encode(hashlib.sha256(b"word" + body).digest()).rstrip(b"=")
    assert (headers["e2b-signature"], headers["e2b-webhook-id"]) == (signature.decode(), hook["id"])
    assert json.loads(body)["sandboxId"] == box.id
    assert json.loads(body)["eventData"] == {
        "sandbox_metadata": {"job": "7"},
        "kill_reason": "expired",
    }
    e2b.delete(path).expect(200)
    assert (e2b.get(path).status, len(receiver.posts)) == (404, 1)


def test_the_command_line(server, sites):
    receiver = sites.receiver()
    assert (
        "whsec_"
        in server.cli(
            "webhook", "create", receiver.url, "--name=cli", "--types=sandbox.failed"
        ).stdout
    )
    make_events(server.api)
    until(lambda: "succeeded" in server.cli("webhook", "deliveries", "cli").stdout, "the delivery")
    assert server.cli("webhook", "delete", "cli").returncode == 0
    assert receiver.url not in server.cli("webhook", "list").stdout
