"""What the released version stored opens from the node alone, and from the blob store alone."""

import shutil

import pytest

from harness import images, until


def store_one_of_each(server):
    layer = images.tar_of(images.entry("note", b"imported\n"))
    archive = images.oci_archive(server.home / "image.tar", images.busybox(), layer)
    images.succeeds(server.cli("template", "import", "old", archive, binary=server.binary))
    asleep = server.create(template="old")
    asleep.output("echo early > /file")
    asleep.checkpoint(name="early")
    asleep.output("echo late > /file; echo in memory > /dev/shm/note")
    asleep.suspend()
    volume = server.api.post("/v1/volumes", {"size_gib": 1}).expect(202)["target_id"]
    mount = {"volume_id": volume, "mount": "/data", "permissions": "read_write"}
    writer = server.create(template="old", volume_mounts=[mount])
    writer.output("echo on a volume > /data/file")
    writer.delete()
    return asleep, mount


def assert_opens(server, asleep, mount):
    for _ in range(2):
        asleep.do("wake")
        assert asleep.output("cat /file /dev/shm/note") == "late\nin memory\n"
        asleep.suspend()
    asleep.do("rollback", snapshot_name="early", auto_restart=True)
    assert asleep.output("cat /file") == "early\n"
    recipe = "FROM template://old\nRUN echo built >> /note"
    assert images.build_with(server.api, "new", dockerfile=recipe)["state"] == "succeeded"
    reader = server.create(template="new", volume_mounts=[mount])
    assert reader.output("cat /note /data/file") == "imported\nbuilt\non a volume\n"


def delete_everything(server, mount):
    for sandbox in server.sandboxes():
        sandbox.delete()
    for path in ("templates/old", "templates/new", f"volumes/{mount['volume_id']}"):
        assert server.api.delete(f"/v1/{path}").status < 300
    kinds = ("snapshots", "images", "volumes")
    until(lambda: not any(map(server.stored, kinds)), "the node to be empty")


@pytest.mark.parametrize("released", ["sqlite"], indirect=True)
def test_from_the_node(released):
    asleep, mount = store_one_of_each(released)
    stopped = released.create()
    stopped.output("echo kept > file")
    stopped.do("stop")
    (old_seed,) = (released.home / "system/images").glob("*.erofs")
    released.upgrade()
    until(lambda: old_seed.stem in released.stored("pins"), "the old system image to be pinned")
    old_seed.unlink()

    stopped.do("start")
    stopped.checkpoint()
    assert stopped.output("cat file") == "kept\n"
    assert_opens(released, asleep, mount)
    delete_everything(released, mount)


@pytest.mark.parametrize("released", ["folder", "s3"], indirect=True)
def test_from_the_blob_store(released):
    asleep, mount = store_one_of_each(released)
    volume = f"/v1/volumes/{mount['volume_id']}"
    until(lambda: released.api.get(volume).json["in_blob_store"], "the volume's upload")
    released.kill()
    for folder in ("snapshots", "pins", "images", "volumes"):
        shutil.rmtree(released.data_dir / folder)
    released.upgrade()

    assert_opens(released, asleep, mount)
    delete_everything(released, mount)
    until(lambda: not released.blobs(), "the blob store to be empty")
