"""Hosts on which Firecracker is missing or unusable. These tests do not need the real program."""

import functools
import hashlib
import http.server
import json
import tarfile
import threading

import pytest

from harness import REPO, SPACE
from harness.server import space


def stand_in(path, version_line):
    path.write_text(f"#!/bin/sh\necho '{version_line}'\n")
    path.chmod(0o755)
    return path


def problem(result):
    (engine,) = json.loads(result.stdout)["engines"]
    assert (result.returncode, engine["works"]) == (1, False)
    return engine["problem"]


@pytest.mark.parametrize(
    ("version", "jailer", "expected"),
    [
        ("1.7.0", "1.7.0", "needs 1.16 or a later 1.x"),
        ("1.16.1", None, "jailer is missing"),
        ("1.16.1", "1.16.0", "take both from the same release"),
    ],
)
def test_doctor_and_up_name_what_is_wrong(new_server, tmp_path, version, jailer, expected):
    env = {"SPACE_FIRECRACKER": str(stand_in(tmp_path / "firecracker", f"Firecracker v{version}"))}
    if jailer:
        stand_in(tmp_path / "jailer", f"Jailer v{jailer}")
    assert expected in problem(space("doctor", "--runtime", "firecracker", "--json", env=env))
    server = new_server(engine="firecracker")
    refused = server.cli(*server.arguments(), env=env)
    assert refused.returncode == 1
    assert expected in refused.stderr


def test_a_host_without_kvm(tmp_path):
    env = {"SPACE_FIRECRACKER": str(stand_in(tmp_path / "firecracker", "Firecracker v1.16.1"))}
    stand_in(tmp_path / "jailer", "Jailer v1.16.1")
    script = 'mount -t tmpfs tmpfs /dev && mknod /dev/null c 1 3 && exec "$@"'
    doctor = [SPACE, "doctor", "--runtime", "firecracker", "--json"]
    result = space("--mount", "sh", "-c", script, "sh", *doctor, binary="unshare", env=env)
    assert "this host has no KVM" in problem(result)


def test_a_request_for_firecracker_learns_why_auto_passed_it_over(new_server, tmp_path):
    env = {"SPACE_FIRECRACKER": str(stand_in(tmp_path / "firecracker", "Firecracker v1.16.1"))}
    server = new_server(engine="auto", env=env).start()
    reply = server.api.post("/v1/sandboxes", {"template": "seed", "runtime": "fc"})
    assert "jailer is missing" in reply.error(400, "invalid_request")["message"]


@pytest.mark.parametrize(
    ("published", "pinned", "failure"),
    [
        ("right", None, None),
        ("wrong", None, "does not match its published checksum"),
        (None, None, "could not download"),
        (None, "right", None),
        ("right", "wrong", "does not match SPACE_FIRECRACKER_SHA256"),
        ("right", "malformed", "64 hex digits"),
    ],
)
def test_the_installer_takes_only_what_matches_its_checksum(tmp_path, published, pinned, failure):
    release, system = tmp_path / "v1.16.1", tmp_path / "system"
    release.mkdir()
    system.mkdir()
    archive = release / "firecracker-v1.16.1-x86_64.tgz"
    with tarfile.open(archive, "w:gz") as tar:
        for name in ("firecracker", "jailer"):
            tar.add(
                stand_in(tmp_path / name, name), f"release-v1.16.1-x86_64/{name}-v1.16.1-x86_64"
            )
    right = hashlib.sha256(archive.read_bytes()).hexdigest()
    digests = {"right": right, "wrong": "0" * 64, "malformed": right[:-1], None: ""}
    if published:
        line = f"{digests[published]}  {archive.name}\n"
        (release / f"{archive.name}.sha256.txt").write_text(line)

    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as mirror:
        threading.Thread(target=mirror.serve_forever, args=[0.01]).start()
        env = {
            "SPACE_FIRECRACKER_RELEASES": f"http://127.0.0.1:{mirror.server_port}",
            "SPACE_FIRECRACKER_SHA256": digests[pinned],
            "SPACE_SYSTEM_DIR": str(system),
            "no_proxy": "127.0.0.1",
        }
        try:
            result = space(binary=REPO / "scripts/lib/install-firecracker", env=env)
        finally:
            mirror.shutdown()

    installed = sorted(path.name for path in system.rglob("*") if path.is_file())
    assert installed == ([] if failure else ["firecracker", "jailer"])
    assert (failure or "") in result.stderr
    assert (result.returncode != 0) == bool(failure)
