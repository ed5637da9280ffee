"""Pools, volumes, templates and policies, which are created once and used on every node."""

import uuid

from harness import host, images, pools, until
from harness.egress import basic, injecting, log_of, policy, register, set_policy
from harness.images import entry, oci_archive, succeeds, tar_of


def test_a_pool_has_slots_on_both_nodes_and_hands_each_out_once(cluster, api):
    pool = pools.filled(api, 4)
    try:
        slots = [cluster.machines.on(worker) for worker in cluster.workers]
        assert all(slots)
        accepted = [cluster.accept(env={"TURN": str(turn)}) for turn in range(4)]
        assert {sandbox.id for sandbox, _ in accepted} == slots[0] | slots[1]
        for turn, (sandbox, creation) in enumerate(accepted):
            assert api.wait(creation)["state"] == "succeeded"
            assert sandbox.output("echo $TURN") == f"{turn}\n"
        assert pools.get(api, pool)["claimed_slots"] == 4
    finally:
        api.delete(f"{pools.POOLS}/{pool['id']}").expect(200)


def test_a_volume_follows_its_users_from_node_to_node(cluster, api):
    first, second = cluster.workers
    volume = api.post("/v1/volumes", {"size_gib": 1}).expect(202)["target_id"]
    mount = {"volume_id": volume, "mount": "/data"}

    # When the volume returns to the first node, that node's stale copy must not be used.
    for line, worker in enumerate((first, second, first)):
        writer = cluster.create_on(worker, volume_mounts=[mount | {"permissions": "read_write"}])
        writer.output(f"echo {line} >> /data/file")
        writer.delete()
        until(lambda: api.get(f"/v1/volumes/{volume}").json["in_blob_store"], "the upload")
    mount |= {"permissions": "read_only"}
    readers = [cluster.create_on(second, volume_mounts=[mount])]
    readers.append(cluster.create(volume_mounts=[mount]))
    assert [reader.output("cat /data/file") for reader in readers] == ["0\n1\n2\n"] * 2


def test_a_sandbox_with_a_volume_sleeps_through_a_drain_on_its_node(cluster):
    first = cluster.workers[0]
    sandbox = cluster.create_on(first, volume_mounts=[{"size_gib": 1, "mount": "/data"}])
    sandbox.output("echo kept > /data/file")
    cluster.node_action(first, "drain")
    cluster.until_node(first, drain_phase="drained")
    assert (sandbox.state, cluster.machines.of(sandbox)) == ("suspended", {})
    cluster.node_action(first, "undrain")
    sandbox.do("wake")
    assert (cluster.worker_of(sandbox), sandbox.output("cat /data/file")) == (first, "kept\n")


def test_an_import_and_a_build_on_it_run_on_both_nodes(cluster, tmp_path):
    first, second = cluster.workers
    layers = images.busybox(), tar_of(entry("imported", b"imported\n"))
    source = oci_archive(tmp_path / "image.tar", *layers, Env=["PATH=/bin"])
    with cluster.only(first):
        succeeds(cluster.cli("template", "import", "imported", source))

    context = tmp_path / "context"
    context.mkdir()
    (context / "note").write_text("built\n")
    (context / "Dockerfile").write_text(
        "FROM template://imported\nCOPY note /\nRUN cat /imported /note > /both\n"
    )
    with cluster.only(second):
        succeeds(cluster.cli("template", "build", "built", context, "--offline"))

    for worker in cluster.workers:
        assert (
            cluster.create_on(worker, template="imported").output("cat /imported") == "imported\n"
        )
        assert (
            cluster.create_on(worker, template="built").output("cat /both") == "imported\nbuilt\n"
        )


def test_an_egress_policy_and_its_credential_follow_the_sandbox(cluster, api):
    first, second = cluster.workers
    sites, secret = cluster.sites, uuid.uuid4().hex
    sites.login = basic(secret)
    sandbox = cluster.create_on(first, network_policy=injecting(register(api, secret), others=[]))

    def reached():
        urls = ("https://good.test/private/file", "http://other.test")
        return [sandbox.run(["curl", "-fsS", url]).exit["exit_code"] == 0 for url in urls]

    assert reached() == [True, False]
    sandbox.suspend()
    with cluster.only(second):
        sandbox.do("wake")
    assert (cluster.worker_of(sandbox), reached()) == (second, [True, False])
    assert [request[3] for request in sites.requests] == [sites.login] * 2
    until(lambda: {each["verdict"] for each in log_of(sandbox)} == {"allow", "deny"}, "the log")

    set_policy(sandbox, policy("other.test"))
    assert reached() == [False, True]
    assert secret not in cluster.log + cluster.postgres.dump(cluster.database_url)


def test_a_wake_fetches_only_the_chunks_that_its_node_lacks(cluster):
    first, second = cluster.workers
    sandbox = cluster.create_on(first)
    sandbox.output("head -c 64M /dev/urandom > old")
    parent = sandbox.checkpoint()

    def received_mib(worker, work):
        def total():
            lines = host.read(f"/proc/{worker.process.pid}/net/dev").splitlines()[2:]
            return sum(int(line.split()[1]) for line in lines if "lo:" not in line)

        before = total()
        with cluster.only(worker):
            work()
        return (total() - before) >> 20

    assert received_mib(second, lambda: cluster.create(snapshot_id=parent, template=None)) >= 64
    digests = sandbox.output("head -c 8M /dev/urandom > new; sha1sum old new")
    sandbox.suspend()
    assert 8 <= received_mib(second, lambda: sandbox.do("wake")) < 24
    assert (cluster.worker_of(sandbox), sandbox.output("sha1sum old new")) == (second, digests)
