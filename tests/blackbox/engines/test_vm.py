"""Behaviour that is specific to the two VM engines, Firecracker and QEMU."""

import os
from pathlib import Path

import pytest

from harness import host, pools, until
from harness.server import SYSTEM_DIR

pytestmark = pytest.mark.engine


@pytest.fixture(autouse=True)
def _only_in_a_vm(engine):
    if engine == "gvisor":
        pytest.skip("gVisor has no VM")


def test_the_engine_is_unprivileged_and_confined(box, create):
    pid, other = host.engine_pid(box.id), host.engine_pid(create().id)
    status = host.status(pid)
    assert "0" not in status["Uid"].split() + status["Gid"].split()
    assert status["Uid"] != host.status(other)["Uid"]
    assert (int(status["CapEff"], 16), status["NoNewPrivs"], status["Seccomp"]) == (0, "1", "2")
    assert status["NSpid"].split()[-1] == "1"
    visible = {path.name for path in Path(f"/proc/{pid}/root").iterdir()}
    assert "disk" in visible
    assert not visible & {"etc", "home", "proc", "root", "sys", "tmp", "var"}


def test_flushes_are_passed_on_and_entropy_is_offered(box):
    # The guest's kernel sends flushes only to a disk that says it has a cache to flush.
    caches = box.output(
        "cd /sys/block; for disk in vd?; do cat $disk/ro $disk/queue/write_cache; done"
    )
    assert "0\nwrite back\n" in caches
    assert "virtio_rng" in box.output(["cat", "/sys/class/misc/hw_random/rng_available"])


def test_nested_virtualisation_is_not_offered(box):
    flags = set(box.output("grep '^flags' /proc/cpuinfo").split())
    assert "sse2" in flags
    assert not flags & {"vmx", "svm"}


def test_freed_memory_goes_back_to_the_host(box):
    def resident_mib():
        status = host.status(host.engine_pid(box.id))
        return sum(int(status[kind].split()[0]) for kind in ("RssAnon", "RssShmem")) // 1024

    box.output("head -c 128M /dev/zero > /dev/shm/held")
    holding = resident_mib()
    box.output(["rm", "/dev/shm/held"])
    until(lambda: resident_mib() < holding - 64, "the memory to come back")


def test_forks_on_firecracker_share_their_memory(create, engine):
    if engine != "firecracker":
        pytest.skip("QEMU copies a snapshot's memory")
    parent = create()
    parent.output("head -c 32M /dev/urandom > /dev/shm/held")
    children = parent.fork(2)
    for child in children:
        child.output("cat /dev/shm/held > /dev/null")
    for child in children:
        rollups = (host.read(f"/proc/{pid}/smaps_rollup") for pid in host.processes(child.id))
        lines = (line.split() for rollup in rollups for line in rollup.splitlines())
        assert sum(int(line[1]) for line in lines if line[0].startswith("Shared_")) > 32 << 10
    for child in children:
        child.delete()


def test_a_kernel_panic_fails_the_sandbox_with_the_console(create):
    sandbox = create()
    footprint = host.Footprint(sandbox)
    flood = "yes flood | head -c 20000 > /dev/console"
    sandbox.run(f"{flood}; echo c > /proc/sysrq-trigger", user="root")
    until(lambda: sandbox.get()["state"] == "failed", "the failure")
    message = sandbox.get()["failure_message"]
    assert message.startswith("the guest's kernel panicked")
    assert "sysrq triggered crash" in message
    assert len(message) < 10_000
    footprint.assert_stopped()


def test_a_large_guest_with_two_processors_that_powers_itself_off(create):
    sandbox = create(resources={"vcpu": 2, "memory_mib": 3584})
    assert sandbox.output("nproc") == "2\n"
    assert int(sandbox.output("grep MemTotal /proc/meminfo").split()[1]) > 3 * 2**20
    footprint = host.Footprint(sandbox)
    ended = sandbox.run("echo o > /proc/sysrq-trigger; sleep 1000", user="root").exit
    assert ended["cause"] == "sandbox_stopped"
    until(lambda: sandbox.get()["state"] == "failed", "the failure")
    footprint.assert_stopped()


def test_a_panic_during_the_boot_fails_the_operation(server, new_server):
    own = new_server()
    system = own.home / "system"
    (system / "images").mkdir(parents=True)
    for entry in [*SYSTEM_DIR.iterdir(), *(SYSTEM_DIR / "images").iterdir()]:
        link = system / entry.relative_to(SYSTEM_DIR)
        if not link.exists():
            link.symlink_to(entry)
    (system / "images/broken.json").write_text('{"format": 1, "digest": "sha256:00"}')
    (system / "images/00.erofs").write_bytes(os.urandom(2**20))
    own.env = {"SPACE_SYSTEM_DIR": str(system)}

    sandbox, accepted = own.start().accept(template="broken")
    message = own.api.wait(accepted)["terminal_error"]["message"]
    assert "the guest's kernel panicked" in message
    assert "mount erofs" in message
    host.Footprint(sandbox).assert_gone()


def test_code_may_be_rewritten_while_another_cpu_runs_it(create):
    sandbox = create(resources={"vcpu": 2})
    # Each write to this switch patches the running kernel's code, much as a boot or a JIT does.
    switch = "/proc/sys/kernel/sched_schedstats"
    script = f"""
        (while :; do sleep 0; done) >/dev/null 2>&1 &
        for i in $(seq 300); do echo 1 > {switch}; echo 0 > {switch}; done
        kill $!; cat {switch}"""
    assert sandbox.output(script, user="root") == "0\n"


def test_an_emulated_guest_is_not_kept_waiting_while_it_measures_its_timer(new_server):
    server = new_server("--spare-engines=1").start()
    if "emulated QEMU" not in server.log:
        pytest.skip("with KVM, a guest is told its timer's rate")
    server.create(resources={"disk_mib": 64})  # This disk size has no base snapshot.
    until(lambda: pools.capacity(server.api)["spare_engines"] == 1, "a spare engine")
    (spare,) = pools.slots(server)
    assert host.cgroup_file(spare, "cpu.idle", "cpu.weight", "cpu.shares").strip() in (
        "0",
        "100",
        "1024",
    )
    assert server.create(resources={"disk_mib": 64}).id == spare


def test_the_kernel_loads_modules_when_a_program_needs_them(box):
    script = """set -e
        truncate -s 1M /tmp/loop; losetup -d $(losetup -f --show /tmp/loop)
        python3 -c 'open("/dev/fuse", "rb"); open("/dev/net/tun", "rb")'
        cut -d' ' -f1 /proc/modules"""
    assert {"loop", "tun"} <= set(box.output(script, user="root").split())
    assert "fuse" in box.output("cat /proc/filesystems")
