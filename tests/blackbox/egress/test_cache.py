"""The gateway's HTTP cache."""

import hashlib
import os
import threading
from pathlib import Path

import pytest

from harness import TIMEOUT, images, packages, until
from harness.egress import SECRET, Doorstep, basic, injecting, policy, register
from harness.internet import OTHER, SHARED, inside

HOUR = {"Cache_Control": "max-age=3600"}


@pytest.fixture(scope="module")
def pair(server):
    """Two sandboxes of one organisation, which different gateway processes serve."""
    return [server.create(network_policy=policy("good.test", OTHER)) for _ in range(2)]


@pytest.fixture
def path():
    return f"/{os.urandom(6).hex()}"


def get(sandbox, path, options=""):
    return sandbox.output(f"curl -sS {options} https://good.test{path}")


def in_two_halves(sites, path, body, second_half=True):
    """Publishes a file whose first download waits in the middle for the returned event."""
    go_on = threading.Event()

    def page(web):
        sites.publish(path, body, **HOUR)
        sites.downloads.append(path)
        tag = f'"{hashlib.sha1(body).hexdigest()}"'
        web.reply(body[: len(body) // 2], Content_Length=len(body), ETag=tag, **HOUR)
        go_on.wait(TIMEOUT)
        web.close_connection = not second_half or not web.wfile.write(body[len(body) // 2 :])

    sites.pages[path] = page
    return go_on


def start_download(sandbox, path):
    script = f"curl -sSN https://good.test{path} | (dd bs=1 count=1; echo begun >&2; cat) | sha1sum"
    return sandbox.start(f"exec 2>&1; {script}").until_output(b"begun")


def test_simultaneous_downloads_fetch_a_file_once(sites, pair, path):
    body = os.urandom(3 << 20)
    go_on = in_two_halves(sites, path, body)
    # Each has its first byte before the site has sent the last.
    downloads = [start_download(sandbox, path) for sandbox in pair * 4]
    go_on.set()
    assert all(
        hashlib.sha1(body).hexdigest().encode() in each.finish().stdout for each in downloads
    )
    assert [request[2] for request in sites.requests] == [path]


def test_a_download_that_is_cut_off_is_not_kept_and_breaks_no_other(sites, pair, path):
    body = os.urandom(1 << 20)
    digest = hashlib.sha1(body).hexdigest()
    go_on = in_two_halves(sites, path, body, second_half=False)
    first, second = (start_download(sandbox, path) for sandbox in pair)
    go_on.set()
    assert b"curl: (" in first.finish().stdout
    assert digest.encode() in second.finish().stdout
    assert digest in pair[0].output(f"curl -sS https://good.test{path} | sha1sum")


def test_a_damaged_file_is_fetched_again(server, sites, pair, path):
    sites.publish(path, b"the right bytes", **HOUR)
    get(pair[0], path)
    name = hashlib.sha256(f"https://good.test{path}".encode()).hexdigest()
    (file,) = server.data_dir.glob(f"egress-cache/*/{name}")
    file.write_bytes(file.read_bytes().replace(b"right", b"wrong"))
    assert get(pair[1], path) == "the right bytes"


@pytest.mark.parametrize(
    ("headers", "options", "seen", "asked"),
    [
        (HOUR, "", "old", 0),
        ({"Cache_Control": "public, max-age=3600", "Set_Cookie": "cdn=1"}, "", "old", 0),
        (HOUR | {"Vary": "Accept-Language"}, "", "old", 0),
        (HOUR | {"Vary": "Accept-Language"}, "-H Accept-Language:fr", "new", 1),
        (HOUR | {"Age": "3600"}, "", "new", 1),
        (HOUR | {"Set_Cookie": "session=1"}, "", "new", 1),
        ({}, "", "new", 1),
        ({"Cache_Control": "private, max-age=3600"}, "", "new", 1),
        ({"Cache_Control": "No-Store, max-age=3600"}, "", "new", 1),
        (HOUR, "-H Cache-Control:max-age=0", "new", 1),
        (HOUR, "-H Authorization:own", "new", 1),
        (HOUR, "-H X-Api-Key:own", "new", 1),
        (HOUR, "-b session=own", "new", 1),
    ],
)
def test_it_follows_the_rules_of_http(sites, pair, path, headers, options, seen, asked):
    sites.publish(path, b"old", **headers)
    get(pair[0], path)
    sites.publish(path, b"new", **headers)
    answer = get(pair[1], path, f"-i {options}")
    assert (answer[-3:], len(sites.requests) - 1) == (seen, asked)
    assert asked or "cookie" not in answer


def test_a_stale_file_is_only_confirmed_and_a_write_drops_a_fresh_one(sites, pair, path):
    sites.publish(path, b"same")
    assert [get(sandbox, path) for sandbox in pair] == ["same"] * 2
    assert (len(sites.requests), sites.downloads) == (2, [path])
    sites.publish(path, b"old", **HOUR)
    get(pair[0], path)
    sites.publish(path, b"new", **HOUR)
    get(pair[0], path, "-X PUT")
    assert get(pair[1], path) == "new"


def test_nothing_is_shared_that_should_not_be(server, sites, pair, create, path):
    sites.publish(path, b"for all", **HOUR)
    get(pair[0], path, "-H Authorization:own")
    get(pair[0], path)
    assert len(sites.downloads) == 2
    denied = create(network_policy=policy("other.test"))
    assert "denied" in get(denied, path, f"--resolve good.test:443:{SHARED}")

    stranger = server.new_org()
    keys = {"SPACE_API_TOKEN": stranger.token, "SPACE_API_URL": server.api.url}
    fetch = ("run", "--allow", "good.test", "--", "curl", "-sS", f"https://good.test{path}")
    assert images.succeeds(server.cli(*fetch, env=server.variables | keys)) == "for all"
    assert len(sites.downloads) == 3

    sites.login = basic(SECRET)
    sites.publish(f"/private{path}", b"secret", Cache_Control="public, max-age=3600")
    assert (
        get(create(network_policy=injecting(register(server.api))), f"/private{path}") == "secret"
    )
    assert get(pair[0], f"/private{path}") == "who are you?"

    # A server that is allowed by its address cannot plant an answer for a name.
    pair[0].output(f"curl -sS -H Host:good.test {OTHER}{path}")
    sites.publish(path, b"the site's own", **HOUR)
    assert pair[1].output(f"curl -sS good.test{path}") == "the site's own"


def test_the_cache_stays_within_its_size(sites, new_server, settings):
    server = new_server("--egress-cache-mib=4", env=settings).start()
    sandbox = server.create(network_policy=policy("good.test"))
    for number in range(9):
        sites.publish(f"/part{number}", bytes(900_000), **HOUR)
    # This one turns out to be too large only on its way.
    chunks = b"%x\r\n%s\r\n" % (100_000, bytes(100_000)) * 30
    head = b"HTTP/1.1 200 OK\r\nCache-Control: max-age=99\r\nTransfer-Encoding: chunked\r\n\r\n"
    sites.pages["/large"] = lambda web: web.wfile.write(head + chunks + b"0\r\n\r\n")
    assert sandbox.output("curl -sS good.test/part[0-8] good.test/large | wc -c") == "11100000\n"
    until(lambda: len(list(server.data_dir.glob("egress-cache/*/*"))) == 4, "the cache to shrink")
    sites.forget()
    sandbox.output("curl -sS good.test/part8 >/dev/null")
    assert sites.requests == []


def test_pip_and_apt_fetch_each_package_once(sites, pair):
    packages.publish_for_python(sites)
    apt = packages.publish_for_apt(sites)
    for sandbox in pair:
        sandbox.output(f"{packages.install_pip(sandbox)} https://good.test/simple")
        assert sandbox.output(apt, user="root") == "installed\n"
    assert [sites.downloads.count(file) for file in (packages.WHEEL, packages.DEB)] == [1, 1]


def test_uv_npm_cargo_and_go_fetch_each_package_once(sites, new_server, settings, tmp_path):
    server = new_server(env=settings).start()
    packages.publish_for_python(sites)
    packages.publish_for_go(sites)
    project = packages.publish_for_npm(sites) | packages.publish_for_cargo(sites)
    for name in ("first", "second"):
        door = Doorstep(server.create(network_policy=policy("good.test")), tmp_path / name)
        for file, text in project.items():
            (door.folder / file).write_text(text)
        door.run(
            "uv",
            "pip",
            "install",
            "--no-config",
            "-p/usr/bin/python3",
            "--target=lib",
            "-ihttps://good.test/simple",
            "hello",
        )
        door.run(
            "npm", "ci", "--no-audit", "--no-update-notifier", "--registry=https://good.test/npm"
        )
        door.run(
            "cargo",
            "fetch",
            RUSTUP_HOME=os.environ.get("RUSTUP_HOME", Path.home() / ".rustup"),
            CARGO_REGISTRIES_MOCK_INDEX="sparse+https://good.test/index/",
        )
        door.run(
            "go",
            "mod",
            "download",
            "good.test/hello@v1.0.0",
            GOPROXY="https://good.test/go",
            GOSUMDB="off",
            GOFLAGS="-modcacherw",
        )
    files = (packages.WHEEL, packages.TARBALL, packages.CRATE, packages.GO_ZIP)
    assert [sites.downloads.count(file) for file in files] == [1] * 4


def test_a_registry_sends_each_layer_once(sites, pair, tmp_path):
    with inside(sites.namespace):
        registry = images.Registry(tmp_path, False, SHARED, sites.certificate)
    try:
        registry.push("tools:1", images.busybox())
        for sandbox in pair:
            source = f"docker://good.test:{registry.port}/tools:1"
            Doorstep(sandbox, tmp_path / sandbox.id).run("skopeo", "copy", source, "dir:image")
        assert registry.log.read_text().count('"GET /v2/tools/blobs/') == 2  # With its settings.
    finally:
        registry.close()
