"""The package under its real unit. The tests share one machine, and the last ones restart it."""

import json
import shlex

import pytest

SITE, OTHER = "203.0.113.10", "203.0.113.11"
COUNTER = "n=0; while read _ < ask; do n=$((n+1)); echo $n > answer; done"


class Box:
    def __init__(self, host, name, flags=""):
        self.host, self.name = host, name
        self.id = host.run(f"space sandbox create --name {name} {flags} 2>/dev/null")
        self.run(f"mkfifo ask answer; ({COUNTER}) >/dev/null 2>&1 &")
        self.counted = 0

    def run(self, script):
        return self.host.run(f"space exec {self.name} -- sh -c {shlex.quote(script)}")

    def assert_process_lives(self):
        self.counted += 1
        assert self.run("echo > ask; cat answer") == str(self.counted)

    @property
    def cgroup(self):
        return f"/sys/fs/cgroup/space-*/{self.id}"

    def limits(self):
        return self.host.run(f"cd {self.cgroup}; cat cpu.max memory.max pids.max").split()


@pytest.fixture(scope="module")
def box(host):
    return Box(host, "main", f"--disk-mib 64 --allow {SITE}")


def test_the_unit_runs_gvisor_on_cgroup_v2(host, box):
    assert host.run("systemctl is-active space; stat -fc %T /sys/fs/cgroup") == "active\ncgroup2fs"
    assert json.loads(host.run("space sandbox get main --json"))["runtime"] == "gvisor"
    assert box.run("python3 -c 'print(6 * 7)'") == "42"
    assert int(host.run(f"wc -l < {box.cgroup}/cgroup.procs")) > 1


def test_the_doctor_finds_the_kernel_whole_and_names_what_to_install(host):
    checks = json.loads(host.run("space doctor --runtime gvisor --json 2>/dev/null"))["checks"]
    assert {check["check"]: check["fix"] for check in checks if check["verdict"] != "ok"} == {
        "library libcurl.so.4": "sudo apt-get install libcurl4",
        "library libpq.so.5": "sudo apt-get install libpq5",
        "program qemu-system-x86_64": "sudo apt-get install qemu-system-x86",
        "program certutil": "sudo apt-get install libnss3-tools",
        "program mmdebstrap": "sudo apt-get install mmdebstrap",
        "program mkfs.erofs": "sudo apt-get install erofs-utils",
    }


def test_the_limits_hold(box):
    quota, period, memory, tasks = box.limits()
    assert quota == period
    # The host's limit has headroom over the guest's 512 MiB, and the program below wants 2 GiB.
    assert 512 < int(memory) >> 20 < 2048
    assert int(tasks) > 0
    assert (
        box.run("exec 2>/dev/null; perl -e 'push @all, q(x) x 2**24 for 1..128'; echo $?") == "137"
    )
    assert "No space left" in box.run("head -c 99M /dev/zero 2>&1 > fill; rm fill")
    box.assert_process_lives()


def test_the_engine_may_open_no_device(host, box):
    script = f"echo $BASHPID > {box.cgroup}/cgroup.procs; cat /dev/null; head -c 1 /dev/vda"
    output, _ = host.attempt(script)
    assert "'/dev/vda' for reading: Operation not permitted" in output


def test_the_egress_policy_holds(host, box):
    host.run(f"""ip netns add sites
        ip link add sites type veth peer name inside netns sites
        ip address add 203.0.113.1/24 dev sites; ip link set sites up
        for address in {SITE} {OTHER}; do ip -n sites address add $address/24 dev inside; done
        ip -n sites link set inside up
        mkdir /srv/site; echo served > /srv/site/index.html
        ip netns exec sites busybox httpd -h /srv/site >/dev/null 2>&1""")
    assert host.run(f"busybox wget -qO- {OTHER}") == "served"
    assert box.run(f"curl -fsS {SITE}; curl -fs {OTHER} || echo refused") == "served\nrefused"
    assert "deny" in host.run(f"space egress log main | grep {OTHER}")


def test_a_suspend_and_a_fork_keep_a_process(host, box):
    host.run("space sandbox suspend main; space sandbox wake main")
    box.assert_process_lives()
    fork = host.run("space sandbox fork main 2>/dev/null")
    assert host.run(f"space exec {fork} -- sh -c 'echo > ask; cat answer'") == str(box.counted + 1)
    host.run(f"space sandbox delete {fork}")


def test_a_process_comes_through_a_restart_and_an_upgrade(host, box):
    limits = box.limits()
    for change in ("systemctl restart space", "dpkg -i /mnt/space.deb"):
        before = host.run("systemctl show -P MainPID space")
        host.run(change)
        host.until("space sandbox list")
        assert host.run("systemctl show -P MainPID space") != before
        box.assert_process_lives()
    # The upgrade has made systemd reload, which rewrites the cgroups that it thinks are its own.
    assert box.limits() == limits


def test_a_process_comes_through_a_reboot(host, box):
    host.reboot()
    host.until("space sandbox list | grep main | grep running")
    box.assert_process_lives()


def test_synced_files_come_through_a_power_cut(host, box):
    sums = box.run("""mkdir kept; cd kept
        for i in $(seq 20); do head -c ${i}0000 /dev/urandom > $i; done
        sync . .. *; sha1sum *""")
    host.cut_power()
    host.power_on()
    host.until("space sandbox list | grep main | grep failed")
    host.run("space sandbox start main")
    assert box.run("cd kept; sha1sum *") == sums
