"""Warm pools, and engines that are started ahead of time."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import host, pools, until
from harness.images import build_with
from harness.pools import POOLS


def cpu_ticks(machine):
    stats = (
        host.read(f"/proc/{pid}/stat").rpartition(")")[2].split() for pid in host.processes(machine)
    )
    return sum(int(fields[11]) + int(fields[12]) for fields in stats if fields)


@pytest.mark.engine
def test_a_pooled_sandbox_is_the_callers_own_and_survives_a_restart(new_server):
    server = new_server().start()
    pool = pools.filled(server.api, 2)
    waiting = pools.slots(server)
    engines = {slot: host.engine_pid(slot) for slot in waiting}

    server.restart()
    pools.until_ready(server.api, pool, 2)
    assert pools.slots(server) == waiting
    first = server.create(env={"WHO": "first"}, metadata={"turn": 1})
    second = server.create(env={"WHO": "second"})

    assert {first.id, second.id} == waiting
    assert {box.id: host.engine_pid(box.id) for box in (first, second)} == engines
    assert first.get()["metadata"] == {"turn": 1}
    report = "echo $WHO $SPACE_SANDBOX_ID; hostname; head -c16 /dev/urandom | od -x"
    ours, theirs = (box.output(report).splitlines() for box in (first, second))
    assert (ours[0].split()[0], theirs[0].split()[0]) == ("first", "second")
    assert ours[1] != theirs[1]
    assert ours[2] != theirs[2]
    assert server.api.get(f"{first.path}/processes").expect(200)["data"] == []
    assert pools.get(server.api, pool)["claimed_slots"] == 2

    first.start_counter().count()
    first.suspend()
    first.do("wake")
    assert first.count() == 2


@pytest.mark.engine
def test_a_create_that_misses_the_pools_leaves_an_engine_ready_for_the_next(new_server):
    server = new_server("--spare-engines=1").start()
    server.create()
    until(lambda: pools.capacity(server.api)["spare_engines"] == 1, "a spare engine")
    (spare,) = pools.slots(server)
    engine = host.engine_pid(spare)

    sandbox = server.create(env={"WHO": "second"})

    assert (sandbox.id, host.engine_pid(sandbox.id)) == (spare, engine)
    assert sandbox.output("echo $WHO") == "second\n"
    sandbox.start_counter().count()
    sandbox.suspend()
    sandbox.do("wake")
    assert sandbox.count() == 2


def test_a_slot_is_handed_out_once(new_server):
    server = new_server().start()
    pools.filled(server.api, 3, refill_per_tick=3)
    waiting = pools.slots(server)
    with ThreadPoolExecutor(6) as threads:
        made = list(threads.map(lambda n: server.create(env={"N": str(n)}), range(6)))
    assert len({sandbox.id for sandbox in made}) == 6
    assert waiting <= {sandbox.id for sandbox in made}
    assert [sandbox.output("echo $N") for sandbox in made] == [f"{n}\n" for n in range(6)]


def test_a_slot_uses_no_cpu_and_goes_with_its_pool_or_the_server(new_server):
    server = new_server().start()
    pool = pools.filled(server.api, 2)
    slot = min(pools.slots(server))
    assert host.cgroup_file(slot, "freezer.state", "cgroup.freeze").strip() in ("FROZEN", "1")
    before = cpu_ticks(slot)
    server.create(resources={"disk_mib": 100}).output("python3 -c 'sum(range(10**7))'")
    assert cpu_ticks(slot) == before

    assert not server.api.delete(f"{POOLS}/{pool['id']}").expect(200)["enabled"]
    until(lambda: not pools.slots(server), "the slots to go")
    pools.filled(server.api, 1)
    (last,) = pools.slots(server)
    assert "stopped 1 sandbox," in server.down("--stop").stdout
    assert not host.processes(last)
    assert not host.cgroups(last)


def test_a_slot_whose_engine_has_died_is_replaced_and_fails_no_create(new_server):
    server = new_server().start()
    pool = pools.filled(server.api, 1)
    (slot,) = pools.slots(server)
    for pid in host.processes(slot):
        os.kill(pid, signal.SIGKILL)
    assert server.create().output("echo alive") == "alive\n"
    pools.until_ready(server.api, pool, 1)


def test_a_crash_while_a_slot_is_made_leaks_nothing(new_server):
    server = new_server(env={"SPACE_FAULT_POINT": "slot.made"}).start()
    pool = pools.put(server.api, 1)
    until(lambda: server.process.poll(), "the crash")
    (half_made,) = server.stored("sandboxes")
    server.restart(env={})
    pools.until_ready(server.api, pool, 1)
    assert half_made not in server.stored("sandboxes")
    assert not host.processes(half_made)


def test_which_creates_a_pool_serves(new_server):
    server = new_server().start()
    pool = pools.filled(server.api, 2, vcpu=2, memory_mib=1024)
    waiting = pools.slots(server)
    for other in (
        {"vcpu": 2},
        {"memory_mib": 1024},
        {"vcpu": 2, "memory_mib": 1024, "disk_mib": 99},
    ):
        assert server.create(resources=other).id not in waiting
    assert server.create(resources={"vcpu": 2, "memory_mib": 1024}).id in waiting
    indifferent = server.create()
    assert indifferent.id in waiting
    assert indifferent.get()["resources"]["memory_mib"] == 1024
    assert pools.get(server.api, pool)["claimed_slots"] == 2


def test_a_pool_does_not_override_a_templates_size(new_server):
    server = new_server().start()
    sized = {"dockerfile": "FROM template://seed", "resources": {"memory_mib": 768}}
    assert build_with(server.api, "sized", **sized)["error"] is None
    pools.filled(server.api, 1, template="sized", memory_mib=1024)
    waiting = pools.slots(server)
    sandbox = server.create(template="sized")
    assert sandbox.id not in waiting
    assert int(sandbox.output("grep MemTotal /proc/meminfo").split()[1]) <= 768 * 1024


def test_a_refused_create_leaves_the_slot(new_server):
    server = new_server("--native-org-sandbox-limit=0").start()
    pool = pools.filled(server.api, 1)
    server.api.post("/v1/sandboxes", {"template": "seed"}).error(429, "quota_exceeded")
    seen = pools.get(server.api, pool)
    assert (seen["ready_slots"], seen["claimed_slots"]) == (1, 0)


def test_a_server_keeps_a_pool_of_seed_unless_told_otherwise(new_server):
    server = new_server(env={"SPACE_SEED_POOL": ""}).start()
    (pool,) = until(lambda: server.api.get(POOLS).expect(200), "the pool")
    assert (pool["template_name"], pool["managed_by"]) == ("seed", "autoscaler")
    pools.until_ready(server.api, pool, 2)
    server.restart("--seed-pool=0")
    until(lambda: not server.stored("sandboxes"), "the slots to go")
    assert server.api.get(POOLS).expect(200) == []


def test_a_policy_follows_demand(new_server):
    server = new_server().start()
    body = {"template_name": "seed", "min_ready_slots": 1, "max_ready_slots": 2}
    server.api.request("PUT", "/admin/api/v1/warm-pool-policies", body).expect(200)
    (pool,) = until(lambda: server.api.get(POOLS).expect(200), "the pool")
    pools.until_ready(server.api, pool, 1)
    for _ in range(3):
        server.create()
    pools.until_ready(server.api, pool, 2)
    assert pools.get(server.api, pool)["target_ready_slots"] == 2


def test_a_policy_takes_over_a_pool_that_was_deleted(new_server):
    api = new_server().start().api
    pool = pools.put(api, 3)
    api.delete(f"{POOLS}/{pool['id']}").expect(200)
    body = {"template_name": "seed", "min_ready_slots": 1, "max_ready_slots": 1}
    api.request("PUT", "/admin/api/v1/warm-pool-policies", body).expect(200)
    pools.until_ready(api, pool, 1)
    assert pools.get(api, pool)["managed_by"] == "autoscaler"


def test_the_command_line(new_server):
    server = new_server().start()

    def run(*arguments):
        result = server.cli("warm-pool", *arguments, "--json")
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    pool = run("create", "--template", "seed", "--target-ready-slots", 1, "--wait")
    assert pool["ready_slots"] == 1
    changed = run("update", "--template", f"seed@{pool['content_hash']}", "--refill-per-tick", 2)
    assert (changed["id"], changed["target_ready_slots"], changed["refill_per_tick"]) == (
        pool["id"],
        1,
        2,
    )
    assert run("get", pool["id"][:8])["id"] == pool["id"]
    assert pool["id"] in server.cli("warm-pool", "list").stdout
    assert not run("delete", pool["id"])["enabled"]
    assert (
        "there is no template 'nothing'"
        in server.cli("warm-pool", "add", "--template", "nothing", "--target-ready-slots", 1).stderr
    )


@pytest.mark.parametrize(
    ("route", "fields", "named"),
    [
        ("warm-pools", {"target_ready_slots": -1}, "target_ready_slots"),
        ("warm-pools", {"target_ready_slots": 1, "memory_mib": 1}, "memory_mib"),
        ("warm-pools", {"target_ready_slots": 1, "slots": 1}, "slots"),
        ("warm-pools", {}, "target_ready_slots"),
        ("warm-pool-policies", {"min_ready_slots": 2, "max_ready_slots": 1}, "max_ready_slots"),
        (
            "warm-pool-policies",
            {"min_ready_slots": 0, "max_ready_slots": 1, "retain_releases": 0},
            "retain_releases",
        ),
    ],
)
def test_bad_settings_are_named(api, route, fields, named):
    reply = api.request("PUT", f"/admin/api/v1/{route}", {"template_name": "seed", **fields})
    assert reply.status in (400, 422)
    assert named in reply.json["error"]


def test_only_an_admin_sets_pools(server):
    assert server.new_org().get(POOLS).status == 403


@pytest.mark.engine
def test_a_base_snapshot_policy_has_the_base_made_where_one_is_used(new_server, engine):
    server = new_server().start()
    path = "/admin/api/v1/templates/seed/base-snapshot-policy"
    assert not server.api.get(path).expect(200)["configured"]
    policy = server.api.request("PATCH", path, {"ensure_base_snapshot": True}).expect(200)
    assert policy["configured"]
    assert policy["ensure_base_snapshot"]
    assert server.api.request("PATCH", path, {"snapshot_memory_mib": 1}).status == 400
    if engine != "gvisor":
        until(
            lambda: server.api.get("/v1/templates/seed").expect(200)["variants"][0][
                "has_base_snapshot"
            ],
            "the base",
        )
