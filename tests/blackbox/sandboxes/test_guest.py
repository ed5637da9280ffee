"""The environment that a user's commands find inside a sandbox."""

import pytest

from harness import until
from harness.sudo import check_sudo

pytestmark = pytest.mark.engine


def test_the_seed_image_has_its_tools(box):
    box.output("for tool in bash ls setsid ps curl git python3; do command -v $tool || exit; done")
    box.output("test -s /etc/ssl/certs/ca-certificates.crt && getent hosts $(hostname)")
    assert box.output(["python3", "-c", "print(6 * 7)"]) == "42\n"


def test_the_agent_is_pid_1_and_reaps_orphans(box):
    assert box.output("readlink /proc/1/exe", user="root").strip() in (
        "/init",
        "/.space/space-guest",
    )
    pid = box.output("(true & echo $!)").strip()
    until(lambda: box.run(["test", "-e", f"/proc/{pid}"]).exit["exit_code"] == 1, "the reaping")


def test_the_agent_survives_signals(box):
    box.output("kill -TERM 1; kill -INT 1; kill -HUP 1; kill -ALRM 1", user="root")
    assert box.output("echo alive") == "alive\n"


def test_sudo_is_the_real_one(box):
    assert box.output("sudo -V").startswith("Sudo version")
    check_sudo(box, "user")
    assert "ca-certificates" in box.output("sudo printenv SSL_CERT_FILE")


def test_setuid_programs_work(box):
    box.output("cp /usr/bin/id /tmp/id; chmod u+s /tmp/id", user="root")
    assert box.output("/tmp/id -u; setpriv --no-new-privs /tmp/id -u") == "0\n2000\n"


def test_the_root_looks_like_one_file_system(box):
    devices = box.output("touch new; stat -c %d / /etc/passwd new /tmp").split()
    assert len(set(devices)) == 1
    assert box.output(["bash", "-c", "ulimit -l; grep -c ' /proc ' /etc/mtab"]) == "8192\n1\n"


def test_tmp_is_part_of_the_disk(create):
    sandbox = create()
    script = "import os, tempfile; os.replace(tempfile.mkstemp()[1], 'moved')"
    sandbox.output(["python3", "-c", script])
    sandbox.output("echo kept > /tmp/file")
    sandbox.do("stop")
    sandbox.do("start")
    assert sandbox.output("cat /tmp/file moved; stat -c %a /tmp") == "kept\n1777\n"


def test_the_agent_ignores_callers_without_the_secret(box):
    # Send a Hello frame with an empty secret, then a Sync. If the agent accepted them, it would
    # reply Ok.
    script = r"""exec 3<>/dev/tcp/169.254.0.21/997
        printf '\4\0\0\0\1\0\0\0\0\0\0\0\0\6' >&3; cat <&3 | wc -c"""
    assert box.output(["bash", "-c", script]) == "0\n"
