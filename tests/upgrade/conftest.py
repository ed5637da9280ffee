"""One installation of the released version, filled with one of everything, and then upgraded."""

import contextlib
import os
import secrets
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import SPACE, host, images, until
from harness.e2b_wire import Box
from harness.egress import injecting, register
from harness.minio import KEYS, Minio
from harness.postgres import Postgres
from harness.sample_data import SampleData
from harness.server import SYSTEM_DIR, Server
from harness.sites import Sites

RELEASED = Path(os.environ["SPACE_RELEASED_DIR"])


def install(source, system):
    """Installs the system files as the package does: over the old ones, without removing any."""

    def replace(file, target):
        Path(target).unlink(missing_ok=True)
        shutil.copy2(file, target)

    shutil.copytree(source / "bin", system / "bin", copy_function=replace, dirs_exist_ok=True)
    (system / "images").mkdir(exist_ok=True)
    manifest = source / "images/seed.json"
    digest = manifest.read_text().split("sha256:")[1][:64]
    for file in (manifest, source / f"images/{digest}.erofs"):
        replace(file, system / "images" / file.name)


def is_stopped(sandbox):
    return any(host.status(pid).get("State", "")[:1] == "T" for pid in host.processes(sandbox.id))


def fill(server):
    old = SimpleNamespace(sample_data=SampleData(server))
    old.running = server.create(network_policy=injecting(register(server.api)))
    old.stream = old.running.command("echo before; mkfifo gate; read _ < gate; echo after")
    old.begun = old.running.attach(old.stream).until_output(b"before")

    old.paused = server.create().start_counter()
    old.paused.do("pause")

    # The released version mounted /tmp differently if the image had files there, so cover that
    # case.
    extra = images.tar_of(images.entry("tmp/shipped", b"with the image\n"))
    archive = images.oci_archive(server.home / "image.tar", images.busybox(), extra, User="app")
    images.succeeds(server.cli("template", "import", "imported", archive, binary=server.binary))
    old.suspended = server.create(template="imported")
    old.suspended.output("echo in memory > /tmp/note; sudo touch /kept")
    old.suspended.suspend()

    old.e2b = Box.create(server, timeout=3600)
    headers = {"Content-Type": "application/octet-stream", "X-Metadata-Owner": "me"}
    old.e2b.envd("POST", "/files?path=tagged", b"text", headers).expect(200)

    # The released version stopped the engine of a guest that had no process.
    old.idle = server.create()
    until(lambda: is_stopped(old.idle), "the idle engine to be stopped")
    return old


@pytest.fixture(params=["sqlite", "postgres"])
def released(request, tmp_path):
    """A server of the released version for one test. `upgrade()` restarts it as the present one."""

    def upgrade():
        install(SYSTEM_DIR, server.home / "system")
        server.binary = SPACE
        server.restart()

    with contextlib.ExitStack() as cleanup:
        server = Server("gvisor")
        server.postgres, server.upgrade = None, upgrade
        if request.param == "postgres":
            server.postgres = cleanup.enter_context(contextlib.closing(Postgres())).start()
            server.flags = ("--database-url", server.postgres.url)
        server.env = {"SPACE_SYSTEM_DIR": str(server.home / "system")}
        if request.param == "folder":
            blobs = server.home / "blobs"
            server.flags = ("--blob-store", blobs)
            server.blobs = lambda: [path for path in blobs.rglob("*") if path.is_file()]
        if request.param == "s3":
            minio = Minio(tmp_path / "minio")
            cleanup.callback(minio.stop)
            minio.start()
            server.flags, server.blobs, server.env = minio.flags, minio.objects, server.env | KEYS
        install(RELEASED, server.home / "system")
        server.binary = RELEASED / "space"
        cleanup.callback(server.close)
        yield server.start()


@pytest.fixture(scope="session")
def sites():
    with Sites.alone() as sites:
        yield sites


@pytest.fixture(scope="session")
def server(sites):
    server = Server("gvisor")
    key = server.home / "key"
    key.write_text(secrets.token_hex(32))
    server.flags = ("--blob-store", server.home / "blobs", "--snapshot-key-file", key)
    server.env = sites.settings | {"SPACE_SYSTEM_DIR": str(server.home / "system")}
    yield server
    server.binary = SPACE
    server.close()


@pytest.fixture(scope="session")
def old(server):
    """The resources that the released version created, after the upgrade to the current version."""
    install(RELEASED, server.home / "system")
    server.binary = RELEASED / "space"
    old = fill(server.start())
    old.binary = server.binary
    until(lambda: not server.stored("snapshots"), "the blob store to have the only copies")

    install(SYSTEM_DIR, server.home / "system")
    server.binary = SPACE
    server.restart()
    return old
