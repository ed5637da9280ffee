"""Tries every route in the server's route table with each credential that must be refused."""

import re
import uuid

import pytest

from harness import until
from harness.client import Client
from harness.e2b_wire import Box
from harness.server import PASSWORD

ADMIN = "/admin/api/v1"
OPEN = r"(/api)?/(openapi(-m1)?\.json|llms\.txt)|/admin/api/openapi\.json"
OPEN += r"|/auth/v1/(sessions|config)|/(health|metrics|reference|assets/\{name\})?"
ENVD = [
    ("GET", "/files?path=/etc/passwd"),
    ("POST", "/files?path=/tmp/x"),
    ("GET", "/envs"),
    ("POST", "/process.Process/List"),
    ("POST", "/filesystem.Filesystem/Stat"),
]
# Valid request bodies by route pattern, so that a refusal comes from the access check and not from
# validation. The first match is used.
BODIES = {
    r"/(commands|process-sessions|terminal-sessions)$": {"command": ["true"]},
    r"/port-sessions$": {"port": 80, "protocol": "http"},
    r"/protocol-sessions$": {"port": 80, "protocol": "cdp"},
    r"files:write$": {"path": "x", "data_base64": ""},
    r"files:write_batch$": {"entries": [{"path": "x", "data_base64": ""}]},
    r"files:rename$": {"old_path": "x", "new_path": "y"},
    r"files:|/file-watch-sessions$": {"path": "x", "length": 1},
    r"images:load$": {"template": "seed"},
    r":resize$": {"cols": 1, "rows": 1},
    r":signal$": {"signal": 9},
    r":rollback$": {"snapshot_name": "kept"},
    r":renew$": {"time_to_live": "1s"},
    r":set_timeout$": {"timeout": "1s"},
    r"/(timeout|connect|resume)$": {"timeout": 1},
    r"/paused-retention$": {"pausedRetentionSeconds": 3600},
    r":fork$": {"count": 1},
    r":rotate$": {"secret": "another"},
    r"/secrets/": {"value": "another"},
    r"/tag$": {"tag": "stolen"},
    r"/open$": {"visibility": "public"},
    r"v1/sandboxes/\{sandbox\}$": {"metadata": {}},
    "": {},
}
# Routes that need not refuse another organisation, because their names are scoped to the caller's
# own organisation. The last pattern only reports that there is no such action.
BY_OWN_NAME = (
    r"/uploads/|/files/\{hash\}|v1/templates/\{name\}/builds$|^POST .*v1/sandboxes/\{sandbox\}$"
)
# Values for the path parameters that no organisation owns. Every other parameter must name one of
# the victim's resources.
STAND_INS = {"port": "80", "tag": "latest", "sha256": "0" * 64, "hash": "0" * 64}
STAND_INS |= dict.fromkeys(
    ("key", "node", "pool", "rule", "delivery", "expiry", "signature"), str(uuid.uuid4())
)


class Tenant:
    """An organisation with every kind of credential."""

    def __init__(self, server):
        self.server, self.login = server, server.new_org()
        self.user = self.login.get("/auth/v1/me").expect(200)["user"]
        self.native, self.e2b = self.key("native"), self.key("ecw")

    def key(self, surface):
        body = {"name": surface, "allowed_surfaces": [surface], "user_id": self.user["id"]}
        made = self.server.api.post(f"{ADMIN}/orgs/{self.user['org_id']}/api-keys", body)
        return self.server.client(made.expect(201)["secret"])

    def populate(self):
        """Creates one of each resource that a path can name, in the native API and in E2B's."""
        api, e2b = self.native, self.e2b
        build = {"dockerfile": "FROM template://seed\nENV A=b"}
        job = api.post("/v1/templates/theirs/builds", build).json["job_id"]
        release = until(lambda: api.get("/v1/templates/theirs").json.get("variants"), "the build")[
            0
        ]
        policy = {"egress": {"default_action": "deny"}, "record": "theirs"}
        recorded = {"template": "seed", "network_policy": policy}
        created = api.succeed(api.post("/v1/sandboxes", recorded))
        path = f"/v1/sandboxes/{created['target_id']}"
        saved = api.succeed(api.post(f"{path}:checkpoint", {"name": "kept"}))
        self.session = api.post(f"{path}/commands", {"command": ["sleep", "1000"]}).expect(201)
        reader = Client(self.server.data_plane_url, self.session["attach"]["token"])
        reader.events("GET", self.session["attach"]["events_url"]).next("process_started")
        secret = {"provider": "inline", "secret": "hidden", "request_id": str(uuid.uuid4())}
        self.box = Box(self.server, e2b.post("/v2/sandboxes", {"templateID": "seed"}).expect(201))
        volume = e2b.post("/volumes", {"name": "theirs-too"}).expect(201)
        self.volume_token = volume["token"]
        # It is disabled, so nothing is ever sent to it.
        hook = {"url": "https://hooks.test", "enabled": False, "signatureSecret": "hidden"}
        self.ids = {
            "webhook": e2b.post("/events/webhooks", hook).expect(201)["id"],
            "sandbox": created["target_id"],
            "operation": created["id"],
            "snapshot": saved["result"]["controller_response"]["snapshot_id"],
            "session": self.session["session_id"],
            "process": self.session["process_id"],
            "credential": api.post("/v1/credential-references", secret).json[
                "credential_reference_id"
            ],
            "secret": e2b.post("/secrets", {"name": "theirs", "value": "hidden"}).json["secretID"],
            "volume": volume["volumeID"],
            "name": "theirs",
            "recording": "theirs",
            "job": job,
            "build": job,
            "release": release["id"],
            "org": self.user["org_id"],
            "user": self.user["id"],
        }
        return self

    def resources(self):
        sandbox = f"sandboxes/{self.ids['sandbox']}"
        lists = [
            "sandboxes",
            "templates",
            "volumes",
            "recordings",
            "credential-references",
            "webhooks",
        ]
        lists += [f"{sandbox}/{part}" for part in ("snapshots", "sessions", "processes", "ports")]
        # Timestamps are removed, because some of them are updated a while after use.
        texts = (self.native.get(f"/v1/{path}").body for path in lists)
        return [re.sub(rb'"\w+_at":("[^"]*"|null)', b"", text) for text in texts]


@pytest.fixture(scope="module")
def tenants(server):
    victim, stranger = Tenant(server).populate(), Tenant(server)
    yield victim, stranger
    for tenant in (victim, stranger):
        for sandbox in tenant.native.get("/v1/sandboxes").json["data"]:
            tenant.native.succeed(tenant.native.delete(f"/v1/sandboxes/{sandbox['id']}"))
    victim.e2b.delete(f"/volumes/{victim.ids['volume']}").expect(204)


def attempt(server, route, victim, token, **instead):
    values = STAND_INS | victim.ids | instead
    if route["api"] == "ecw":
        values["sandbox"] = victim.box.id
    path = re.sub(r"\{(\w+)\}", lambda name: values[name[1]], route["path"])
    client = Client(
        server.data_plane_url if route["guard"] == "attachment" else server.api.url, token
    )
    body = next(body for pattern, body in BODIES.items() if re.search(pattern, route["path"]))
    method = route["method"].replace("*", "GET")
    query = "?path=/x" if re.search(r"/files/|/volumecontent/|/patch$", path) else ""
    return client.request(
        method, path.removesuffix("/*") + query, None if method in ("GET", "DELETE") else body
    )


def test_no_route_takes_a_missing_wrong_or_foreign_credential(server, tenants):
    victim, stranger = tenants
    before = victim.resources()
    role = {"role": "organization_admin"}
    server.api.request("PUT", f"{ADMIN}/users/{stranger.user['id']}/role", role).expect(200)
    managing = server.api.get(f"{ADMIN}/cluster").json["managing_org_id"]
    member = {"email": f"{uuid.uuid4()}@example.test", "password": PASSWORD}
    server.api.post(f"{ADMIN}/orgs/{managing}/users", member).expect(201)
    created = stranger.native.succeed(stranger.native.post("/v1/sandboxes", {"template": "seed"}))
    theirs = stranger.native.post(
        f"/v1/sandboxes/{created['target_id']}/commands", {"command": ["true"]}
    )

    own_volume = stranger.e2b.post("/volumes", {"name": "own"}).expect(201)

    never = [None, "made-up", victim.box.token]
    attachment, volume = victim.session["attach"]["token"], victim.volume_token
    wrong_kinds = {
        "native": [attachment, volume, victim.e2b.token],
        "ecw": [attachment, volume, victim.native.token],
        "auth": [attachment, victim.native.token, victim.e2b.token],
        "admin": [
            attachment,
            victim.native.token,
            stranger.login.token,
            server.log_in(member["email"]).token,
        ],
        "attachment": [victim.native.token, theirs.json["attach"]["token"]],
        "signature": [attachment, stranger.e2b.token, own_volume["token"]],
    }
    routes, faults = server.api.get(f"{ADMIN}/routes").expect(200), []
    assert len(routes) > 250
    for route in routes:
        name = f"{route['method']} {route['path']}"
        if route["guard"] == "none":
            assert re.fullmatch(OPEN, route["path"]), f"{name} is open to anyone"
            continue
        kind = route["api"] if route["guard"] == "account" else route["guard"]
        for token in never + wrong_kinds[kind]:
            reply = attempt(server, route, victim, token)
            # The data plane responds 400 to a token of the wrong format.
            if reply.status not in (401, 403, *([400] if kind == "attachment" else [])):
                faults.append((name, token, reply.status, reply.body))
        if kind not in ("native", "ecw"):
            continue
        reply = attempt(
            server, route, victim, (stranger.e2b if kind == "ecw" else stranger.native).token
        )
        if "{" in route["path"] and not re.search(BY_OWN_NAME, name):
            if reply.status != 404:
                faults.append((name, "a stranger", reply.status, reply.body))
        elif reply.status >= 500 or any(
            value.encode() in reply.body for key, value in victim.ids.items() if key != "name"
        ):
            faults.append((name, "a stranger", reply.status, reply.body))
        if kind == "native" and re.search(r"\{sandbox\}.*\{(session|snapshot|process)", name):
            own = created["target_id"]
            reply = attempt(server, route, victim, stranger.native.token, sandbox=own)
            if reply.status != 404:
                faults.append((name, "a stranger's own sandbox", reply.status, reply.body))
    stranger.e2b.delete(f"/volumes/{own_volume['volumeID']}").expect(204)
    assert not faults, "\n".join(map(str, faults))
    assert victim.resources() == before


@pytest.mark.parametrize(("method", "path"), ENVD)
def test_e2b_traffic_needs_that_sandboxs_own_token(server, tenants, method, path):
    victim, stranger = tenants
    other = stranger.e2b.post("/v2/sandboxes", {"templateID": "seed"}).expect(201)
    for token in (None, other["envdAccessToken"], victim.e2b.token):
        headers = {"E2b-Sandbox-Id": victim.box.id} | ({"X-Access-Token": token} if token else {})
        assert (
            Client(server.data_plane_url).request(method, path, {}, headers=headers).status == 401
        )
    stranger.e2b.delete(f"/sandboxes/{other['sandboxID']}").expect(204)
