"""What the tests of the gateway share."""

import ast

from harness import REPO

PROBE = (REPO / "tests/harness/guest_probe.py").read_text()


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
    """The value of an expression over guest_probe.py, as root in the guest."""
    return ast.literal_eval(
        sandbox.output(["python3", "-c", f"{PROBE}\nprint(repr(({expression})))"], user="root")
    )


def log_of(sandbox):
    return sandbox.server.api.get(f"{sandbox.path}/egress-log?limit=1000").expect(200)["data"]
