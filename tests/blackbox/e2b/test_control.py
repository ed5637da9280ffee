"""The behaviour of E2B's control API that its clients rely on."""

import json
import ssl
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from harness import internet, until
from harness.client import Client
from harness.e2b_wire import Box, control
from harness.images import build_with


def listed(server, query):
    reply = control(server).get(f"/v2/sandboxes?{query}")
    return [(each["sandboxID"], each["state"]) for each in reply.expect(200)], reply.headers[
        "X-Next-Token"
    ]


@pytest.mark.engine
def test_a_pause_shows_at_once_and_a_resume_keeps_the_token(server, make):
    box = make(metadata={"test": "pause"})
    pid = box.start("sleep 1000").next()["start"]["pid"]
    box.act("pause", 204)
    assert listed(server, "metadata=test%3Dpause") == ([(box.id, "paused")], None)
    assert box.envd("GET", "/health").status == 502
    box.act("pause", 409)
    box.act("timeout", 404, timeout=5)
    assert box.act("connect", 201, timeout=60)["envdAccessToken"] == box.token
    assert [each["pid"] for each in box.call("process.Process/List").expect(200)["processes"]] == [
        pid
    ]


def test_only_running_and_paused_are_ever_shown(server, make):
    box = make()
    native = f"/v1/sandboxes/{server.sandboxes()[0].id}"
    seen = set()
    for action in ("checkpoint", "suspend", "wake", "stop", "start"):
        operation = (
            f"/v1/operations/{server.api.post(f'{native}:{action}').expect(202)['operation_id']}"
        )
        until(
            lambda operation=operation: seen.add(dict(listed(server, "")[0])[box.id])
            or server.api.get(operation).json["completed_at"],
            action,
        )
    assert seen == {"running", "paused"}


def test_connect_only_extends_and_set_timeout_overwrites(make):
    box = make(timeout=600)
    end = box.info()["endAt"]
    box.act("connect", 200, timeout=10)
    assert box.info()["endAt"] == end
    box.act("timeout", 204, timeout=1)
    until(lambda: box.envd("GET", "/health").status == 502, "its end")


def test_it_pauses_and_resumes_by_itself_also_across_a_restart(new_server):
    server = new_server().start()
    box = Box.create(server, timeout=2, autoPause=True, autoResume={"enabled": True})
    box.output("echo kept > file")
    server.restart()
    until(lambda: box.info()["state"] == "paused", "the pause")
    assert (
        box.envd(
            "GET", "/files?path=file", headers={"X-Access-Token": box.token[:32] + "0" * 32}
        ).status
        == 401
    )
    assert box.info()["state"] == "paused"
    assert box.output("cat file") == "kept\n"
    assert box.info()["state"] == "running"


def test_a_pause_without_memory_boots_afresh(make):
    box = make()
    box.output("echo kept > file; sleep 1000 >/dev/null 2>&1 &")
    box.act("pause", 204, memory=False)
    box.act("connect", 201)
    assert box.output("cat file; pgrep sleep || echo none") == "kept\nnone\n"


@pytest.mark.engine
def test_copies_have_their_own_identity_and_a_snapshot_outlives_its_source(server, make):
    source = make(envVars={"KEPT": "yes"})
    source.output("echo state > file")
    (forked,) = (Box(server, result["sandbox"]) for result in source.act("fork", 201, count=1))
    snapshot = source.act("snapshots", 201, name="Team/Saved")["snapshotID"]
    source.kill()
    restored = make(templateID=snapshot)
    for copy in (forked, restored):
        assert copy.output("echo $E2B_SANDBOX_ID $KEPT; cat file") == f"{copy.id} yes\nstate\n"
    assert len({source.token, forked.token, restored.token}) == 3
    forked.kill()
    assert [control(server).delete(f"/templates/team/{snapshot}").status for _ in range(2)] == [
        204,
        404,
    ]


def test_listing_filters_and_pages(server, make):
    first, second = (make(metadata={"a b": "c&d"}) for _ in range(2))
    query = "limit=1&metadata=" + quote("a%2520b=c%2526d")
    page, token = listed(server, query)
    assert page + listed(server, f"{query}&nextToken={token}")[0] == [
        (second.id, "running"),
        (first.id, "running"),
    ]
    assert listed(server, f"{query}&nextToken={token}")[1] is None
    assert listed(server, f"{query}&order=asc")[0] == [(first.id, "running")]
    assert listed(server, f"{query}&template=unknown") == ([], None)
    assert control(server).get("/v2/sandboxes?nextToken=junk").status == 400
    assert "create_sandbox completed" in [
        entry["message"] for entry in control(server).get(f"/v2{first.path}/logs").json["logs"]
    ]


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"mcp": {}}, "mcp"),
        ({"iam": {"tokens": {}}}, "iam"),
        ({"timeout": 0}, "timeout"),
        ({"newRestriction": True}, "newRestriction"),
        ({"network": {"egressProxy": {"address": "proxy.test:1"}}}, "egressProxy"),
        ({"network": {"dnsServers": []}}, "dnsServers"),
        ({"network": {"allowOut": ["a.test"]}}, "allowOut"),
        ({"network": {"denyOut": ["a.test"]}}, "denyOut"),
        ({"volumeMounts": [{"name": "absent", "path": "/v"}]}, "volumeMounts"),
    ],
)
def test_what_cannot_be_honoured_is_named_and_not_to_be_retried(server, fields, named):
    reply = control(server).post("/sandboxes", {"templateID": "seed", **fields})
    assert (reply.expect(400)["code"], reply.headers["Should-Retry"]) == (400, "false")
    assert named in reply.json["message"]


def test_a_failed_or_repeated_create_leaves_no_extra_sandbox(server):
    before = {sandbox.id for sandbox in server.sandboxes()}
    assert control(server).post("/sandboxes", {"templateID": "absent"}).expect(404)["code"] == 404
    until(lambda: {sandbox.id for sandbox in server.sandboxes()} <= before, "the failed one to go")
    first, again = (
        control(server).post("/v2/sandboxes", {"templateID": "seed"}, key="once").expect(201)
        for _ in range(2)
    )
    assert first == again
    assert (
        control(server)
        .post("/v2/sandboxes", {"templateID": "base"}, key="once")
        .expect(409)["error_code"]
        == "idempotency_request_mismatch"
    )
    Box(server, first).kill()


def test_keys_and_organisations_hold(server, make, create):
    box, native = make(), create()
    assert (
        Client(server.api.url).get(box.path, headers={"X-API-Key": "e2b_wrong"}).expect(401)["code"]
        == 401
    )
    assert server.new_org().get(box.path).status == 404
    assert control(server).get("/teams", headers={"X-API-Key": "any"}).status == 501
    # A native sandbox's ports are private until they are opened.
    host = {"Host": f"8000-i{native.id[4:].replace('-', '')}.any.test"}
    assert (
        Client(server.data_plane_url).get("/", headers=host).expect(502)["message"]
        == "The sandbox was not found"
    )


def test_both_ports_speak_tls_with_our_certificate_or_the_operators(server, new_server, tmp_path):
    def health(url, roots):
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}),
            urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=roots)),
        )
        return opener.open(url.replace("http://127.0.0.1", "https://localhost") + "/healthz").read()

    for url in (server.api.url, server.data_plane_url):
        assert health(url, server.variables["SSL_CERT_FILE"]) == b"ok"
    own = internet.make_certificate(tmp_path, "own", "localhost")
    other = new_server("--tls-certificate", own).start()
    assert health(other.api.url, own) == b"ok"
    assert "SSL_CERT_FILE" not in other.variables


def test_connects_at_once_start_a_stopped_sandbox_once(server, make):
    box = make()
    box.act("pause", 204, memory=False)

    def connect_and_mark(index):
        assert control(server).post(f"{box.path}/connect", {}).status in (200, 201)
        return box.output("cat /proc/sys/kernel/hostname; echo >> /dev/shm/marks")

    with ThreadPoolExecutor() as pool:
        assert len(set(pool.map(connect_and_mark, range(4)))) == 1
    assert box.output("wc -l < /dev/shm/marks") == "4\n"


def test_a_template_outlives_a_wrong_tag_and_keeps_its_policy(server, make):
    api = control(server)
    built = build_with(server.api, "closed", dockerfile="FROM template://seed\nENV A=1")
    assert built["error"] is None
    closed = {"egress": {"default_action": "deny"}}
    assert (
        server.api.request("PATCH", "/v1/templates/closed", {"network_policy": closed}).status < 300
    )
    assert api.delete("/templates/closed:nosuchtag").status == 404
    wider = {"templateID": "closed", "network": {"denyOut": ["203.0.113.1"]}}
    assert "template's policy" in api.post("/sandboxes", wider).expect(400)["message"]
    box = make(templateID="closed")
    box.act("snapshots", 409, name="closed")
    copy = make(templateID=box.act("snapshots", 201)["snapshotID"])
    native = server.api.get(f"/v1/sandboxes/{copy.native_id}/network-policy").expect(200)
    assert native["egress"]["default_action"] == "deny"


def test_build_variables_reach_the_steps_and_the_start_command_only(server, make):
    assert not build_with(server.api, "own", dockerfile="FROM template://seed\nENV A=a B=b")[
        "error"
    ]
    api = control(server)
    reserved = api.post("/v3/templates", {"name": "with-token"}).expect(202)
    build = f"/templates/{reserved['templateID']}/builds/{reserved['buildID']}"
    steps = [
        {"type": "ENV", "args": ["TOKEN", "hidden", "B", "$B$A"]},
        {"type": "RUN", "args": ["echo $TOKEN $B > /tmp/step"]},
    ]
    start = {
        "startCmd": "echo $TOKEN $B > /tmp/start; sleep 1000",
        "readyCmd": "test -s /tmp/start",
    }
    api.post(f"/v2{build}", {"fromTemplate": "own", "steps": steps, **start}).expect(202)
    until(lambda: api.get(f"{build}/status").json["status"] in ("ready", "error"), "the build")
    seen = make(templateID="with-token").output("cat /tmp/step /tmp/start; echo $A $B [$TOKEN]")
    assert seen == "hidden ba\nhidden ba\na b []\n"


def test_a_volumes_token_stays_in_the_volume(server, make):
    volume = control(server).post("/volumes", {"name": "linked"}).expect(201)
    box = make(volumeMounts=[{"name": "linked", "path": "/mnt/v"}])
    box.output("cd /mnt/v; ln -s /etc out; ln -s /etc/passwd leak; echo 1 > f; ln -s . in")
    holder = Client(server.api.url, volume["token"])
    content = f"/volumecontent/{volume['volumeID']}/file?path="
    statuses = [holder.get(content + path).status for path in ("/out/passwd", "/leak", "/in/f")]
    assert statuses == [400, 400, 200]


@pytest.mark.parametrize("limit", ["sandboxes", "vcpu"])
def test_a_full_quota_is_refused_in_the_words_that_clients_wait_on(server, limit):
    user = server.new_org().get("/auth/v1/me").expect(200)["user"]
    org = f"/admin/api/v1/orgs/{user['org_id']}"
    key = {"name": "e2b", "allowed_surfaces": ["ecw"], "user_id": user["id"]}
    api = server.client(server.api.post(f"{org}/api-keys", key).expect(201)["secret"])
    server.api.request("PUT", f"{org}/quota", {limit: 1}).expect(200)
    wanted = {"templateID": "seed", "cpuCount": 1}
    first = api.post("/v2/sandboxes", wanted).expect(201)["sandboxID"]
    message = api.post("/v2/sandboxes", wanted).expect(429)["message"]
    assert "maximum number of concurrent" in message
    assert f"quota of {limit}" in message
    if limit == "vcpu":  # This would never fit, so a client must not wait.
        message = api.post("/v2/sandboxes", wanted | {"cpuCount": 2}).expect(429)["message"]
        assert "maximum number of concurrent" not in message
        assert "ask for less" in message
    api.delete(f"/sandboxes/{first}").expect(204)
    assert "doesn't exist" in api.get(f"/sandboxes/{first}").expect(404)["message"]


def test_each_line_of_the_log_is_json(server, box):
    logs = control(server).get(f"{box.path}/logs").expect(200)["logs"]
    assert logs
    for entry in logs:
        expected = {"level": "info", "logger": "sandbox", "message": entry["message"]}
        assert json.loads(entry["line"]) == expected


def test_an_old_client_that_asks_for_public_traffic_gets_a_real_host_name(server, make):
    def domain(box):
        old = {"User-Agent": "e2b-python-sdk/2.31.0"}
        return control(server).get(box.path, headers=old).expect(200)["domain"]

    assert domain(make()).startswith("x@")
    public = make(network={"allowPublicTraffic": True})
    assert domain(public).startswith("sbx.localhost:")
    control(server).request("PUT", f"{public.path}/network", {}).expect(204)
    assert domain(public).startswith("sbx.localhost:")


def test_the_retention_of_a_paused_sandbox_can_be_changed(server, make):
    def retain(box, seconds):
        body = {"pausedRetentionSeconds": seconds}
        return control(server).request("PUT", f"{box.path}/paused-retention", body).status

    box = make()
    for seconds in (3600, None):
        assert (retain(box, seconds), box.info()["pausedRetentionSeconds"]) == (204, seconds)
    assert retain(box, -1) == 400
    assert control(server).request("PUT", f"{box.path}/paused-retention", {}).status == 400
    assert retain(make(autoPause=True, autoPauseMemory=False), 3600) == 400
    box.act("pause", 204)
    assert retain(box, 1) == 204
    until(lambda: control(server).get(box.path).status == 404, "the deletion")
