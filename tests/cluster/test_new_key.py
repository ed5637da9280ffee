"""A cluster that is given --snapshot-key-file after it has stored things."""

from harness import host, until


def restart_with(cluster, key):
    for role in (*cluster.apis, *cluster.workers):
        role.stop()
        role.flags.pop("--snapshot-key-file", None)
        if key:
            role.flags["--snapshot-key-file"] = key
        role.start()
    cluster.start()


def test_each_node_encrypts_its_own_and_an_outdated_volume_is_not_used(cluster, api):
    first, second = cluster.workers
    volume = api.post("/v1/volumes", {"size_gib": 1}).expect(202)["target_id"]
    mount = {"volume_id": volume, "mount": "/data", "permissions": "read_write"}
    # This leaves the first node, which is restarted first, with a stale copy of the volume that
    # lacks the second line.
    for worker in (first, second):
        writer = cluster.create_on(worker, volume_mounts=[mount])
        writer.output(f"echo {worker.name} >> /data/file")
        writer.delete()
        until(lambda: api.get(f"/v1/volumes/{volume}").json["in_blob_store"], "the upload")
    sleeper = cluster.create_on(second).start_counter()
    folder = sleeper.suspend()

    def has_unencrypted_volume():
        # MinIO keeps a small object inside its xl.meta.
        (manifest,) = [p for p in cluster.minio.objects() if f"{volume}-2.manifest" in str(p)] or [
            None
        ]
        return not manifest or "SPACE parcel 1\n\n" in host.read(manifest)

    assert has_unencrypted_volume()
    try:
        restart_with(cluster, cluster.new_key("snapshot-key"))
        until(lambda: not has_unencrypted_volume(), "the volume to be encrypted")
        until(lambda: not folder.exists(), "the snapshot's clear copy to go")
        with cluster.only(first):
            sleeper.do("wake")
        assert sleeper.count() == 1
        reader = cluster.create_on(first, volume_mounts=[mount | {"permissions": "read_only"}])
        assert reader.output("cat /data/file").split() == [first.name, second.name]
    finally:
        restart_with(cluster, None)
