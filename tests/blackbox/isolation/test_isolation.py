"""What a sandbox cannot reach, and how much it can use."""

import os
import subprocess

import pytest

from harness import host

pytestmark = pytest.mark.engine


@pytest.fixture(scope="module")
def small(server):
    sandbox = server.create(resources={"disk_mib": 64})
    yield sandbox
    sandbox.delete()


def test_each_sandbox_has_its_own_writable_layer(box, small):
    small.output("rm /usr/bin/git; touch /etc/mine /tmp/mine", user="root")
    box.output("test -e /usr/bin/git && test ! -e /etc/mine && test ! -e /tmp/mine")


def test_the_network_leads_nowhere(server, box):
    def in_link(pid, script):
        command = ["nsenter", f"--net=/proc/{pid}/ns/net", "sh", "-c", script]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    for pid in host.processes(box.id)[:3]:
        assert os.readlink(f"/proc/{pid}/ns/net") != os.readlink("/proc/self/ns/net")
        devices = in_link(pid, "sed -n 's/:.*//p' /proc/net/dev").split()
        assert set(devices) <= {"lo", "tap0", "veth0", "eth0"}

    # The first is the host's end of the sandbox's own link, the second the guest's loopback.
    port = server.api.url.rpartition(":")[2]
    for address in ("169.254.0.22", "127.0.0.1"):
        events = box.run(["bash", "-c", f"exec 3<>/dev/tcp/{address}/{port}"])
        assert b"Connection refused" in events.stderr


def test_a_memory_hog_dies_and_nothing_else_does(small):
    bystander = small.start("mkfifo /tmp/wait; echo up; cat /tmp/wait").until_output(b"up")
    for user in ("user", "root"):
        ended = small.run(["perl", "-e", "push @all, q(x) x 2**24 while 1"], user=user).exit
        assert (ended["cause"], ended["exit_code"]) == ("out_of_memory", 137)
    small.output("echo well > /tmp/wait")
    assert bystander.finish().stdout == b"up\nwell\n"


def test_many_small_hogs_do_not_end_the_sandbox(small):
    if small.server.engine != "gvisor":
        pytest.skip("in a VM this is the kernel's work, and slow under emulation")
    # Each process allocates 20 MiB, or is killed, before the next starts. Together they want 1200
    # MiB.
    hog = """perl -e 'vec($x, 20 << 20, 8) = 1; fork or sleep';"""
    fill = "cat /dev/zero > /dev/shm/fill; rm /dev/shm/fill"
    events = small.run(f"{fill}; for i in $(seq 60); do {hog} done; kill 0")
    assert b"No space left" in events.stderr
    assert events.exit["signal"] == 15
    assert small.output("echo alive") == "alive\n"


def test_many_hogs_at_once_die_and_the_sandbox_lives(create, engine):
    if engine != "gvisor":
        pytest.skip("in a VM this is the kernel's work, and slow under emulation")
    sandbox = create(resources={"memory_mib": 1024}).start_counter()
    sandbox.suspend()  # The memory limit must also be enforced after a restore.
    sandbox.do("wake")
    # All 64 processes wait for one lock, so that they allocate at the same moment.
    script = """exec 9> lock; flock 9
        for i in $(seq 64); do
            (flock -s lock perl -e '$x = "x"; $x x= 100 << 20; sleep 2' || echo >> dead) 9>&- &
        done
        flock -u 9; wait; wc -l < dead; exit 137"""
    events = sandbox.run(script)
    assert (int(events.stdout) > 0, events.exit["cause"]) == (True, "out_of_memory")
    assert sandbox.count() == 1


def test_the_engine_may_open_no_device_of_the_host(box):
    if box.server.engine != "gvisor":
        pytest.skip("a VM's engine has no rights, and a /dev of its own")
    joins = [f"echo $$ > {folder}/cgroup.procs" for folder in host.cgroups(box.id)]
    script = "; ".join([*joins, "cat /dev/null && head -c 1 /dev/zero"])
    result = subprocess.run(["sh", "-c", script], capture_output=True, text=True)
    assert "'/dev/zero' for reading: Operation not permitted" in result.stderr
    if controllers := [path for path in host.cgroups(box.id) if (path / "devices.list").exists()]:
        confined = (controllers[0] / "cgroup.procs").read_text().split()
        assert set(map(int, confined)) == set(host.processes(box.id))


def test_no_mount_of_an_image_or_a_disk_honours_a_device(box):
    if box.server.engine != "gvisor":
        pytest.skip("the host mounts nothing for a VM")
    lines = host.read(f"/proc/{host.engine_pid(box.id)}/mounts").splitlines()
    options = {fields[1]: fields[3].split(",") for fields in map(str.split, lines)}
    assert all("nodev" in options[f"/run/{name}"] for name in ("image", "disk", "root"))


def test_most_of_the_memory_can_be_used(small):
    small.output("dd if=/dev/zero of=/dev/null bs=350M count=1 iflag=fullblock")


@pytest.mark.parametrize("folder", ["/home/user", "/tmp"])
def test_the_disk_fills_at_its_size(small, folder):
    events = small.run(
        f"head -c 200M /dev/zero > {folder}/fill; stat -c %s {folder}/fill; rm {folder}/fill"
    )
    assert b"No space left on device" in events.stderr
    assert 32 * 2**20 < int(events.stdout) < 64 * 2**20
    small.output("echo again > file")


def test_processes_are_limited(small):
    # Threads count towards the process limit, and are much quicker to create under emulation.
    script = """if True:
        import _thread, os, time
        _thread.stack_size(65536)
        try:
            for count in range(2000):
                _thread.start_new_thread(time.sleep, (9999,))
        finally:
            print(count, flush=True)
            os._exit(0)"""
    assert 500 < int(small.output(["python3", "-c", script], user="root")) < 512
    assert small.output("echo alive") == "alive\n"


def test_the_cpu_is_limited(small):
    assert host.cgroup_file(small.id, "cpu.max", "cpu.cfs_quota_us").split()[0] == "100000"
    # A VM is limited by its number of vCPUs. gVisor shows two CPUs, which share the cgroup's quota.
    assert small.output("nproc") == ("2\n" if small.server.engine == "gvisor" else "1\n")
