"""Backup and restore of one server, following the procedure in docs/operating.md."""

import subprocess

import pytest

from harness.sample_data import SampleData


@pytest.mark.durability
@pytest.mark.parametrize(
    ("has_blob_store", "how"), [(False, "down"), (False, "signal"), (True, "signal")]
)
def test_a_backup_restores_in_another_folder_with_the_original_gone(
    new_server, tmp_path, has_blob_store, how
):
    blobs, copy, key = tmp_path / "blobs", tmp_path / "copy", tmp_path / "key"
    key.write_text("5e" * 32)

    def server_on(store):
        # With a snapshot key, the node keeps no local copy of a snapshot.
        flags = ("--blob-store", store, "--snapshot-key-file", key)
        return new_server(*(flags if has_blob_store else ()))

    original = server_on(blobs).start()
    sample_data = SampleData(original)
    sample_data.awake.suspend()
    running = original.create()
    original.down() if how == "down" else original.process.terminate()
    original.process.wait()
    backup = tmp_path / "space.tar"
    archived = subprocess.run(["tar", "-cSf", backup, "-C", original.data_dir, "."])
    # tar exits with 1 if a file changed while it was read, as those of a running sandbox may.
    assert archived.returncode <= (0 if how == "down" else 1)
    if has_blob_store:
        subprocess.run(["cp", "-a", blobs, copy], check=True)
    original.down("--stop")
    subprocess.run(["rm", "-rf", original.data_dir, blobs], check=True)

    restored = server_on(copy)
    restored.data_dir.mkdir()
    subprocess.run(["tar", "-xpf", backup, "-C", restored.data_dir], check=True)
    sample_data.assert_intact_on(restored.start())
    running.server = restored
    running.until("running" if how == "down" else "failed")


@pytest.mark.durability
def test_a_guest_is_not_adopted_over_the_disk_of_a_backup(new_server, tmp_path):
    server = new_server().start()
    running, suspended = server.create(), server.create()
    suspended.output("echo kept > file")
    suspended.suspend()
    server.kill()
    backup = tmp_path / "space.tar"
    assert subprocess.run(["tar", "-cSf", backup, "-C", server.data_dir, "."]).returncode <= 1
    # The node's own file system is still mounted, so its mount point cannot be deleted.
    everything = [server.data_dir, "-mindepth", "1", "!", "-path", server.data_dir / "cow"]
    subprocess.run(["find", *everything, "-delete"], check=True)
    subprocess.run(["tar", "-xpf", backup, "-C", server.data_dir], check=True)

    server.start()
    running.until("failed")
    suspended.do("wake")
    assert suspended.output("cat file") == "kept\n"
