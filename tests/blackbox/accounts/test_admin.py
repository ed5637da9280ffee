"""Users, other organisations' sandboxes, and the audit log."""

import uuid

import pytest

from harness import until
from harness.server import PASSWORD

ADMIN = "/admin/api/v1"


@pytest.fixture
def member(server):
    client = server.new_org()
    client.user = client.get("/auth/v1/me").expect(200)["user"]
    client.path = f"{ADMIN}/users/{client.user['id']}"
    return client


def event_of(api, reply):
    def ended():
        events = api.get(f"{ADMIN}/audit-events").expect(200)["data"]
        mine = [event for event in events if event["request_id"] == reply.headers["x-request-id"]]
        return mine if mine and mine[0]["status"] else None

    (event,) = until(ended, "the audit event")
    return event


def test_a_new_password_ends_logins_and_a_new_name_does_not(server, api, member):
    api.request("PATCH", member.path, {"display_name": "<b>Ann</b>"}).expect(200)
    assert member.get("/auth/v1/me").expect(200)["user"]["display_name"] == "<b>Ann</b>"
    short = api.request("PATCH", member.path, {"password": "short"})
    assert short.error(400, "invalid_request")["details"]["field"] == "password"
    changed = api.request("PATCH", member.path, {"password": "another password"})
    assert member.get("/auth/v1/me").status == 401
    assert server.log_in(member.user["email"], "another password").get("/auth/v1/me").status == 200
    event = event_of(api, changed)
    assert event["detail"]["password_changed"]
    assert "another password" not in str(event)


def test_a_role_holds_from_the_next_request(server, api):
    org = api.get(f"{ADMIN}/cluster").expect(200)["managing_org_id"]
    body = {"email": f"{uuid.uuid4()}@example.test", "password": PASSWORD}
    user = api.post(f"{ADMIN}/orgs/{org}/users", body).expect(201)
    client = server.log_in(user["email"])
    for role, status in (("organization_admin", 200), ("member", 403)):
        api.request("PUT", f"{ADMIN}/users/{user['id']}/role", {"role": role}).expect(200)
        assert client.get(f"{ADMIN}/orgs").status == status


def test_a_deleted_user_loses_keys_and_logins_and_stays_in_the_audit_log(server, api, member):
    body = {"name": "theirs", "allowed_surfaces": ["native"], "user_id": member.user["id"]}
    key = api.post(f"{ADMIN}/orgs/{member.user['org_id']}/api-keys", body).expect(201)
    deleted = api.delete(member.path)
    deleted.expect(204)
    for client in (member, server.client(key["secret"])):
        client.get("/v1/sandboxes").error(401, "unauthorized")
    api.get(member.path).error(404, "not_found")
    assert event_of(api, deleted)["detail"]["email"] == member.user["email"]


def test_the_first_admin_cannot_be_removed_and_the_attempt_is_recorded(server, api):
    root = server.log_in().get("/auth/v1/me").expect(200)["user"]["id"]
    api.request("PUT", f"{ADMIN}/users/{root}/role", {"role": "member"}).error(409, "conflict")
    refused = api.delete(f"{ADMIN}/users/{root}?secret=1")
    refused.error(409, "conflict")
    event = event_of(api, refused)
    assert (event["action"], event["status"], event["actor_email"]) == (
        "deleteUser",
        409,
        "root@local",
    )
    assert event["path"] == f"{ADMIN}/users/{root}"


def test_an_admin_sees_and_ends_another_organisations_sandbox(api, member):
    accepted = member.post("/v1/sandboxes", {"template": "seed"})
    member.succeed(accepted)
    sandbox = accepted.json["sandbox_id"]
    listed = api.get(f"{ADMIN}/sandboxes?limit=1000").expect(200)["data"]
    assert {one["id"]: one["org_id"] for one in listed}[sandbox] == member.user["org_id"]
    forced = api.post(f"{ADMIN}/sandboxes/{sandbox}:force-delete", headers={"Prefer": "wait=100"})
    assert forced.expect(202)["operation"]["state"] == "succeeded"
    member.get(f"/v1/sandboxes/{sandbox}").error(404, "not_found")
    first = api.get(f"{ADMIN}/operations?limit=1").expect(200)
    rest = api.get(f"{ADMIN}/operations?cursor={first['next_cursor']}").expect(200)
    seen = [operation["id"] for operation in first["data"] + rest["data"]]
    assert seen.count(forced.json["operation_id"]) == seen.count(accepted.json["operation_id"]) == 1


def test_every_change_through_the_admin_api_is_audited(api):
    nothing = {"sandbox": f"sbx_{uuid.uuid4()}"}
    routes = [
        route
        for route in api.get(f"{ADMIN}/routes").expect(200)
        if route["api"] == "admin"
        and route["method"] != "GET"
        and "join-token" not in route["path"]
    ]
    assert len(routes) > 30
    for route in routes:
        path = route["path"].format_map(Anything(nothing))
        reply = api.request(route["method"], path, b"not JSON")
        assert reply.status in range(400, 500), route
        event = event_of(api, reply)
        assert (event["method"], event["path"], event["status"]) == (
            route["method"],
            path,
            reply.status,
        )
        assert event["action"]


class Anything(dict):
    def __missing__(self, _):
        return uuid.uuid4()


@pytest.mark.one_machine("each replica counts for itself")
def test_guessing_a_password_is_slowed_for_that_address_alone(server, member):
    guess = {"email": member.user["email"].upper(), "password": "not this one"}
    statuses = [server.client().post("/auth/v1/sessions", guess).status for _ in range(12)]
    assert statuses[:10] == [401] * 10
    assert 429 in statuses[10:]
    assert server.log_in().get("/auth/v1/me").status == 200


def test_a_failed_login_is_audited_without_text_that_names_no_account(server, api, member):
    for typed, recorded in ((member.user["email"].upper(), member.user["email"]), ("p@ssword", "")):
        reply = server.client().post("/auth/v1/sessions", {"email": typed, "password": "a guess"})
        event = event_of(api, reply)
        assert (event["action"], event["status"], event["actor_email"]) == ("logIn", 401, recorded)
        assert "p@ssword" not in str(event)


def test_a_members_change_to_a_template_is_audited(api, member):
    made = member.post("/v1/templates", {"name": "audited"})
    for reply, action in (
        (made, "createTemplate"),
        (member.delete("/v1/templates/audited"), "deleteTemplate"),
    ):
        event = event_of(api, reply)
        assert (event["action"], event["actor_email"]) == (action, member.user["email"])
        assert event["detail"] == {"template_name": "audited"}
