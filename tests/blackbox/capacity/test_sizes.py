"""A sandbox can be as large as its node, or as the operator's ceilings."""

import json
import os

import pytest

from harness.e2b_wire import Box, control


def refusal(server, **resources):
    reply = server.api.post("/v1/sandboxes", {"template": "seed", "resources": resources})
    error = reply.error(400, "invalid_request")
    return error["details"]["field"], int(error["message"].split()[-1])


@pytest.mark.engine
def test_a_sandbox_is_larger_than_8_gib(new_server, engine):
    if os.sysconf("SC_PHYS_PAGES") * 4096 < 15 << 30:
        pytest.skip("this host has less than 16 GiB of memory")
    server = new_server("--node-memory-mib=13000", "--base-snapshots=false").start()
    size = {"vcpu": 16 if engine == "gvisor" else 2, "memory_mib": 12288, "disk_mib": 131072}
    sandbox = server.create(resources=size)
    script = "nproc; free -m | awk '/Mem/ { print $2 }'; df -m --output=size / | tail -1"
    cpus, memory, disk = map(int, sandbox.output(script).split())
    assert cpus == size["vcpu"]
    assert (memory, disk) == pytest.approx((12288, 131072), rel=0.05)
    assert refusal(server, memory_mib=13001) == ("resources.memory_mib", 13000)
    assert len(server.sandboxes()) == 1


def test_the_operators_ceilings_hold_and_strand_no_sandbox(new_server):
    server = new_server().start()
    earlier = server.create(resources={"vcpu": 4, "memory_mib": 2048})
    earlier.suspend()
    server.restart(
        "--max-vcpu=2", "--max-memory-mib=1024", "--max-disk-mib=99", "--max-processes=77"
    )
    earlier.do("wake")
    assert refusal(server, vcpu=3) == ("resources.vcpu", 2)
    assert refusal(server, memory_mib=1025) == ("resources.memory_mib", 1024)
    assert refusal(server, disk_mib=100) == ("resources.disk_mib", 99)
    sandbox = server.create()
    assert sandbox.get()["resources"]["disk_mib"] == 99
    assert sandbox.output("cat /sys/fs/cgroup/workload/pids.max") == "77\n"
    server.api.request("PATCH", sandbox.path, {"resources": {"vcpu": 3}}).error(
        400, "invalid_request"
    )


def test_e2b_takes_a_size_from_metadata(server):
    size = {"vcpu": 3, "memory_mib": 1536}
    box = Box.create(server, metadata={"space.resources": json.dumps(size)})
    view = control(server).get(box.path).expect(200)
    assert (view["cpuCount"], view["memoryMB"]) == (3, 1536)
    box.kill()
    for bad in ("{", '{"memory_mib": 99999999}', '{"memory": 1024}'):
        body = {"templateID": "seed", "metadata": {"space.resources": bad}}
        assert "resources" in control(server).post("/v2/sandboxes", body).expect(400)["message"]
