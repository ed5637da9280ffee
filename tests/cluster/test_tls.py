"""TLS: the client certificates that internal ports require, and the public ports' certificates."""

import contextlib
import http.client
import json
import ssl

import pytest

from harness import TIMEOUT, until
from harness.client import Client
from harness.internet import make_certificate


def trusting_context():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def call(role, name, context):
    """Makes an internal RPC and returns the response. Without a `context` it uses plain HTTP."""
    if context:
        connection = http.client.HTTPSConnection(role.address, timeout=TIMEOUT, context=context)
    else:
        connection = http.client.HTTPConnection(role.address, timeout=TIMEOUT)
    with contextlib.closing(connection):
        connection.request("POST", f"/{name}", b"{}")
        return json.load(connection.getresponse())


def test_internal_ports_refuse_a_client_that_has_no_certificate_of_the_cluster(cluster):
    foreign = trusting_context()
    foreign.load_cert_chain(make_certificate(cluster.home, "foreign", "foreign.test"))
    for role, name in [(cluster.controllers[0], "Heartbeat"), (cluster.workers[0], "Inspect")]:
        for context in (None, trusting_context()):
            assert call(role, name, context)["failure"]["code"] == "unauthorized"
        with pytest.raises((ssl.SSLError, ConnectionError)):
            call(role, name, foreign)
        assert Client(role.url).get("/healthz").status == 200


@pytest.mark.parametrize("kind", ["api", "data-plane"])
def test_a_public_port_loads_a_new_certificate_and_ignores_a_broken_one(cluster, kind):
    old, new = (make_certificate(cluster.home, name, "space.test") for name in ("old", "new"))
    file = cluster.home / f"{kind}.pem"
    file.write_text(old.read_text())
    role = cluster.add(kind)
    role.flags |= {"--tls-certificate": file, "--tls-key": file}
    role.flags["--data-plane-public-url"] = "https://space.test"
    role.start()

    def shows(certificate):
        shown = ssl.get_server_certificate((role.host.address, role.port), timeout=TIMEOUT)
        return shown in certificate.read_text()

    assert shows(old)
    file.write_text(new.read_text()[:200])
    assert shows(old)
    file.write_text(new.read_text())
    until(lambda: shows(new), "the new certificate")
