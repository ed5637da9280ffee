"""What the steps of a build can reach."""

import hashlib

import pytest

from harness.egress import policy
from harness.images import build_with


def test_steps_reach_the_internet_unless_the_build_has_a_policy(server, sites):
    def build(**fields):
        dockerfile = "FROM template://seed\nRUN curl -fsS -m 20 http://good.test/"
        return build_with(server.api, "fetcher", dockerfile=dockerfile, force=True, **fields)

    assert build()["error"] is None
    assert build(network_policy=policy("good.test"))["error"] is None
    assert "exited with code" in build(network_policy=policy("other.test"))["error"]


def test_a_step_can_give_up_the_network(server, sites):
    dockerfile = "FROM template://seed\nRUN --network=none ! curl -sS -m 20 http://good.test/"
    assert build_with(server.api, "offline", dockerfile=dockerfile)["error"] is None
    assert sites.lookups == []


@pytest.mark.engine
def test_add_fetches_a_url_under_the_builds_policy(server, sites):
    def error_of(line, rules):
        dockerfile = f"FROM scratch AS bare\n{line}\nFROM template://seed\nCOPY --from=bare /d /d"
        return build_with(server.api, "added", dockerfile=dockerfile, network_policy=rules)["error"]

    line = "ADD https://good.test/to/http://other.test/zeros/300000 /d/"
    assert "policy does not allow 'other.test'" in error_of(line, policy("good.test"))
    assert [host for _, host, _, _ in sites.requests] == ["good.test"]
    assert error_of(line, policy("good.test", "other.test", tls_interception="on")) is None
    box = server.create(template="added")
    assert box.output("stat -c '%n %s %a' /d/*") == "/d/300000 300000 600\n"


def test_add_checks_what_it_fetches(server, sites):
    def error_of(arguments, **fields):
        dockerfile = f"FROM scratch\nADD {arguments} /file"
        return build_with(server.api, "checked", dockerfile=dockerfile, **fields)["error"]

    checksum = f"sha256:{hashlib.sha256(bytes(3)).hexdigest()}"
    for _ in range(2):
        assert error_of(f"--checksum={checksum} https://good.test/zeros/3") is None
    assert len(sites.requests) == 1
    assert "not the one that --checksum" in error_of(f"--checksum={checksum} http://good.test/4")
    assert "401 Unauthorized" in error_of("http://a:b@good.test/private/file")
    assert "TLS failed" in error_of("https://forged.test/")
    assert "cannot fetch" in error_of("http://private.good.test/")
    assert "network policy" in error_of("http://good.test/", network_policy=policy())
