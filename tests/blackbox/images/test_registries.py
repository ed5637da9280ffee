"""What an import does with a registry's logins, redirects and faults."""

import base64
import json
import os
import ssl
import subprocess
import threading
from urllib.parse import unquote

import pytest

from harness import TIMEOUT, images, until
from harness.fake_registry import Answer, fake_registry
from harness.images import digest_of, entry, gzipped, stderr_of_failure, succeeds, tar_of

pytestmark = pytest.mark.one_machine("its registry is on a loopback that the workers do not share")

BASIC = "Basic " + base64.b64encode(":".join(images.LOGIN).encode()).decode()


@pytest.fixture
def layer():
    return tar_of(entry("file", os.urandom(1 << 20)))


@pytest.fixture
def pull(server, name):
    def run(image):
        user, password = images.LOGIN
        return server.cli("template", "import", name, image, "--username", user, input=password)

    return run


def answering(name, answer):
    return lambda request: answer if request.path.endswith(name) else None


def test_a_token_is_renewed_and_follows_no_redirect(fake, pull, layer):
    image, blob = fake.add("1", layer), digest_of(gzipped(layer))
    unused = []

    def guard(request):
        if request.path.startswith("/token"):
            assert request.headers["Authorization"] == BASIC
            assert unquote(request.path) == "/token?scope=repository:app:pull&service=fake"
            unused.append(f"Bearer t{len(fake.requests)}")
            return Answer(200, json.dumps({"access_token": unused[-1].split()[1]}).encode())
        if request.headers["Authorization"] not in unused:
            challenge = f'Bearer realm="http://{fake.host}/token",service="fake"'
            return Answer(401, headers={"WWW-Authenticate": challenge})
        unused.clear()
        if request.path.endswith(blob):
            return Answer(307, headers={"Location": f"http://{storage.host}/{blob}"})
        return None

    with fake_registry() as storage:
        storage.documents, fake.intercept = fake.documents, guard
        succeeds(pull(image))
    assert [request.headers["Authorization"] for request in storage.requests] == [None]


def test_only_the_registry_itself_can_ask_for_the_login(fake, pull):
    with fake_registry() as other:
        challenge = {"WWW-Authenticate": f'Bearer realm="http://{other.host}/token"'}
        other.intercept = lambda _: Answer(401, headers=challenge)
        fake.intercept = lambda _: Answer(302, headers={"Location": f"http://{other.host}/moved"})
        assert "401" in stderr_of_failure(pull(f"{fake.host}/app"))
    assert [(seen.path, seen.headers["Authorization"]) for seen in other.requests] == [
        ("/moved", None)
    ]


def test_a_redirect_leads_to_no_file_and_not_for_ever(fake, pull, tmp_path, layer):
    image = fake.add("1", layer)
    (tmp_path / "index").write_bytes(fake.documents["1"])
    for location, expected in ((f"file://{tmp_path}/index", "not supported"), ("1", "10 times")):
        fake.intercept = answering("/1", Answer(302, headers={"Location": location}))
        assert expected in stderr_of_failure(pull(image))


@pytest.mark.parametrize("honours_ranges", [True, False])
def test_a_broken_download_resumes(fake, pull, layer, honours_ranges):
    image, packed = fake.add("1", layer), gzipped(layer)
    script = [Answer(200, packed, breaks_after=300_000), Answer(503)]
    script += [] if honours_ranges else [Answer(200, packed)]
    fake.intercept = lambda request: (
        script and request.path.endswith(digest_of(packed)) and script.pop(0)
    )
    succeeds(pull(image))
    ranges = [request.headers["Range"] for request in fake.requests_for(digest_of(packed))]
    assert ranges == [None, "bytes=300000-", "bytes=300000-"]


def test_a_bad_layer_is_named_and_never_kept(fake, pull, layer):
    image, packed = fake.add("1", layer), gzipped(layer)
    blob = digest_of(packed)
    cases = {
        "is damaged": Answer(200, packed[:9000] + bytes([packed[9000] ^ 1]) + packed[9001:]),
        "is cut short": Answer(200, packed[:-10]),
        "is longer than": Answer(200, packed + bytes(10)),
        "answered 404": Answer(404),
    }
    for expected, answer in cases.items():
        fake.intercept = answering(blob, answer)
        message = stderr_of_failure(pull(image)).splitlines()[-1]
        assert blob in message
        assert expected in message
    once = [cases["is damaged"]]
    fake.intercept = lambda request: once and request.path.endswith(blob) and once.pop()
    succeeds(pull(image))
    assert once == []


def test_a_manifest_must_match_the_digest_that_names_it(fake, pull, layer):
    fake.add("1", layer)
    digest = digest_of(fake.documents["1"])
    fake.documents[digest] = fake.documents["1"] + b" "
    assert "does not match its digest" in stderr_of_failure(pull(f"{fake.host}/app@{digest}"))
    fake.documents[digest] = fake.documents["1"]
    succeeds(pull(f"{fake.host}/app@{digest}"))


def test_an_import_that_waits_for_a_layer_can_be_cancelled(server, fake, name, layer):
    image, blob = fake.add("1", layer), digest_of(gzipped(layer))
    released = threading.Event()
    fake.intercept = lambda request: request.path.endswith(blob) and not released.wait(TIMEOUT)
    path = f"/v1/templates/{name}/builds"
    build = server.api.post(path, {"import": image}).expect(202)
    until(lambda: fake.requests_for(blob), "the download")
    server.api.post(f"{path}/{build['job_id']}:cancel")
    assert "cancelled" in images.finished(server.api, build)["error"]
    released.set()


@pytest.fixture
def certificate(tmp_path):
    pem = tmp_path / "pem"
    request = ["openssl", "req", "-x509", "-nodes", "-newkey", "ed25519", "-subj", "/CN=registry"]
    request += ["-addext", "subjectAltName=DNS:registry.localhost", "-keyout", pem, "-out", pem]
    subprocess.run(request, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    return pem, tls


def test_only_localhost_may_have_any_certificate(new_server, certificate, layer):
    pem, tls = certificate
    direct = {"NO_PROXY": "*", "no_proxy": "*"}
    server = new_server(env=direct).start()
    with fake_registry(tls) as registry:
        image = registry.add("1", layer)
        # libcurl resolves every name under localhost to the loopback address.
        named = image.replace("127.0.0.1", "registry.localhost")
        succeeds(server.cli("template", "import", "local", image))
        assert "certificate" in stderr_of_failure(server.cli("template", "import", "named", named))
        server.restart(env=direct | {"SSL_CERT_FILE": str(pem)})
        succeeds(server.cli("template", "import", "named", named))


def test_a_proxy_is_used_but_not_for_localhost(new_server, fake, layer):
    with fake_registry() as proxy:
        variables = dict.fromkeys(("HTTPS_PROXY", "HTTP_PROXY"), f"http://{proxy.host}")
        server = new_server(env=variables | {"NO_PROXY": "", "no_proxy": ""}).start()
        image = fake.add("1", layer)
        succeeds(server.cli("template", "import", "local", image))
        named = image.replace("127.0.0.1", "registry.localhost")
        # This is how the stand-in for a proxy answers CONNECT.
        assert "501" in stderr_of_failure(server.cli("template", "import", "named", named))
        assert proxy.requests == []


def test_a_registry_is_not_as_close_as_its_proxy(new_server, certificate, fake, layer):
    pem, tls = certificate
    with fake_registry() as proxy, fake_registry(tls) as inner:
        proxy.tunnel_tls = tls
        proxy.add("1", layer)
        variables = {"HTTPS_PROXY": f"http://{proxy.host}", "SSL_CERT_FILE": str(pem)}
        server = new_server(env=variables | {"NO_PROXY": "", "no_proxy": ""}).start()
        image = fake.host.replace("127.0.0.1", "registry.localhost") + "/app"
        succeeds(server.cli("template", "import", "app", f"{image}:1"))
        proxy.intercept = lambda _: Answer(302, headers={"Location": f"https://{inner.host}/"})
        refused = server.cli("template", "import", "app", f"{image}:2")
        assert "more private than its own" in stderr_of_failure(refused)
