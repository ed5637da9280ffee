"""Federated subjects (identities from an outside system), and the operator's profiles."""

import json
import time

import pytest

from harness.client import Client
from harness.egress import policy

PROFILES = {
    "usual": {"default": True, "allow": [{"domain": "good.test"}]},
    "extra": {"allow": [{"domain": "other.test"}]},
}


def subject(user, **more):
    return {
        "x-space-federated-org-id": "outside",
        "x-space-federated-user-id": user,
        "x-space-federated-service-grant": "opaque",
        "x-space-federated-service-grant-expires-at": str(int(time.time()) + 600),
        "Prefer": "wait=100",
    } | {name.replace("_", "-"): value for name, value in more.items()}


def test_a_subject_has_its_own_sandboxes_keys_and_profiles(new_server, settings):
    server = new_server(env=settings | {"SPACE_EGRESS_PROFILES": json.dumps(PROFILES)}).start()
    org = server.api.get("/admin/api/v1/orgs").expect(200)[0]["id"]
    issued = server.api.post(
        f"/admin/api/v1/orgs/{org}/api-keys", {"name": "broker", "allowed_surfaces": ["native"]}
    ).expect(201)
    server.restart("--federation-key", issued["api_key"]["id"])
    broker = Client(server.api.url, issued["secret"])

    def create(headers):
        return broker.post("/v1/sandboxes", {"template": "seed"}, key="same", headers=headers)

    def allowed(sandbox, headers):
        document = broker.get(f"/v1/sandboxes/{sandbox}/network-policy", headers=headers).expect(
            200
        )
        return [entry["domain"] for entry in document["egress"]["allow"]]

    first = create(subject("first")).expect(202)["sandbox_id"]
    second = create(subject("second", X_Space_Egress_Profiles="+extra -usual")).expect(202)[
        "sandbox_id"
    ]
    own = create({"X-Space-Egress-Profiles": "+extra"}).expect(202)["sandbox_id"]
    assert (allowed(first, subject("first")), allowed(second, subject("second"))) == (
        ["good.test"],
        ["other.test"],
    )
    broker.get(f"/v1/sandboxes/{own}/network-policy").error(404, "not_found")
    broker.get(f"/v1/sandboxes/{first}", headers=subject("second")).error(404, "not_found")
    assert [sandbox.id for sandbox in server.sandboxes()] == [own]
    assert len(server.api.get("/admin/api/v1/orgs").expect(200)) == 1

    create(subject("first", X_Space_Egress_Profiles="+extra")).error(409, "idempotency_conflict")
    for header in ("+none", "+extra  -usual", "extra", "+extra -extra"):
        create(subject("third", X_Space_Egress_Profiles=header)).error(400, "invalid_request")
    create(subject("third", x_space_federated_service_grant_expires_at="1")).error(
        400, "invalid_request"
    )
    broker.get("/v1/credential-references", headers=subject("first")).error(403, "forbidden")
    server.api.get("/v1/sandboxes", headers=subject("first")).error(403, "forbidden")

    server.restart(env=settings)
    broker.url = server.api.url
    broker.post(f"/v1/sandboxes/{first}:fork", headers=subject("first")).error(
        503, "service_unavailable"
    )


def test_profiles_and_exemptions_can_be_for_everyone(new_server, settings):
    env = {
        "SPACE_EGRESS_PROFILES": json.dumps(PROFILES),
        "SPACE_TLS_INTERCEPTION_EXEMPTIONS": '[{"domain": "good.test"}]',
    }
    server = new_server("--egress-profiles-for-all", env=settings | env).start()
    sandbox = server.create(network_policy=policy(tls_interception="on"))
    assert "issuer: CN=sites" in sandbox.output("curl -vk https://good.test 2>&1")


@pytest.mark.parametrize(
    ("name", "value", "named"),
    [
        (
            "SPACE_EGRESS_PROFILES",
            '{"ci": {"allow": [{"wildcard_domain": "*.a.test"}]}}',
            ".ci.allow",
        ),
        ("SPACE_EGRESS_PROFILES", '{"CI": {"allow": [{"domain": "a.test"}]}}', ".CI"),
        ("SPACE_TLS_INTERCEPTION_EXEMPTIONS", "[]", ""),
    ],
)
def test_a_bad_setting_stops_the_start_and_is_named(new_server, name, value, named):
    server = new_server()
    result = server.cli(*server.arguments(), env={name: value})
    assert result.returncode == 1
    assert name + named in result.stderr
