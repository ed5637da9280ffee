import pytest

from harness import until
from harness.images import stderr_of_failure, succeeds


def new_volume(api):
    operation = api.post("/v1/volumes", {"size_gib": 1}).expect(202)
    assert api.get(f"/v1/operations/{operation['id']}").expect(200)["state"] == "succeeded"
    return operation["target_id"]


def mounting(volume, permissions="read_write", mount="/data"):
    return {"volume_mounts": [{"volume_id": volume, "mount": mount, "permissions": permissions}]}


def refusal(api, volume, permissions):
    return api.post("/v1/sandboxes", {"template": "seed", **mounting(volume, permissions)}).error(
        409, "conflict"
    )["details"]["reason"]


@pytest.mark.engine
def test_one_writes_and_then_many_read(api, create):
    volume = new_volume(api)
    writer = create(**mounting(volume))
    assert (
        writer.output(
            "ls -A /data; echo one > /data/file; df -m /data | awk 'NR == 2 { print ($2 < 1025) }'"
        )
        == "1\n"
    )
    assert refusal(api, volume, "read_only") == "volume_in_use"
    writer.do("suspend")
    assert refusal(api, volume, "read_write") == "volume_in_use"
    writer.do("wake")
    writer.output("echo two >> /data/file")
    writer.delete()
    readers = [create(**mounting(volume, "read_only", "/mnt/in")) for _ in range(2)]
    for reader in readers:
        assert reader.output("cat /mnt/in/file") == "one\ntwo\n"
    assert (
        b"Read-only"
        in readers[0].run("mount -o remount,rw /mnt/in; touch /mnt/in/new", user="root").stderr
    )
    assert refusal(api, volume, "read_write") == "volume_in_use"
    assert api.get(f"/v1/volumes/{volume}").expect(200)["sandbox_ids"] == [
        reader.id for reader in readers
    ]


def test_a_stopped_sandbox_releases_its_volume_and_mounts_it_again(server, api, create):
    first = create(volume_mounts=[{"type": "ebs", "size_gib": 128, "mount": "/data"}])
    volume = first.get()["volume_mounts"][0]["volume_id"]
    api.delete(f"/v1/volumes/{volume}").error(409, "conflict")
    api.post(f"{first.path}:fork").error(409, "conflict")
    first.do("stop")
    second = create(**mounting(volume))
    second.output("echo second > /data/file")
    assert first.refused("start")["reason"] == "volume_in_use"
    second.delete()
    first.do("start")
    assert first.output("cat /data/file") == "second\n"
    first.do("stop")
    server.new_org().delete(f"/v1/volumes/{volume}").error(404, "not_found")
    api.delete(f"/v1/volumes/{volume}").expect(202)
    until(lambda: f"{volume}.ext4" not in server.stored("volumes"), "its file to go")


@pytest.mark.parametrize("mount", ["data", "/", "/a/../b", "/proc/x", "/data/"])
def test_a_bad_mount_is_named(api, mount):
    error = api.post(
        "/v1/sandboxes", {"template": "seed", **mounting(new_volume(api), mount=mount)}
    ).error(400, "invalid_request")
    assert error["details"]["field"] == "volume_mounts[0].mount"


def test_a_detached_volume_comes_back_from_the_blob_store(new_server, tmp_path):
    server = new_server("--blob-store", tmp_path).start()
    volume = succeeds(server.cli("volume", "create", "notes", "--size-gib", "1"))
    succeeds(server.cli("run", "-v", "notes:/notes", "--", "sh", "-c", "echo kept > /notes/file"))
    until(lambda: server.api.get("/v1/volumes/notes").json["in_blob_store"], "the upload")
    server.stored_path("volumes", f"{volume}.ext4").unlink()
    assert succeeds(server.cli("run", "-v", "notes:/in:ro", "--", "cat", "/in/file")) == "kept"
    assert "notes" in succeeds(server.cli("volume", "list"))
    assert "VOLUME:PATH" in stderr_of_failure(server.cli("run", "-v", "/etc:/etc", "--", "true"))
    succeeds(server.cli("volume", "delete", "notes"))
    until(lambda: not list(tmp_path.glob("*/entries/volumes/*")), "the blob store to empty")
