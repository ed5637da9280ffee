"""What the steps of a build can reach."""

from harness.egress import policy
from harness.images import build_with


def test_steps_reach_the_internet_unless_the_build_has_a_policy(server, sites):
    def build(**fields):
        dockerfile = "FROM template://seed\nRUN curl -fsS -m 20 http://good.test/"
        return build_with(server.api, "fetcher", dockerfile=dockerfile, force=True, **fields)

    assert build()["error"] is None
    assert build(network_policy=policy("good.test"))["error"] is None
    assert "exited with code" in build(network_policy=policy("other.test"))["error"]
