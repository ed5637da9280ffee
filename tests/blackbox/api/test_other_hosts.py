"""What other hosts can access when the server listens beyond loopback."""

import contextlib
import http.client
import re
import ssl
from urllib.parse import urlsplit

import pytest

from harness import TIMEOUT, internet
from harness.internet import NODE, inside

NAME = "space.test"


@pytest.fixture
def elsewhere():
    """Yields the network namespace of another host. The test runs on the server's host, NODE."""
    with internet.internet() as namespace:
        yield namespace


@pytest.fixture
def certificate(tmp_path):
    return internet.make_certificate(tmp_path, "own", NAME)


@pytest.fixture
def start(new_server, elsewhere):
    def start(*flags, address="0.0.0.0", env=None):
        server = new_server(*flags, env=env)
        server.addresses = (f"{address}:0",) * 2
        return server.start()

    return start


def status(url, path, token=None, trusting=None, **headers):
    """Returns the status of a request to NODE on the port of `url`.

    Uses TLS if `trusting` is set.
    """
    connection = http.client.HTTPConnection(NODE, urlsplit(url).port, timeout=TIMEOUT)
    with contextlib.closing(connection):
        if trusting:
            connection.connect()
            context = ssl.create_default_context(cafile=trusting)
            connection.sock = context.wrap_socket(connection.sock, server_hostname=NAME)
        if token is not None:
            headers["Authorization"] = f"Bearer {token}"
        connection.request("GET", path, headers=headers)
        return connection.getresponse().status


@pytest.mark.parametrize("flags", [(), ("--metrics-listen=0.0.0.0:0",)])
def test_metrics_need_their_token(start, elsewhere, flags):
    def metrics_url():
        return re.findall(r"metrics on (\S+)/metrics", server.log)[-1] if flags else server.api.url

    def statuses_from_elsewhere():
        with inside(elsewhere):
            return [status(metrics_url(), "/metrics", token) for token in (None, "", "scraper")]

    server = start(*flags)
    assert statuses_from_elsewhere() == [401, 401, 401]
    assert status(metrics_url(), "/metrics") == 200
    assert status(metrics_url(), "/metrics", Forwarded="for=192.0.2.1") == 401
    server.restart(env={"SPACE_METRICS_TOKEN": "scraper"})
    assert statuses_from_elsewhere() == [401, 401, 200]
    server.restart(*flags, "--allow-anonymous-metrics", env={})
    assert statuses_from_elsewhere() == [200, 200, 200]


@pytest.mark.parametrize("address", ["0.0.0.0", NODE])
def test_with_a_certificate_other_hosts_need_tls(start, elsewhere, certificate, address):
    server = start("--tls-certificate", certificate, "--domain", NAME, address=address)
    # The clients on the server's own host go on using plain HTTP.
    sandbox = server.create()
    assert server.cli("exec", sandbox.id, "--", "echo", "local").stdout == "local\n"
    command = sandbox.command("true")
    link = urlsplit(server.api.post(f"{sandbox.path}/ports/3000/preview").expect(201)["url"])

    def statuses(**how):
        api, plane, attach = server.api.url, server.data_plane_url, command["attach"]
        with inside(elsewhere):
            assert [status(url, "/readyz", **how) for url in (api, plane)] == [200, 200]
            return [
                status(api, "/v1/sandboxes", server.api.token, **how),
                status(api, "/v2/sandboxes", server.api.token, **how),
                status(plane, attach["events_url"], attach["token"], **how),
                status(plane, f"/?{link.query}", Host=link.netloc, **how),
            ]

    assert statuses() == [403] * 4
    assert link.scheme == "https"
    assert statuses(trusting=certificate) == [200, 200, 200, 303]
    server.restart(*server.flags, "--allow-plain-http")
    assert statuses() == [200, 200, 200, 303]


def test_with_a_certificate_no_plain_url_is_handed_out(new_server, certificate):
    server = new_server("--tls-certificate", certificate, f"--data-plane-public-url=http://{NAME}")
    with pytest.raises(AssertionError, match="must begin with https://"):
        server.start()
