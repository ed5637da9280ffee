"""Admission by memory, and quotas."""

import json
from concurrent.futures import ThreadPoolExecutor

from harness import pools, until

ROOM_FOR_TWO = ("--node-memory-mib=1024", "--memory-overcommit=1")
SEED = {"template": "seed"}


def until_waiting(server, count):
    until(lambda: pools.capacity(server.api)["waiting"] == count, f"{count} to wait")


def usage(api):
    return {name: entry["used"] for name, entry in api.get("/v1/usage").expect(200).items()}


def test_creates_queue_for_memory_and_organisations_take_turns(new_server):
    server = new_server(*ROOM_FOR_TWO, "--queue-limit=3").start()
    other = server.new_org()
    first, second = server.create(), server.create()
    queued = []
    for count in (1, 2, 3):
        queued.append(server.accept()[0])
        until_waiting(server, count)
    refusal = server.api.post("/v1/sandboxes", SEED)
    refusal.error(503, "capacity_unavailable")
    assert refusal.headers["retry-after"]
    latecomer = other.post("/v1/sandboxes", SEED).expect(202)
    until_waiting(server, 4)

    first.delete()
    queued[0].until("running")
    second.suspend()
    assert other.wait(latecomer)["state"] == "succeeded"
    assert [sandbox.state for sandbox in queued[1:]] == ["starting"] * 2
    queued[1].delete()
    until_waiting(server, 1)


def test_a_wait_for_memory_has_a_limit_and_a_wake_that_meets_it_loses_nothing(new_server):
    server = new_server(
        "--node-memory-mib=512", "--memory-overcommit=1", "--queue-timeout=1s"
    ).start()
    sleeper = server.create().start_counter()
    sleeper.suspend()
    awake = server.create()
    assert "none made room within 1 s" in sleeper.refused("wake")["message"]
    too_large = {"template": "seed", "resources": {"memory_mib": 1024}}
    assert "is 512" in server.api.post("/v1/sandboxes", too_large).expect(400)["message"]
    awake.delete()
    sleeper.do("wake")
    assert sleeper.count() == 1


def test_memory_that_is_really_used_counts_whatever_the_overcommit(new_server):
    server = new_server("--node-memory-mib=512").start()
    hog = server.create()
    holder = hog.start(
        [
            "python3",
            "-c",
            "import time; b = b'x' * (400 << 20); print('full', flush=True); time.sleep(999)",
        ]
    )
    holder.until_output(b"full")
    waiting = server.accept()[0]
    until_waiting(server, 1)
    hog.delete()
    waiting.until("running")


def test_a_pool_yields_its_memory(new_server):
    server = new_server(*ROOM_FOR_TWO).start()
    pool = pools.filled(server.api, 2)
    large = server.create(resources={"memory_mib": 1024})
    until(
        lambda: "no memory to spare" in (pools.get(server.api, pool)["problem"] or ""),
        "the pool to say why it is empty",
    )
    large.delete()
    pools.until_ready(server.api, pool, 2)


def test_the_sandbox_quota_holds_against_races_forks_and_both_apis(new_server):
    server = new_server(env={"SPACE_NATIVE_ORG_SANDBOX_LIMIT": "3"}).start()
    replayed = server.api.post("/v1/sandboxes", SEED, key="first").expect(202)
    with ThreadPoolExecutor(8) as threads:
        replies = list(threads.map(lambda _: server.api.post("/v1/sandboxes", SEED), range(8)))
    assert sorted(reply.status for reply in replies) == [202] * 2 + [429] * 6
    refusal = next(reply for reply in replies if reply.status == 429)
    refusal.error(429, "quota_exceeded")
    assert "retry-after" not in refusal.headers
    assert not refusal.json["retryable"]
    assert (
        server.api.post("/v1/sandboxes", SEED, key="first").expect(202)["sandbox_id"]
        == replayed["sandbox_id"]
    )
    e2b = server.api.post(
        "/sandboxes", {"templateID": "seed"}, headers={"X-API-Key": server.variables["E2B_API_KEY"]}
    )
    assert e2b.status == 429
    assert "quota" in e2b.json["message"]
    server.new_org().post("/v1/sandboxes", SEED).expect(202)

    parent, spare, _ = server.sandboxes()
    parent.until("running")
    spare.delete()
    server.api.post(f"{parent.path}:fork", {"count": 2}).error(429, "quota_exceeded")
    parent.fork(1)
    assert server.api.get("/v1/usage").expect(200)["sandboxes"] == {"used": 3, "limit": 3}


def test_a_suspended_sandbox_frees_its_cpu_and_memory_and_needs_them_to_wake(new_server):
    server = new_server("--org-vcpu-limit=2", "--org-memory-mib-limit=1024").start()
    first = server.create(resources={"vcpu": 2, "disk_mib": 100})
    assert usage(server.api) == {"sandboxes": 1, "vcpu": 2, "memory_mib": 512, "storage_mib": 100}
    assert "quota of vcpu" in server.api.post("/v1/sandboxes", SEED).json["message"]
    first.suspend()
    second = server.create(resources={"memory_mib": 1024})
    server.api.post(f"{first.path}:wake", {}).error(429, "quota_exceeded")

    def resize(mib):
        return server.api.request("PATCH", second.path, {"resources": {"memory_mib": mib}})

    resize(2048).error(429, "quota_exceeded")
    server.api.succeed(resize(512))
    assert usage(server.api)["memory_mib"] == 1024, "its machine is as large as before"
    second.delete()
    first.do("wake")
    first.delete()
    assert set(usage(server.api).values()) == {0}


def test_storage_counts_disks_volumes_and_checkpoints(new_server):
    server = new_server().start()
    org = server.api.get("/admin/api/v1/orgs").expect(200)[0]["id"]
    limits = json.loads(server.cli("quota", "set", org, "--storage-mib", 1125, "--json").stdout)
    assert limits["storage_mib"] == {"used": 0, "limit": 1125}
    server.api.post("/v1/volumes", {"size_gib": 2}).error(429, "quota_exceeded")
    assert server.api.post("/v1/volumes", {"size_gib": 1}).status < 300
    sandbox = server.create(resources={"disk_mib": 100})
    sandbox.checkpoint()
    assert usage(server.api)["storage_mib"] >= 1125
    server.api.post(f"{sandbox.path}:checkpoint", {}).error(429, "quota_exceeded")
    sandbox.suspend()
    assert "storage_mib" in server.cli("quota", "show").stdout
