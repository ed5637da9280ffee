"""TLS interception, and credentials that the gateway injects without the guest seeing them."""

import json
import subprocess

import pytest

from harness import packages, pools, until
from harness.egress import SECRET, basic, injecting, log_of, probe, register
from harness.internet import OTHER, SHARED

PATH = "/v1/credential-references"


@pytest.fixture(scope="module")
def box(server, all_sites):
    all_sites.login = basic(SECRET)
    return server.create(network_policy=injecting(register(server.api)))


@pytest.mark.engine
def test_curl_python_and_apt_trust_the_gateway(sites, box):
    url = "https://good.test/private/file"
    box.output(f"curl -fsS {url} && /usr/lib/apt/apt-helper download-file {url} /tmp/got")
    box.output(["python3", "-c", f"import urllib.request; urllib.request.urlopen('{url}')"])
    assert [request[3] for request in sites.requests] == [sites.login] * 3


@pytest.mark.engine
def test_a_pooled_sandbox_gets_its_own_policy_and_credentials(sites, new_server, settings):
    server = new_server(env=settings).start()
    pools.filled(server.api, 2)
    waiting = pools.slots(server)
    sites.login = basic(SECRET)
    allowed = server.create(network_policy=injecting(register(server.api)))
    closed = server.create()
    assert {allowed.id, closed.id} == waiting
    fetch = "curl -fsS https://good.test/private/file"
    assert closed.run(fetch).exit["exit_code"] != 0
    allowed.output(fetch)
    assert [request[3] for request in sites.requests] == [sites.login]


def test_git_clone_takes_one_line(sites, server):
    sites.publish_repository({"README": "private words\n"})
    sites.login = basic(SECRET)
    added = server.cli(
        "credential",
        "add",
        "repo",
        "--preset",
        "git",
        "--host",
        "good.test",
        "--username",
        "me",
        input=f"\ufeff{SECRET}\r\n",
    )
    assert added.returncode == 0, added.stderr
    clone = "git clone -q https://good.test/private/repo.git && cat repo/README"
    result = server.cli("run", "--credential", "repo", "--", "sh", "-c", clone)
    assert result.stdout == "private words\n", result.stderr
    assert "POST" in [request[0] for request in sites.requests]

    assert server.cli("credential", "rotate", "repo", input="no longer right").returncode == 0
    assert server.cli("run", "--credential", "repo", "--", "sh", "-c", clone).returncode != 0
    assert "good.test" in server.cli("credential", "list").stdout
    assert server.cli("credential", "delete", "repo").returncode == 0
    assert "no credential" in server.cli("run", "--credential", "repo", "--", "true").stderr


def test_pip_installs_from_a_private_index(box):
    install = f"{packages.install_pip(box)} https://good.test/private/simple"
    assert box.output(f"{install} && python3 lib/hello.py") == "installed\n"


def test_bodies_events_and_websockets_stream(sites, box):
    upload = "head -c 64M /dev/urandom | tee big | curl -fsS -X POST -T - https://good.test/private/upload"
    size, theirs, ours, _ = box.output(f"{upload}; sha1sum big; rm big").split()
    assert (int(size), theirs) == (64 << 20, ours)

    events = box.start("curl -sSN https://good.test/events").until_output(b"one")
    sites.gate.set()
    assert events.finish().stdout == b"data: one\n\ndata: two\n\n"
    hello = (
        "get('good.test', more='Connection: Upgrade\\r\\nUpgrade: websocket\\r\\n') + b'frame\\n'"
    )
    assert probe(box, f"say('good.test', 443, {hello}, sni='good.test')").endswith(
        "\r\n\r\nFRAME\n"
    )
    assert (
        box.output(
            "curl -sSI https://good.test/zeros/9 https://good.test/zeros/9 | grep -ci 'length: 9'"
        )
        == "2\n"
    )


def test_a_secret_goes_only_to_its_host_path_and_method(sites, box):
    paths = [
        "privateer",
        "private/../x",
        "private/%2e%2E/x",
        "private/..%2fx",
        "private/%252e%252e/x",
        "x?/private",
    ]
    box.output(
        "".join(f"curl -sS --path-as-is 'https://good.test/{path}';" for path in paths)
        + "curl -sS -X PUT https://good.test/private/x; curl -sS good.test/private/x https://other.test/private/x"
    )
    assert [request[3] for request in sites.requests] == [None] * (len(paths) + 3)

    sites.forget()
    for sni, named in [("other.test", "good.test"), ("good.test", "evil.test")]:
        assert probe(
            box, f"say('{sni}', 443, get('{named}', '/private/x'), sni='{sni}')"
        ).startswith("HTTP/1.1 403")
    assert probe(
        box, "say('good.test', 443, b'\\0no http\\r\\n\\r\\n', sni='good.test')"
    ).startswith("HTTP/1.1 400")
    assert sites.connections == []
    # A request goes to its name's own address, wherever the guest has sent it.
    probe(box, f"say('{OTHER}', 443, get('good.test', '/private/x'), sni='good.test')")
    assert [request[3] for request in sites.requests] == [sites.login]
    assert (OTHER, 443) not in sites.connections


def test_a_site_that_cannot_prove_its_name_gets_nothing(sites, api, create):
    sandbox = create(network_policy=injecting(register(api), host="forged.test"))
    assert "hostname mismatch" in sandbox.output("curl -sS https://forged.test/private/x").lower()
    assert sites.requests == []


def test_an_exemption_is_not_intercepted_and_grants_nothing(sites, api, create):
    exempt = [{"domain": "good.test", "port": 443}, {"domain": "evil.test"}]
    sandbox = create(network_policy=injecting(register(api), tls_interception_exemptions=exempt))
    assert "issuer: CN=sites" in sandbox.output("curl -vk https://good.test/private/x 2>&1")
    assert (
        sandbox.run(f"curl -fk --resolve evil.test:443:{SHARED} https://evil.test").exit[
            "exit_code"
        ]
        != 0
    )
    assert sites.requests == [("GET", "good.test", "/private/x", None)]


def test_the_secret_is_masked_and_is_nowhere_in_the_clear(server, box):
    answer = box.output(
        "curl -sSi --compressed https://good.test/private/echo | tee /dev/shm/seen seen"
    )
    stars = "Basic " + "*" * len(basic(SECRET).split()[1])
    assert f"x-seen: {stars}" in answer
    assert json.loads(answer.splitlines()[-1]) == [stars, "*" * len(SECRET)]

    box.checkpoint()
    shown = json.dumps(
        [
            server.api.get(PATH).expect(200),
            log_of(box),
            server.api.get(f"{box.path}/network-policy").expect(200),
        ]
    )
    (server.home / "shown").write_text(shown)
    (server.home / "control").write_text(SECRET)
    needles = f"{SECRET}\n{basic(SECRET).split()[1]}"
    # tar -S skips the holes in the sparse disk files, which would take minutes to read.
    holds = 'tar -cSf - "$f" 2>/dev/null | grep -qaF "$1" && echo "$f"'
    search = ["sh", "-c", f'for f in $(find "$0" -type f -links 1); do {holds}; done; true']
    assert subprocess.check_output([*search, server.home, needles], text=True).split() == [
        str(server.home / "control")
    ]


def test_references_are_idempotent_private_and_kept_while_in_use(sites, server, api, create):
    body = {
        "provider": "inline",
        "request_id": "once",
        "secret": "first secret",
        "hosts": ["good.test"],
    }
    reference = api.post(PATH, body).expect(201)["credential_reference_id"]
    assert api.post(PATH, body).expect(201) == {"credential_reference_id": reference}
    api.post(PATH, body | {"secret": "another"}).error(409, "idempotency_conflict")
    assert (
        "two"
        not in api.post(PATH, body | {"secret": "one\r\ntwo: x"}).error(400, "invalid_request")[
            "message"
        ]
    )
    api.post(PATH, body | {"surprise": 1}).error(422, "invalid_request")
    api.post(PATH, {"provider": "file", "request_id": "f", "file": "token"}).error(403, "forbidden")

    stranger = server.new_org()
    stranger.post(
        "/v1/sandboxes", {"template": "seed", "network_policy": injecting(reference)}
    ).error(400, "invalid_request")
    stranger.post(f"{PATH}/{reference}:rotate", {"secret": "mine"}).error(404, "not_found")
    api.post(
        "/v1/sandboxes", {"template": "seed", "network_policy": injecting(reference, "other.test")}
    ).error(400, "invalid_request")

    sandbox = create(network_policy=injecting(reference))
    api.post(f"{PATH}/{reference}:rotate", {"secret": "second secret"}).expect(200)
    sandbox.output("curl -sS -H 'Authorization: own' https://good.test/private/x")
    assert sites.requests[-1][3] == "second secret"
    api.delete(f"{PATH}/{reference}").error(412, "failed_precondition")
    sandbox.delete()
    api.delete(f"{PATH}/{reference}").expect(204)


def test_only_a_policy_keeps_a_credential_from_being_deleted(api, create):
    reference = register(api)
    create(metadata={"credential_reference_id": reference})
    api.post("/v1/templates", {"name": "holder", "network_policy": injecting(reference)})
    refusal = api.delete(f"{PATH}/{reference}").error(412, "failed_precondition")
    assert "template 'holder'" in refusal["message"]
    api.delete("/v1/templates/holder")
    api.delete(f"{PATH}/{reference}").expect(204)


def test_a_secret_in_a_file_follows_that_file(sites, new_server, settings, tmp_path):
    server = new_server("--credentials-dir", tmp_path, env=settings).start()
    server.api.post(PATH, {"provider": "file", "request_id": "r", "file": "../x"}).error(
        400, "invalid_request"
    )
    sandbox = server.create(
        network_policy=injecting(register(server.api, None, provider="file", file="token"))
    )

    def status():
        return sandbox.output("curl -so /dev/null -w '%{http_code}' https://good.test/private/x")

    assert (status(), sites.connections) == ("403", [])
    sites.login = basic(SECRET)
    (tmp_path / "token").write_text(SECRET + "\r\n")
    until(lambda: status() == "200", "the file to be read")
    assert "is missing, invalid or out of reach" in server.cli("egress", "log", sandbox.id).stdout


@pytest.mark.parametrize(
    ("secret", "cause"),
    [
        ("Bearer abcdef", "adds the scheme"),
        (" abcdef", "stray space"),
        ("abc def", "stray space"),
        ("abcdef\u00a0", "outside ASCII"),
    ],
)
def test_a_badly_pasted_secret_is_refused_with_the_cause(server, secret, cause):
    refusal = server.cli("credential", "add", "pasted", "--host", "good.test", input=secret).stderr
    assert cause in refusal
    assert "abc" not in refusal
    reference = register(server.api, scheme="bearer")
    assert (
        cause
        in server.api.post(f"{PATH}/{reference}:rotate", {"secret": secret}).error(
            400, "invalid_request"
        )["message"]
    )
