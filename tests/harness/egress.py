"""Helpers shared by the tests of the egress gateway."""

import ast
import base64
import os
import socket
import ssl
import subprocess
import uuid

from harness import REPO, TIMEOUT, host
from harness.internet import inside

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


class Doorstep:
    """The host's end of a sandbox's link. The gateway treats a client there as the guest, so tests
    can use the host's own programs.
    """

    def __init__(self, sandbox, folder):
        self.namespace = f"/proc/{host.engine_pid(sandbox.id)}/ns/net"
        self.folder = folder
        folder.mkdir(exist_ok=True)
        self.anchor = folder / "anchor.pem"
        self.anchor.write_text(sandbox.output("cat $NODE_EXTRA_CA_CERTS"))
        (folder / "resolv.conf").write_text("nameserver 169.254.0.22\n")

    def run(self, *argv, **variables):
        """Runs a program with a home folder of its own, and returns its output."""
        roots = ("SSL_CERT_FILE", "PIP_CERT", "npm_config_cafile", "CARGO_HTTP_CAINFO")
        env = dict.fromkeys(roots, self.anchor) | {"HOME": self.folder, "PATH": os.environ["PATH"]}
        enter = ["nsenter", f"--net={self.namespace}", "unshare", "--mount", "sh", "-c"]
        enter += ['mount --bind resolv.conf /etc/resolv.conf && exec "$@"', "sh"]
        result = subprocess.run(
            [*enter, *argv],
            env=env | variables,
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def connect(self, address, port, name, protocol):
        with open(self.namespace) as namespace, inside(namespace.fileno()):
            peer = socket.create_connection((address, port), TIMEOUT)
        tls = ssl.create_default_context(cafile=self.anchor)
        tls.set_alpn_protocols([protocol])
        return tls.wrap_socket(peer, server_hostname=name)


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


def injecting(reference, host="good.test", port=443, others=("other.test", "forged.test"), **more):
    rule = {
        "rule_id": "private",
        "destination": {"exact_host": host, "port": port, "path_prefix": "/private"},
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
