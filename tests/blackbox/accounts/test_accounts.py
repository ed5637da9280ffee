import re

import pytest

from harness.client import Client
from harness.server import PASSWORD


@pytest.fixture
def keys_path(server):
    org = server.log_in().get("/auth/v1/me").expect(200)["org"]["id"]
    return f"/admin/api/v1/orgs/{org}/api-keys"


def test_a_login_works_until_logout(server):
    client = server.log_in(email=" Root@Local ")
    assert re.fullmatch("[0-9a-f]{64}", client.token)
    me = client.get("/auth/v1/me").expect(200)
    assert (me["user"]["email"], me["user"]["role"]) == ("root@local", "organization_admin")
    assert client.get("/auth/v1/cluster").expect(200)["managing_org_id"] == me["org"]["id"]
    client.get("/v1/sandboxes").expect(200)

    client.delete("/auth/v1/session").expect(204)
    client.get("/v1/sandboxes").error(401, "unauthorized")
    assert set(client.get("/auth/v1/me").expect(401)) == {"error"}


@pytest.mark.parametrize("email", ["root@local", "nobody@local"])
def test_a_wrong_login_does_not_tell_who_exists(api, email):
    reply = Client(api.url).post("/auth/v1/sessions", {"email": email, "password": "password"})
    assert reply.expect(401) == {"error": "wrong email or password"}


def test_there_is_no_default_password_and_a_new_one_ends_logins(new_server):
    server = new_server(env={"SPACE_CONSOLE_PASSWORD": ""}).start()
    for password in ("", "password", PASSWORD):
        body = {"email": "root@local", "password": password}
        Client(server.api.url).post("/auth/v1/sessions", body).expect(401)

    def restart(password):
        server.down()
        server.env = {"SPACE_CONSOLE_PASSWORD": password}
        server.start()

    key = server.api.token
    restart("first password")
    token = server.log_in(password="first password").token
    restart("first password")
    Client(server.api.url, token).get("/auth/v1/me").expect(200)
    restart("second password")
    Client(server.api.url, token).get("/auth/v1/me").expect(401)
    assert server.api.token == key


def test_a_key_is_shown_once_and_works_until_revoked(server, keys_path):
    admin = server.log_in()
    reply = admin.post(keys_path, {"name": " ci ", "allowed_surfaces": ["native"]})
    made = reply.expect(201)
    assert reply.headers["cache-control"] == "no-store"
    assert (made["api_key"]["name"], made["api_key"]["last_used_at"]) == ("ci", None)
    client = Client(admin.url, made["secret"])
    client.get("/v1/sandboxes").expect(200)

    listing = admin.get(keys_path)
    assert made["secret"].encode() not in listing.body
    assert listing.json[0]["id"] == made["api_key"]["id"]
    assert listing.json[0]["last_used_at"]

    for _ in range(2):
        admin.delete(f"{keys_path}/{made['api_key']['id']}").expect(204)
    client.get("/v1/sandboxes").error(401, "unauthorized")
    assert made["api_key"]["id"] not in [key["id"] for key in admin.get(keys_path).json]
    assert admin.get(f"{keys_path}?include_revoked").json[0]["revoked_at"]


def test_a_key_is_good_only_for_its_surfaces(api, keys_path):
    def client(surface):
        body = {"name": surface, "allowed_surfaces": [surface]}
        return Client(api.url, api.post(keys_path, body).expect(201)["secret"])

    client("ecw").get("/v1/sandboxes").error(401, "unauthorized")
    client("native").get(keys_path).error(401, "unauthorized")
    client("native").get("/auth/v1/me").expect(401)


@pytest.mark.parametrize(
    ("body", "status", "field"),
    [
        ({"name": " ", "allowed_surfaces": ["native"]}, 400, "name"),
        ({"name": "x", "allowed_surfaces": []}, 400, "allowed_surfaces"),
        ({"name": "x", "allowed_surfaces": ["ecw", "ecw"]}, 400, "allowed_surfaces"),
        ({"name": "x", "allowed_surfaces": ["admin"]}, 422, "allowed_surfaces"),
        ({"name": "x", "allowed_surfaces": ["ecw"], "colour": 1}, 422, "colour"),
    ],
)
def test_a_bad_key_request_names_the_field(api, keys_path, body, status, field):
    assert api.post(keys_path, body).error(status, "invalid_request")["details"] == {"field": field}


def test_a_key_for_another_organisation_acts_as_its_user(server, api, box):
    me = server.new_org().get("/auth/v1/me").json
    path = f"/admin/api/v1/orgs/{me['org']['id']}/api-keys"
    body = {"name": "theirs", "allowed_surfaces": ["native"]}
    assert api.post(path, body).error(400, "invalid_request")["details"] == {"field": "user_id"}
    secret = api.post(path, body | {"user_id": me["user"]["id"]}).expect(201)["secret"]
    Client(api.url, secret).get(box.path).error(404, "not_found")


def test_only_the_managing_organisation_administers(server):
    server.new_org().get("/admin/api/v1/orgs").error(403, "forbidden")


def test_one_organisation_cannot_see_anothers_things(server):
    sandbox, accepted = server.accept()
    stranger = server.new_org()
    operation = f"/v1/operations/{accepted['operation_id']}"
    assert stranger.get("/v1/sandboxes").expect(200)["data"] == []
    for reply in (
        stranger.get(sandbox.path),
        stranger.delete(sandbox.path),
        stranger.post(f"{sandbox.path}/commands", {"command": ["true"]}),
        stranger.get(operation),
        stranger.get(f"{operation}/events"),
    ):
        assert reply.error(404, "not_found")["details"] == {}
    sandbox.delete()


def test_the_two_kinds_of_token_never_stand_in_for_each_other(server, api, box):
    session, other = box.command("true"), box.command("true")
    url = session["attach"]["events_url"]
    Client(api.url, session["attach"]["token"]).get(box.path).error(401, "unauthorized")
    Client(server.data_plane_url, api.token).get(url).data_plane_error(400, "invalid_request")
    Client(server.data_plane_url).get(url).data_plane_error(401, "unauthorized")
    Client(server.data_plane_url, "dpt_" + "0" * 64).get(url).data_plane_error(401, "unauthorized")
    box.data_plane(other).get(url).data_plane_error(403, "forbidden")
    box.data_plane(session).get(f"{url}?token=x").data_plane_error(400, "invalid_request")
    assert box.attach(session).finish().exit["exit_code"] == 0


@pytest.mark.one_machine("it reads the SQLite file")
def test_no_credential_is_stored_or_logged_in_clear(server, box):
    secrets = [PASSWORD, server.api.token, server.log_in().token]
    secrets.append(box.command("true")["attach"]["token"])
    files = [server.log_file, *server.data_dir.glob("space.db*")]
    stored = b"".join(file.read_bytes() for file in files)
    assert b"root@local" in stored
    assert b"scrypt$15$" in stored
    assert [secret for secret in secrets if secret.encode() in stored] == []
    assert [file for file in files[1:] if file.stat().st_mode & 0o077] == []
