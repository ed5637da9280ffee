"""Attacks by root inside a guest. docs/security.md refers to these tests."""

import os
import secrets

import pytest

from harness import host, until

pytestmark = pytest.mark.engine

FLOODS = {
    "forks": "perl -e 'fork while 1'",
    "memory": "while :; do perl -e 'push @all, q(x) x 2**24 while 1'; done",
    "disk": "while :; do cat /dev/zero > /fill; rm /fill; done",
    "output": "yes",
    # Floods the port of the guest's own agent, on loopback and on the guest's own address.
    "connections": """perl -MIO::Socket::INET -e 'while (1) { for (qw(127.0.0.1 169.254.0.21)) {
        push @all, IO::Socket::INET->new("$_:PORT") } @all = () if @all > 5000 }'""",
}


def search(sandbox, word):
    """Returns the places where root in the guest finds `word`.

    It searches the files that are not part of the image, the processes, the kernel's log, and the
    raw disk.
    """
    script = """grep -rlsaF "$W" /tmp /home /root /run /var/tmp /var/log /etc /dev/shm /mnt \\
            /proc/cmdline /proc/1/environ /proc/1/cmdline /proc/1/mountinfo
        dmesg 2>/dev/null | grep -F "$W"
        for disk in /sys/block/vd*; do
            [ "$(cat $disk/ro)" != 0 ] || grep -lsaF "$W" /dev/${disk##*/}
        done 2>/dev/null; true"""
    return sandbox.output(script, user="root", env={"W": word}).split()


def test_root_reaches_no_file_process_or_device_of_the_host(server, create):
    mark = server.data_dirs[0].parent / f"mark-{secrets.token_hex(8)}"
    mark.write_text("of the host")
    sandbox = create(resources={"disk_mib": 16})
    for way in ("", "/proc/1/root", "/proc/1/cwd/../../..", "/proc/self/root/../../.."):
        assert sandbox.run(["cat", f"{way}{mark}"], user="root").stdout == b""
    climb = f"""mkdir "/jail"; chroot "/jail"; chdir ".." for 1..20;
        chroot "."; print(-e q({mark}) ? 1 : 0)"""
    assert sandbox.output(["perl", "-e", climb], user="root") == "0"
    # The server accesses a guest's files through the agent, so a symlink cannot lead to the host
    # either.
    sandbox.output(["ln", "-s", str(mark), "/link"], user="root")
    assert sandbox.files("read", path="/link", length=99, user="root").status == 404

    device = os.stat(mark).st_dev
    peek = f"mknod /dev/peek b {os.major(device)} {os.minor(device)}; head -c 64M /dev/peek"
    if server.engine == "gvisor":  # In a VM these device numbers may be the guest's own disk.
        assert sandbox.run(peek, user="root").stdout == b""
    assert "pytest" not in sandbox.output("cat /proc/[0-9]*/cmdline 2>/dev/null; true", user="root")
    assert search(sandbox, server.api.token) == []


def test_root_finds_no_trace_of_a_neighbour_or_of_an_earlier_sandbox(create):
    word = secrets.token_hex(16)

    def litterer():
        sandbox = create(env={"WORD": word}, resources={"disk_mib": 16})
        sandbox.output("echo $WORD | tee /tmp/a /dev/shm/a /etc/a /root/a; sync", user="root")
        return sandbox

    litterer().delete()
    neighbour = litterer()
    serve = "exec python3 -m http.server 8123 --directory /etc"
    neighbour.start(serve).next("process_started")
    fetch = "curl -fsS -m 60 169.254.0.21:8123/a"
    until(lambda: word.encode() in neighbour.run(fetch).stdout, "the neighbour's service")
    assert len(search(neighbour, word)) >= 4  # Shows that search() can find things at all.

    spy = create(resources={"disk_mib": 16})
    assert search(spy, word) == []
    assert spy.run(fetch, user="root").exit["exit_code"] == 7
    theirs, ours = (host.namespaces(host.processes(each.id)) for each in (neighbour, spy))
    assert not theirs & ours


@pytest.mark.one_machine("it watches the server's memory")
@pytest.mark.parametrize("flood", FLOODS)
def test_a_flood_leaves_a_neighbour_and_the_server_working(server, box, create, flood):
    rogue = create(resources={"disk_mib": 64})
    footprint, memory = host.Footprint(rogue), server.resident_mib()
    port = int(rogue.output("awk '$4 == \"0A\" { print $2 }' /proc/net/tcp").split()[0][-4:], 16)

    def cpu_seconds():
        reply = server.api.get(f"{rogue.path}/stats")
        if reply.status == 200:
            return reply.json["cpu_usage_usec"] / 1e6
        # The host's resource limit has killed the flooding sandbox, which is allowed.
        rogue.until("failed")
        return float("inf")

    before = cpu_seconds()
    script = "echo begun; " + FLOODS[flood].replace("PORT", str(port))
    # The first command's reader never reads. The second command has no reader at all.
    stalled = rogue.start(script, user="root").until_output(b"begun")
    if flood == "output":
        rogue.start(script, user="root").until_output(b"begun").close()

    def neighbour_works():
        assert box.output("echo well > mine; cat mine") == "well\n"
        return cpu_seconds() > before + 1.5

    until(neighbour_works, "the flood to run for a while")
    assert server.resident_mib() < memory + 32
    stalled.close()
    rogue.delete()
    footprint.assert_gone()
