"""Restores a cluster's backup, as in docs/operating.md, after all its hosts are gone."""

import shutil

from harness import until
from harness.cluster import Cluster
from harness.egress import basic, injecting, register
from harness.faults import LEASE

SETTINGS = {"--node-lease": f"{LEASE}s", "--seed-pool": 0, "--spare-engines": 0}


def back_up(cluster, folder):
    for controller in cluster.controllers:
        controller.stop()
    (folder / "dump.sql").write_text(cluster.postgres.dump(cluster.database_url))
    shutil.copytree(cluster.minio.folder / "bucket", folder / "bucket")
    shutil.copy(cluster.key_file, folder / "key")


def restore(cluster, folder):
    cluster.postgres.load(cluster.database_url, folder / "dump.sql")
    cluster.minio.stop()
    shutil.copytree(folder / "bucket", cluster.minio.folder / "bucket", dirs_exist_ok=True)
    cluster.minio.start()
    cluster.key_file.write_text((folder / "key").read_text())


def test_a_cluster_comes_back_on_new_machines(tmp_path):
    with Cluster("gvisor", SETTINGS) as original:
        api = original.start().api
        build = {"dockerfile": "FROM template://seed\nRUN echo built > /home/user/built"}
        assert api.post("/v1/templates/mine/builds", build).status < 300
        until(lambda: api.get("/v1/templates/mine").json.get("variants"), "the build")
        policy = injecting(register(api, "hidden"))
        asleep = original.create(template="mine", network_policy=policy).start_counter()
        saved, unsaved = original.create().start_counter(), original.create()
        assert (asleep.count(), saved.count()) == (1, 1)
        asleep.suspend()
        saved.checkpoint()
        volume = api.post("/v1/volumes", {"size_gib": 1}).expect(202)["target_id"]
        mounts = [{"volume_id": volume, "mount": "/data", "permissions": "read_write"}]
        writer = original.create(volume_mounts=mounts)
        writer.output("echo kept > /data/file")
        writer.delete()
        until(lambda: api.get(f"/v1/volumes/{volume}").json["in_blob_store"], "the upload")
        back_up(original, tmp_path)

    with Cluster("gvisor", SETTINGS) as cluster:
        restore(cluster, tmp_path)
        for worker in cluster.workers:
            worker.name = worker.flags["--node-name"] = f"new-{worker.name}"
        sites = cluster.add_sites()
        sites.login = basic("hidden")
        try:
            cluster.start(key=api.token)
            asleep.server = saved.server = unsaved.server = cluster
            asleep.do("wake")
            assert (asleep.count(), asleep.output("cat built")) == (2, "built\n")
            asleep.output("curl -fsS https://good.test/private/file")
            until(lambda: saved.get()["recovery"] and saved.state == "running", "the recovery")
            assert saved.count() == 2
            unsaved.until("failed")
            assert cluster.create(template="mine").output("cat built") == "built\n"
            assert cluster.create(volume_mounts=mounts).output("cat /data/file") == "kept\n"
        finally:
            print(cluster.unread_log())
