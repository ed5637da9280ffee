"""The machine that a user's commands find."""

import pytest

from harness import until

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


def test_sudo(box):
    assert box.output("sudo -n id -u") == "0\n"
    assert (
        box.output("echo piped | sudo tee /etc/by-sudo >/dev/null; cat /etc/by-sudo") == "piped\n"
    )
    assert box.output("cd /tmp; sudo -u nobody A=1 sh -c 'echo $USER $A $PWD'") == "nobody 1 /tmp\n"
    assert box.output("X=1 sudo sh -c 'echo [$X]'; X=1 sudo -E sh -c 'echo [$X]'") == "[]\n[1]\n"
    assert box.output("sudo -i pwd; sudo -v") == "/root\n"
    assert box.run("sudo sh -c 'exit 7'").exit["exit_code"] == 7
    assert b"no-such-program" in box.run("sudo no-such-program").stderr


def test_sudo_is_not_for_everyone(box):
    events = box.run("sudo id", user="nobody")
    assert (events.exit["exit_code"], events.stdout) == (1, b"")
    assert b"may use sudo" in events.stderr


def test_the_agent_ignores_callers_without_the_secret(box):
    # A Hello with an empty secret, then a Sync. The agent would answer that with an Ok.
    script = r"""exec 3<>/dev/tcp/169.254.0.21/997
        printf '\4\0\0\0\1\0\0\0\0\0\0\0\0\6' >&3; cat <&3 | wc -c"""
    assert box.output(["bash", "-c", script]) == "0\n"
