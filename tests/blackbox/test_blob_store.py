"""Snapshots that leave the node: for a folder, and for a real S3 server."""

import shutil

import pytest

from harness import disks, until
from harness.minio import KEYS, MINIO, Minio

pytestmark = pytest.mark.durability


@pytest.fixture
def minio(tmp_path):
    if not MINIO:
        pytest.skip("there is no minio on the PATH, and no micromamba to install it with")
    server = Minio(tmp_path / "minio")
    server.start()
    yield server
    server.stop()


def lose_the_nodes_copies(server):
    server.kill()
    for folder in ("snapshots", "pins"):
        shutil.rmtree(server.data_dir / folder)


def test_a_sandbox_wakes_from_s3_alone_and_a_dead_s3_loses_nothing(new_server, minio):
    server = new_server(*minio.flags, env=KEYS).start()
    sandbox = server.create().start_counter()
    digest = sandbox.output("head -c 20M /dev/urandom > big; sha1sum big")

    minio.stop()
    assert minio.address in sandbox.refused("suspend")["message"]
    assert (sandbox.state, sandbox.count(), server.stored("snapshots")) == ("running", 1, [])
    minio.start()
    sandbox.suspend()

    lose_the_nodes_copies(server)
    minio.stop()
    server.start()
    assert "blob store" in sandbox.refused("wake")["message"]
    minio.start()
    sandbox.do("wake")
    assert (sandbox.count(), sandbox.output("sha1sum big")) == (2, digest)

    assert minio.objects()
    sandbox.delete()
    until(lambda: not minio.objects(), "the bucket to be emptied")


def test_a_wrong_s3_secret_is_named(new_server, minio):
    server = new_server(*minio.flags, env=KEYS | {"AWS_SECRET_ACCESS_KEY": "wrong secret"}).start()
    message = server.create().refused("suspend")["message"]
    assert "SignatureDoesNotMatch" in message
    assert "wrong secret" not in message + server.log


def test_a_damaged_copy_is_fetched_again_and_files_are_shared(new_server):
    server = new_server()
    blobs = server.home / "blobs"
    server.flags = ("--blob-store", blobs)
    sandbox = server.start().create().start_counter()
    sandbox.output("yes compressible | head -c 200M > big")

    def stored():
        return sum(path.stat().st_size for path in blobs.rglob("*") if path.is_file())

    sandbox.checkpoint()
    first = stored()
    folder = sandbox.suspend()
    assert stored() - first < 50 << 20
    disks.flip_a_bit(folder / "disk.ext4")
    sandbox.do("wake")
    assert sandbox.count() == 1
    assert "will be fetched again" in server.log


def test_with_a_key_nothing_lies_in_the_clear(new_server):
    server = new_server()
    key, other = server.home / "key", server.home / "other"
    key.write_text("k" * 40 + "\n")
    other.write_text("o" * 40)
    server.flags = ("--snapshot-key-file", key)
    sandbox = server.start().create().start_counter()
    # Random, so that compression would leave it as it is.
    marker = sandbox.output("head -c 1M /dev/urandom > secret; head -c 24 secret | od -An -tx1")
    sandbox.suspend()
    until(lambda: not server.stored("snapshots"), "the clear copy to go")
    parcels = [path for path in (server.data_dir / "blobs").rglob("*") if path.is_file()]
    assert not any(bytes.fromhex(marker) in path.read_bytes() for path in parcels)

    server.restart("--snapshot-key-file", other)
    assert "--snapshot-key-file" in sandbox.refused("wake")["message"]
    key.write_bytes(b"\xef\xbb\xbf" + b"k" * 40 + b"\r\n")
    server.restart("--snapshot-key-file", key)
    (manifest,) = (path for path in parcels if path.suffix == ".manifest")
    disks.flip_a_bit(manifest, 100)
    assert "damaged" in sandbox.refused("wake")["message"]
    disks.flip_a_bit(manifest, 100)
    sandbox.do("wake")
    assert sandbox.count() == 1
