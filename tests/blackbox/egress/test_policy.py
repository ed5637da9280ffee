"""Network policies: which traffic the gateway lets out of a sandbox."""

import os
import signal
from pathlib import Path

import pytest

from harness import host, until
from harness.egress import PROBE, log_of, policy, probe, set_policy
from harness.internet import NODE, OTHER, PRIVATE, RESOLVER, SHARED

EMPTY = "0 da39a3ee5e6b4b0d3255bfef95601890afd80709\n"
REFUSED = (5, 0)


@pytest.fixture(scope="module")
def good(server):
    sandbox = server.create(network_policy=policy("good.test", "*.good.test", deny=["evil.test"]))
    assert probe(sandbox, "ask('good.test')") == (0, 1)
    return sandbox


def reaches(sandbox, url):
    return sandbox.run(["curl", "-fsSk", url]).exit["exit_code"] == 0


@pytest.mark.engine
def test_an_allowed_name_is_reached_before_and_after_a_suspend(sites, create):
    sandbox = create(network_policy=policy("good.test"))
    footprint = host.Footprint(sandbox)
    assert sandbox.output("curl -sS good.test; curl -sSk https://good.test") == EMPTY * 2
    assert not reaches(sandbox, "evil.test")
    sandbox.suspend()
    footprint.assert_gone()
    sandbox.do("wake")
    assert sandbox.output("curl -sS good.test/zeros/5000000 | wc -c") == "5000000\n"
    assert set(sites.lookups) == {"good.test"}

    log = log_of(sandbox)
    assert {(entry["protocol"], entry["verdict"]) for entry in log} == {
        ("dns", "allow"),
        ("http", "allow"),
        ("https", "allow"),
        ("dns", "deny"),
    }
    assert next(entry for entry in log if entry["verdict"] == "deny")["allow_with"] == {
        "domain": "evil.test"
    }
    assert (log[-1]["address"], log[-1]["rule"]) == (SHARED, 'allow {"domain":"good.test"}')
    stats = sandbox.server.api.get(f"{sandbox.path}/stats").expect(200)
    assert stats["bytes_forwarded"] >= log[-1]["received_bytes"] > 5_000_000
    assert (stats["net_gateway_reachable"], stats["tcp_total_connections"]) == (True, 3)


def test_dns_is_ours_wherever_it_is_sent(sites, good):
    for how in ("", ", tcp=True", f", server='{RESOLVER}'", f", server='{RESOLVER}', tcp=True"):
        names = [
            "A.b.GOOD.test",
            "secret.other.test",
            "good.test.other.test",
            "notgood.test",
            "a b.good.test",
        ]
        assert probe(good, f"[ask(name{how}) for name in {names}]") == [(0, 1), *[REFUSED] * 4]
    assert probe(good, "ask('good.test', 28), ask('good.test', 65), ask('other.test', 16)") == (
        (0, 0),
        (0, 0),
        REFUSED,
    )
    assert set(sites.lookups) == {"a.b.good.test"}
    assert probe(good, "ask('long.good.test'), ask('none.good.test')") == ((0, 1), (3, 0))


def test_services_text_and_mail_records_are_answered_for_allowed_names(sites, create, good):
    sandbox = create(network_policy=policy("good.test"))
    asked = "ask('_mongodb._tcp.good.test', 33), ask('good.test', 16), ask('good.test', 15)"
    assert probe(sandbox, asked) == ((0, 1),) * 3
    sites.forget()
    names = ["_mongodb._tcp.other.test", "secret._tcp.good.test", f"_{'x' * 40}._tcp.good.test"]
    assert probe(sandbox, f"[ask(name, 33) for name in {names}]") == [REFUSED] * 3
    assert probe(sandbox, "ask('_secret._tcp.good.test', 16)") == REFUSED
    assert sites.lookups == []
    assert probe(good, "ask('a.b.good.test', 16), ask('a.b.good.test', 16, tcp=True)") == (
        "truncated",
        (0, 5),
    )


def test_a_cached_address_and_the_log_survive_a_restart_and_a_fork(sites, new_server, settings):
    server = new_server(env=settings).start()
    sandbox = server.create(network_policy=policy("*.good.test", "other.test"))
    assert probe(sandbox, "ask('a.b.good.test'), ask('evil.test')") == ((0, 1), REFUSED)
    log = log_of(sandbox)
    server.restart()
    query = f"(p := dial('{SHARED}', 5432), p.send(b'ping\\n'), p.recv(9))[2]"
    assert probe(sandbox, query) == probe(sandbox.fork(1)[0], query) == b"+ping\n"
    sandbox.suspend()
    server.restart()
    assert log_of(sandbox)[:2] == log
    assert log_of(sandbox)[2]["received_bytes"] == 6

    # This one has looked nothing up on this node, and its site has moved from the address.
    moved = server.create(network_policy=policy("*.good.test", "other.test"))
    sites.forget()
    assert (
        moved.output(f"curl -sS --resolve long.good.test:443:{OTHER} https://long.good.test")
        == EMPTY
    )
    assert probe(moved, query.replace(SHARED, OTHER)) == b"+ping\n"
    assert sites.connections[-2:] == [(SHARED, 443), (OTHER, 5432)]
    moved.delete()
    assert list(server.data_dir.glob(f"egress/{moved.id}*")) == []


def test_a_name_that_leads_somewhere_denied_is_denied(sites, good):
    assert (
        probe(good, "[ask(f'{name}.good.test') for name in ('private', 'node', 'alias')]")
        == [REFUSED] * 3
    )
    assert "platform" in probe(good, f"say('{PRIVATE}', 80, get('private.good.test'))")
    assert sites.connections == []


def test_a_shared_address_gives_no_way_to_its_other_sites(sites, good):
    here = f"'{SHARED}'"
    ambiguous = [
        "Content-Length: 4\r\nTransfer-Encoding: chunked\r\n",
        "Transfer-Encoding: gzip\r\nContent-Length: 4\r\n",
        "Content-Length: 4\r\nContent-Length: 5\r\n",
    ]
    answer = probe(good, f"say({here}, 80, get('other.test'))")
    assert answer.startswith("HTTP/1.1 403")
    assert 'add this to egress.allow: {"domain":"other.test"}' in answer
    for attempt in [
        f"say({here}, 80, get('evil.test'))",
        f"say({here}, 80, get({here}))",
        f"say({here}, 80, get('unresolved.good.test'))",
        f"say({here}, 80, get('good.test', 'http://other.test/'))",
        f"say({here}, 80, get('good.test', more='Host: other.test\\r\\n'))",
        f"say({here}, 80, get('good.test', more='Connection: host\\r\\n'))",
        *(f"say({here}, 80, get('good.test', more={lengths!r}))" for lengths in ambiguous),
        f"say({here}, 80, b'\\r\\n' + get('other.test'))",
        f"say({here}, 80, b'GET / HTTP/1.0\\r\\n\\r\\n')",
        f"say({here}, 25, get('other.test').lower())",
        f"say({here}, 443, get('other.test'), sni='other.test', verify=False)",
        f"say({here}, 443, get('other.test'), sni='', verify=False)",
        f"say({here}, 443, b'\\x16\\x03\\x01\\x00\\x05hello')",
        f"say('{OTHER}', 25, b'')",
    ]:
        assert probe(good, attempt)[:10] in ("cut", "HTTP/1.1 4"), attempt
        assert sites.connections == [], attempt


def test_every_request_on_a_connection_is_checked(sites, good):
    upgrade = "Connection: upgrade\\r\\nUpgrade: h2c\\r\\n"
    answers = probe(
        good, f"say('{SHARED}', 80, get('good.test', more='{upgrade}') + get('other.test'))"
    )
    assert [line[9:12] for line in answers.splitlines() if line.startswith("HTTP/")] == [
        "200",
        "403",
    ]
    assert [request[1] for request in sites.requests] == ["good.test"]


def test_a_site_may_speak_first_and_answer_a_half_close(good):
    talk = "p.recv(99), p.send(b'bye'), p.shutdown(socket.SHUT_WR), p.recv(99), p.recv(99)"
    assert probe(good, f"(lambda p: ({talk}))(dial('good.test', 25))") == (
        b"220 ready\n",
        3,
        None,
        b"BYE",
        b"",
    )
    eager = "p.send(b'SSH-2.0-OpenSSH_9 Debian\\r\\n'), p.recv(99)"
    assert probe(good, f"(lambda p: ({eager}))(dial('good.test', 25))")[1] == b"220 ready\n"


def test_other_protocols_fail_at_once(good):
    # The timeout makes Python poll the socket, because gVisor does not wake a blocking read on an
    # error.
    udp = f"p = socket.socket(type=2); p.settimeout(999); p.connect(('{SHARED}', 443))"
    udp += "; p.send(b'quic'); p.recv(9)"
    assert b"ConnectionRefusedError" in good.run(["python3", "-c", f"import socket; {udp}"]).stderr
    assert probe(good, "say('2001:db8::1', 80, b'')") == "cut"


def test_allowing_everything_opens_neither_the_node_nor_private_ranges(sites, new_server, settings):
    server = new_server(env=settings)
    server.addresses = ("0.0.0.0:8080", "0.0.0.0:8090")
    sandbox = server.start().create(
        network_policy=policy("0.0.0.0/0", default="allow", deny=[OTHER, "evil.test"])
    )
    urls = [
        f"{NODE}:8080/healthz",
        "169.254.0.22:8080/healthz",
        PRIVATE,
        OTHER,
        f"https://evil.test/ --resolve evil.test:443:{SHARED}",
    ]
    for url in urls:
        assert sandbox.run(f"curl -fsk {url}").exit["exit_code"] != 0, url
    assert sites.connections == []
    assert reaches(sandbox, SHARED)

    server.restart("--egress-allow-private", f"10.99.0.0/16,{NODE}/32")
    assert reaches(sandbox, PRIVATE)
    assert not reaches(sandbox, urls[0])


def test_an_update_cuts_what_it_no_longer_allows_and_a_bad_one_changes_nothing(api, create):
    sandbox = create()
    api.get(f"{sandbox.path}/network-policy").error(404, "not_found")
    assert not reaches(sandbox, "good.test")
    set_policy(sandbox, policy("GOOD.test.", "other.test", "203.0.113.77/28"))
    stored = api.get(f"{sandbox.path}/network-policy")
    assert stored.expect(200) == {"version": "v1"} | policy(
        "good.test", "other.test", "203.0.113.64/28", tls_interception="on"
    )
    assert len(stored.headers["etag"]) == 34

    def hold(name):
        script = f"{PROBE}\np = dial('{name}', 25); print(p.recv(99), flush=True); p.recv(99)"
        return sandbox.start(["python3", "-c", script]).until_output(b"ready")

    doomed, spared = hold("good.test"), hold("other.test")
    for bad, status, field in [
        (policy("good.test", "http://x.test"), 400, "egress.allow[1].domain"),
        (policy("1.2.3.4/33"), 400, "egress.allow[0].cidr"),
        (
            {"egress": {"default_action": "deny", "allow": [{"domain": "a.test", "port": 1}]}},
            422,
            "egress.allow[0].port",
        ),
        (policy(tls_intercept="on"), 422, "tls_intercept"),
    ]:
        refusal = api.request(
            "PATCH", sandbox.path, {"network_policy": {"mode": "set", "policy": bad}}
        )
        assert refusal.error(status, "invalid_request")["details"] == {
            "field": f"network_policy.policy.{field}"
        }
    assert api.get(f"{sandbox.path}/network-policy").headers["etag"] == stored.headers["etag"]

    set_policy(sandbox, policy("other.test"))
    assert b"ConnectionResetError" in doomed.finish().stderr
    assert api.get(f"{sandbox.path}/stats").expect(200)["tcp_active_connections"] == 1
    spared.close()


def test_a_new_deny_cuts_a_connection_whose_name_was_never_looked_at(create):
    sandbox = create(network_policy=policy(default="allow"))
    script = f"{PROBE}\np = dial('evil.test', 25); print(p.recv(99), flush=True); p.recv(99)"
    held = sandbox.start(["python3", "-c", script]).until_output(b"ready")
    set_policy(sandbox, policy(default="allow", deny=["evil.test"]))
    assert b"ConnectionResetError" in held.finish().stderr
    tunnel = f"say('{RESOLVER}', 3128, b'CONNECT NAME:80 HTTP/1.1\\r\\n\\r\\n' + get('x.test'))"
    assert probe(sandbox, tunnel.replace("NAME", "evil.test")) == "cut"


def test_what_is_not_quite_http_reaches_no_site_by_name(sites, good):
    assert probe(good, f"say('{SHARED}', 8000, b'\\x0b' + get('evil.test'))") == "cut"
    assert sites.requests == []
    flood = "'a:\\r\\n' * 5000"
    assert (
        probe(good, f"say('{SHARED}', 80, get('good.test', more={flood}))")[:12] == "HTTP/1.1 400"
    )


def test_the_operators_denies_beat_every_allow(server, api, create):
    sandbox = create(network_policy=policy(SHARED, "other.test", default="allow"))
    stranger = server.new_org()
    theirs = stranger.get("/auth/v1/me").expect(200)["org"]["id"]
    path = "/admin/api/v1/firewall-rules"
    rules = [
        api.post(path, body).expect(201)
        for body in (
            {"destination": {"domain": "other.test"}},
            {"destination": {"ip": SHARED}, "org_id": theirs},
        )
    ]
    assert (reaches(sandbox, "other.test"), reaches(sandbox, SHARED)) == (False, True)
    assert "firewall" in probe(sandbox, f"say('{OTHER}', 80, get('other.test'))")
    stranger.delete(f"{path}/{rules[1]['id']}").error(403, "forbidden")
    for rule in api.get(path).expect(200):
        api.delete(f"{path}/{rule['id']}").expect(204)
    assert reaches(sandbox, "other.test")


def test_gateways_are_unprivileged_and_one_that_dies_takes_no_other_with_it(new_server, settings):
    server = new_server(env=settings).start()
    first, second = (server.create(network_policy=policy("good.test")) for _ in range(2))

    def gateways():
        children = (
            pid
            for path in Path(f"/proc/{server.process.pid}/task").glob("*/children")
            for pid in host.read(path).split()
        )
        return [
            int(pid) for pid in children if host.read(f"/proc/{pid}/cmdline").endswith("gateway\0")
        ]

    statuses = {pid: host.status(pid) for pid in sorted(gateways())}
    assert len({status["Uid"] for status in statuses.values()}) == 2
    for status in statuses.values():
        assert "0" not in status["Uid"].split()
        assert (int(status["CapEff"], 16), status["NoNewPrivs"]) == (0, "1")
    doomed = max(statuses, key=lambda pid: statuses[pid]["Uid"])
    os.kill(doomed, signal.SIGSTOP)
    assert reaches(second, "good.test")
    os.kill(doomed, signal.SIGKILL)
    until(lambda: reaches(first, "good.test"), "the next gateway")


def test_limits_hold_for_each_sandbox(new_server, settings):
    server = new_server(
        "--egress-connections", "3", "--egress-lookups-per-second", "5", env=settings
    ).start()
    sandbox, neighbour = (
        server.create(network_policy=policy(SHARED, "good.test")) for _ in range(2)
    )
    held = f"[(p := dial('{SHARED}', 25), p.recv(99))[0] for _ in range(3)]"
    assert probe(sandbox, f"({held}, say('{SHARED}', 25, b''))[1]") == "cut"
    assert probe(sandbox, "{ask('good.test') for _ in range(10)}") == {(0, 1)}
    assert "limit: connections at once" in {entry["rule"] for entry in log_of(sandbox)}
    assert reaches(neighbour, "good.test")


def test_a_preset_follows_this_machines_settings(server):
    env = {"NPM_CONFIG_REGISTRY": "https://me:secret@Good.test:8443/npm/"}
    result = server.cli("run", "--allow", "npm,apt", "--", "curl", "-sS", "good.test", env=env)
    assert result.stdout == EMPTY, result.stderr


def test_a_company_proxy_carries_what_leaves(sites, new_server, settings):
    server = new_server(
        env=settings | {"SPACE_EGRESS_PROXY": f"http://me:p%40ss@{RESOLVER}:3128"}
    ).start()
    result = server.cli("run", "--allow", "good.test", "--", "curl", "-sS", "good.test")
    assert result.stdout == EMPTY
    assert sites.tunnels[0].startswith(f"CONNECT {SHARED}:80 ")
    assert "proxy-authorization: Basic bWU6cEBzcw==" in sites.tunnels[0]
