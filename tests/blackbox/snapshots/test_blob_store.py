"""Snapshots in the blob store, both in a folder and on a real S3 server."""

import os
import shutil
from types import SimpleNamespace

import pytest

from harness import disks, images, until
from harness.key_service import KeyService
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
    for folder in ("snapshots", "pins", "images", "layers", "volumes"):
        for path in server.stored_files(folder):
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def chunks_in(blobs):
    return set(blobs.glob("*/chunks/*/*"))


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


def test_a_role_outlasts_its_keys_and_the_bucket_is_found_in_its_region(new_server, minio):
    minio.stop()
    minio.region = "eu-west-1"
    minio.start()
    with KeyService(minio) as service:
        ended = minio.new_session() | {"AccessKeyId": "ENDED", "SessionToken": "ended"}
        service.queued.append(ended)
        env = {
            "AWS_CONTAINER_CREDENTIALS_FULL_URI": service.url,
            "AWS_REGION": "ap-south-1",
            "AWS_DEFAULT_REGION": "us-west-2",
        }
        server = new_server(*minio.flags, env=env).start()
        server.create().suspend()
    assert minio.objects()
    assert not service.queued
    assert "is in the region eu-west-1, not ap-south-1" in server.log


def test_a_damaged_copy_is_fetched_again_and_files_are_shared(new_server):
    server = new_server()
    blobs = server.home / "blobs"
    server.flags = ("--blob-store", blobs)
    sandbox = server.start().create().start_counter()
    sandbox.output("head -c 100M /dev/urandom > big")

    def stored():
        return sum(path.stat().st_size for path in blobs.rglob("*") if path.is_file())

    sandbox.checkpoint()
    first = stored()
    folder = sandbox.suspend()
    assert stored() - first < 10 << 20
    disks.flip_a_bit(folder / "disk.ext4")
    sandbox.do("wake")
    assert sandbox.count() == 1
    assert "will be fetched again" in server.log


def test_with_a_key_nothing_is_stored_unencrypted(new_server):
    server = new_server()
    key, other = server.home / "key", server.home / "other"
    key.write_text("k" * 40 + "\n")
    other.write_text("o" * 40)
    server.flags = ("--snapshot-key-file", key)
    sandbox = server.start().create().start_counter()
    # The marker is random, so that compression cannot hide it and only encryption can.
    marker = sandbox.output("head -c 1M /dev/urandom > secret; head -c 24 secret | od -An -tx1")
    sandbox.suspend()
    until(lambda: not server.stored("snapshots"), "the clear copy to go")
    objects = [path for path in (server.data_dir / "blobs").rglob("*") if path.is_file()]
    assert not any(bytes.fromhex(marker) in path.read_bytes() for path in objects)

    server.restart("--snapshot-key-file", other)
    assert "--snapshot-key-file" in sandbox.refused("wake")["message"]
    key.write_bytes(b"\xef\xbb\xbf" + b"k" * 40 + b"\r\n")
    server.restart("--snapshot-key-file", key)
    (manifest,) = (path for path in objects if path.name.endswith(".manifest.0"))
    disks.flip_a_bit(manifest, 100)
    assert "damaged" in sandbox.refused("wake")["message"]
    disks.flip_a_bit(manifest, 100)
    sandbox.do("wake")
    assert sandbox.count() == 1


def objects_in(blobs):
    """Lists the stored objects, except unfinished writes and the never-encrypted .uses lists."""
    paths = [*chunks_in(blobs), *blobs.glob("*/entries/*/*")]
    return [path for path in paths if not {".uses", ".new"} & set(path.suffixes)]


def unencrypted(blobs):
    def is_clear(path):
        try:
            with path.open("rb") as file:
                return file.read(16) == b"SPACE parcel 1\n\n"
        except FileNotFoundError:
            return False

    return sorted(filter(is_clear, objects_in(blobs)))


def import_template(server, name):
    """Imports a template whose file /name contains the template's name."""
    layer = images.tar_of(images.entry("name", name.encode()))
    archive = images.oci_archive(server.home / f"{name}.tar", images.busybox(), layer)
    images.succeeds(server.cli("template", "import", name, archive))


@pytest.fixture
def keyless(new_server):
    """A server with no snapshot key yet, and the flags to run it with and without one."""
    server = new_server()
    blobs, key = server.home / "blobs", server.home / "key"
    key.write_text("k" * 40)
    server.flags = ("--blob-store", blobs)
    with_key = (*server.flags, "--snapshot-key-file", key)
    return SimpleNamespace(server=server, blobs=blobs, without_key=server.flags, with_key=with_key)


def store_one_of_each(server):
    """Stores an image, a snapshot and a volume. Returns the suspended sandbox and the mount."""
    import_template(server, "mine")
    sleeper = server.create().start_counter()
    sleeper.suspend()
    volume = server.api.post("/v1/volumes", {"size_gib": 1}).expect(202)["target_id"]
    mount = {"volume_id": volume, "mount": "/data", "permissions": "read_write"}
    writer = server.create(volume_mounts=[mount])
    writer.output("echo kept > /data/file")
    writer.delete()
    return sleeper, mount


def until_stored(server, mount):
    path = f"/v1/volumes/{mount['volume_id']}"
    until(lambda: server.api.get(path).json["in_blob_store"], "the volume's upload")


def failure_of_create(server, **fields):
    operation = server.api.wait(server.accept(**fields)[1])
    assert operation["state"] == "failed", operation
    return operation["terminal_error"]["message"]


@pytest.mark.parametrize("had_blob_store", [True, False])
def test_what_is_older_than_the_key_is_encrypted_from_the_nodes_copies(keyless, had_blob_store):
    server, blobs = keyless.server, keyless.blobs
    server.flags = keyless.without_key if had_blob_store else ()
    sleeper, mount = store_one_of_each(server.start())
    if had_blob_store:
        until_stored(server, mount)
        assert unencrypted(blobs)

    server.restart(*keyless.with_key)
    until_stored(server, mount)
    until(lambda: not server.stored("snapshots"), "the node's clear copy to go")
    until(lambda: list(blobs.glob("*/entries/images/*.manifest.0")), "the image's upload")
    until(lambda: not unencrypted(blobs), "the store's clear copies to go")

    lose_the_nodes_copies(server)
    server.start()
    sleeper.do("wake")
    assert sleeper.count() == 1
    assert server.create(volume_mounts=[mount]).output("cat /data/file") == "kept\n"
    assert server.create(template="mine").output(["/bin/cat", "/name"]) == "mine"


def test_with_a_key_what_may_have_been_planted_is_refused_and_kept(keyless):
    server, blobs = keyless.server, keyless.blobs
    sleeper, mount = store_one_of_each(server.start())
    until_stored(server, mount)
    lose_the_nodes_copies(server)
    doubtful = [path for path in unencrypted(blobs) if path.parent.name in ("snapshots", "volumes")]

    server.restart(*keyless.with_key)
    assert "not encrypted" in sleeper.refused("wake")["message"]
    assert "not encrypted" in failure_of_create(server, volume_mounts=[mount])
    # An unencrypted image is still accepted, because its digest in the database shows that it is
    # genuine.
    assert server.create(template="mine").output(["/bin/cat", "/name"]) == "mine"
    assert (sleeper.state, set(doubtful) - set(unencrypted(blobs))) == ("suspended", set())

    # An operator who trusts the store can read the refused objects by starting without the key.
    server.restart(*keyless.without_key)
    sleeper.do("wake")
    assert sleeper.count() == 1
    assert server.create(volume_mounts=[mount]).output("cat /data/file") == "kept\n"


def test_with_a_key_an_unencrypted_image_must_match_its_digest(keyless):
    server, blobs = keyless.server.start(), keyless.blobs
    import_template(server, "mine")
    (mine,) = blobs.glob("*/entries/images/*.manifest.0")
    import_template(server, "other")
    (other,) = set(blobs.glob("*/entries/images/*.manifest.0")) - {mine}
    lose_the_nodes_copies(server)
    shutil.copy(other, mine)

    server.restart(*keyless.with_key)
    assert "does not match its digest" in failure_of_create(server, template="mine")
    assert server.stored("images") == []


def test_one_encrypted_snapshot_cannot_stand_in_for_another(keyless):
    server = keyless.server
    server.flags = keyless.with_key
    sandboxes = [server.start().create(), server.create()]
    ours, theirs = (sandbox.suspend().name for sandbox in sandboxes)
    until(lambda: not server.stored("snapshots"), "the clear copies to go")
    (folder,) = keyless.blobs.glob("*/entries/snapshots")
    shutil.copy(folder / f"{theirs}.manifest.0", folder / f"{ours}.manifest.0")
    assert "damaged" in sandboxes[0].refused("wake")["message"]


def chunks_of_files(sandbox, blobs):
    """Gives a sandbox files, and checkpoints it. Returns their digest and their largest chunks."""
    sandbox.checkpoint()
    before = chunks_in(blobs)
    digest = sandbox.output("head -c 8M /dev/urandom > big; sha1sum big")
    snapshot = sandbox.checkpoint()
    whole = [path for path in chunks_in(blobs) - before if path.stat().st_size > 1 << 20]
    return digest, snapshot, whole


@pytest.mark.parametrize("fault", [lambda path: path.unlink(), disks.flip_a_bit])
def test_a_lost_chunk_is_named_and_repaired_by_the_next_snapshot_that_has_it(keyless, fault):
    server, blobs = keyless.server.start(), keyless.blobs
    sandbox = server.create()
    digest, snapshot, chunks = chunks_of_files(sandbox, blobs)
    fault(chunks[0])
    for file in server.stored_path("sandboxes", sandbox.id).glob("baseline.*"):
        file.unlink()
    for file in server.stored_files("snapshots"):
        shutil.rmtree(file)
    message = sandbox.refused("rollback", snapshot_name=snapshot)["message"]
    assert chunks[0].name in message
    assert "disk.ext4" in message

    # The sandbox still has the content, so its next snapshot must not rely on the lost chunk.
    sandbox.suspend()
    lose_the_nodes_copies(server)
    server.start()
    sandbox.do("rollback", snapshot_name=snapshot, auto_restart=True)
    assert sandbox.output("sha1sum big") == digest


def test_a_sweep_finds_a_missing_chunk_and_the_node_sends_it_again(keyless):
    server, blobs = keyless.server.start(), keyless.blobs
    _, snapshot, chunks = chunks_of_files(server.create(), blobs)
    chunks[0].unlink()
    server.restart()
    until(chunks[0].exists, "the repair")
    assert f"{snapshot} in the blob store has lost" in server.log


def test_organisations_share_no_chunk_of_their_files(keyless):
    server, blobs = keyless.server.start(), keyless.blobs
    same_bytes = (
        "import random; random.seed(1); open('big', 'wb').write(random.randbytes(16 << 20))"
    )

    def chunks_added_by(api):
        accepted = api.post("/v1/sandboxes", {"template": "seed"})
        path = f"/v1/sandboxes/{api.succeed(accepted)['target_id']}"
        api.events("POST", f"{path}/commands", {"command": ["python3", "-c", same_bytes]}).finish()
        before = chunks_in(blobs)
        api.succeed(api.post(f"{path}:checkpoint", {}))
        return sum(path.stat().st_size > 1 << 20 for path in chunks_in(blobs) - before)

    assert chunks_added_by(server.api) >= 15
    assert chunks_added_by(server.api) < 5
    assert chunks_added_by(server.new_org()) >= 15


def test_the_nodes_copies_are_a_cache_of_bounded_size(keyless):
    server = keyless.server
    server.flags = (*keyless.without_key, "--image-cache-mib", "90")
    sandboxes = [server.start().create(), server.create()]
    digests = [each.output("head -c 48M /dev/urandom > big; sha1sum big") for each in sandboxes]
    folders = [each.suspend() for each in sandboxes]
    until(lambda: server.stored("snapshots") == [folders[1].name], "the older copy to go")
    for sandbox, digest in zip(sandboxes, digests, strict=True):
        sandbox.do("wake")
        assert sandbox.output("sha1sum big") == digest


def test_a_stalled_download_holds_up_nobody_else(keyless):
    server, blobs = keyless.server.start(), keyless.blobs
    import_template(server, "mine")
    sleeper = server.create().start_counter()
    sleeper.suspend()
    (manifest,) = blobs.glob("*/entries/images/*.manifest.0")
    lose_the_nodes_copies(server)
    server.start()
    # Opening a FIFO blocks until it has a writer.
    content = manifest.read_bytes()
    manifest.unlink()
    os.mkfifo(manifest)
    stalled, accepted = server.accept(template="mine")
    try:
        assert server.create().output("echo cold") == "cold\n"
        sleeper.do("wake")
        assert (sleeper.count(), stalled.state) == (1, "starting")
    finally:
        with open(os.open(manifest, os.O_RDWR), "wb") as pipe:
            manifest.unlink()
            manifest.write_bytes(content)
            pipe.write(content)
    assert server.api.wait(accepted)["state"] == "succeeded"
