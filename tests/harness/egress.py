"""Helpers shared by the tests of the egress gateway."""

import ast
import base64
import uuid

from harness import REPO

PROBE = (REPO / "tests/harness/guest_probe.py").read_text()
SECRET = "s3cret-" + uuid.uuid4().hex


def place(text):
    if text[0].isdigit():
        return {"cidr" if "/" in text else "ip": text}
    return {"wildcard_domain" if text[0] == "*" else "domain": text}


def policy(*allow, deny=(), default="deny", **more):
    return {
        "egress": {
            "default_action": default,
            "allow": list(map(place, allow)),
            "deny": list(map(place, deny)),
        }
    } | more


def set_policy(sandbox, document):
    api = sandbox.server.api
    api.succeed(
        api.request("PATCH", sandbox.path, {"network_policy": {"mode": "set", "policy": document}})
    )


def probe(sandbox, expression):
    """Evaluates `expression` as root in the guest, with guest_probe.py's functions in scope."""
    return ast.literal_eval(
        sandbox.output(["python3", "-c", f"{PROBE}\nprint(repr(({expression})))"], user="root")
    )


def log_of(sandbox):
    return sandbox.server.api.get(f"{sandbox.path}/egress-log?limit=1000").expect(200)["data"]


def basic(secret, user="me"):
    return "Basic " + base64.b64encode(f"{user}:{secret}".encode()).decode()


def register(api, secret=SECRET, **fields):
    body = {
        "provider": "inline",
        "request_id": str(uuid.uuid4()),
        "secret": secret,
        "scheme": "basic",
        "username": "me",
    }
    return api.post("/v1/credential-references", body | fields).expect(201)[
        "credential_reference_id"
    ]


def injecting(reference, host="good.test", others=("other.test", "forged.test"), **more):
    rule = {
        "rule_id": "private",
        "destination": {"exact_host": host, "path_prefix": "/private"},
        "supported_http_methods": ["GET", "POST"],
        "credential_header_bindings": [
            {"header_name": "Authorization", "credential_reference_id": reference}
        ],
    }
    return policy(
        "good.test",
        *others,
        tls_interception="on",
        network_credential_rules=[rule],
        **more,
    )
