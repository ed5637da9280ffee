import json
import shutil
import signal
import subprocess
import sys

import pytest

from harness import REPO, SPACE, TIMEOUT
from harness.server import environment, space

NOBODY = 65534


def one_sentence(result):
    assert result.returncode not in (0, 2), result
    (line,) = [line for line in result.stderr.splitlines() if " info " not in line]
    return line


def as_user(server, uid, *arguments):
    """Runs `space` as another user. It runs a copy, since only root may reach the checkout."""
    binary = server.home / "space"
    if not binary.exists():
        shutil.copy(SPACE, binary)
    return server.cli(*arguments, binary=binary, user=uid, group=uid, extra_groups=[], cwd="/")


@pytest.mark.engine
def test_the_example(server):
    script = f'eval "$({SPACE} env)" && exec {sys.executable} {REPO}/examples/first_sandbox.py'
    result = server.cli("-c", script, binary="sh")
    assert (result.returncode, result.stdout) == (0, "Hello from Python\n/tmp\n"), result.stderr


def test_run_streams_output_returns_the_exit_code_and_cleans_up(server):
    before = len(server.sandboxes())
    result = server.cli("run", "-e", "A=b=c", "--", "sh", "-c", "echo $A; echo err >&2; exit 9")
    assert (result.returncode, result.stdout, result.stderr) == (9, "b=c\n", "err\n")
    assert len(server.sandboxes()) == before


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["--", "no-such-program"], 127, "no-such-program"),
        (["--", "/etc/passwd"], 126, "Permission denied"),
        (["--template", "nothing", "--", "true"], 125, "no template 'nothing'"),
        (["--timeout", "0.1s", "--", "sleep", "1000"], 124, "timed out"),
    ],
)
def test_run_says_what_went_wrong(server, arguments, code, message):
    before = len(server.sandboxes())
    result = server.cli("run", *arguments)
    assert result.returncode == code
    assert message in one_sentence(result)
    assert len(server.sandboxes()) == before


def test_ctrl_c_deletes_the_sandbox(server):
    before = len(server.sandboxes())
    command = [SPACE, "run", "--", "sh", "-c", "echo ready; sleep 1000"]
    env = environment(**server.variables)
    with subprocess.Popen(
        command, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    ) as run:
        assert run.stdout.readline() == b"ready\n"
        run.send_signal(signal.SIGINT)
        assert run.wait(TIMEOUT) == 130
    assert len(server.sandboxes()) == before


def test_whoever_ran_sudo_needs_it_no_more(new_server):
    server = new_server(env={"SUDO_UID": str(NOBODY)}).start()
    assert as_user(server, NOBODY, "run", "--", "echo", "hi").stdout == "hi\n"
    for command in ("env", "down"):
        assert "sudo" in one_sentence(as_user(server, NOBODY - 1, command))
    assert as_user(server, NOBODY, "down").returncode == 0
    assert server.process.wait(TIMEOUT) == 0


@pytest.mark.one_machine("it reads the one data folder")
def test_a_flag_beats_its_variable(server):
    result = space("env", "--data-dir", server.data_dir, env={"SPACE_DATA_DIR": "/nowhere"})
    assert server.api.url in result.stdout


def test_up_and_doctor_need_root(new_server):
    server = new_server()
    assert "sudo space up" in one_sentence(as_user(server, NOBODY, *server.arguments()))
    assert "sudo space doctor" in one_sentence(as_user(server, NOBODY, "doctor"))


@pytest.mark.one_machine("it needs the one data folder")
def test_a_second_server_on_one_folder_is_refused(server):
    assert "another server is using" in one_sentence(server.cli(*server.arguments()))
    assert server.api.get("/readyz").status == 200


def test_a_used_port_is_named(server, new_server):
    second = new_server()
    second.addresses = ("127.0.0.1:0", server.api.url.removeprefix("http://"))
    line = one_sentence(second.cli(*second.arguments()))
    assert second.addresses[1] in line
    assert "--data-plane-listen" in line


def test_a_missing_tool_or_image_is_named(new_server, tmp_path):
    server = new_server(engine="gvisor")
    for flags, fix in [
        (["--runsc", tmp_path / "runsc"], "SPACE_RUNSC"),
        (["--runsc", "/bin/true"], "20261203 or later"),
        (["--system-dir", tmp_path], "scripts/setup"),
    ]:
        assert fix in one_sentence(server.cli(*server.arguments(), *flags))


def test_clients_say_when_there_is_no_server(new_server):
    server = new_server()
    assert "sudo space up" in one_sentence(server.cli("env"))
    server.start().down()
    assert "no server answers" in one_sentence(server.cli("run", "--", "true"))


def test_doctor_boots_each_engine_and_auto_agrees(new_server):
    result = space("doctor", "--json")
    report = json.loads(result.stdout)
    engines = {engine["title"]: engine for engine in report["engines"]}
    assert result.returncode == 0
    assert engines["gVisor"]["works"]
    assert engines["emulated QEMU"]["works"]
    assert all(engine["works"] != bool(engine["problem"]) for engine in engines.values())
    assert new_server(engine="auto").start().create().get()["runtime"] == report["auto"]


def test_doctor_tries_the_whole_contract_on_a_server_of_its_own(tmp_path):
    # A real server's settings must not reach the doctor's own.
    (tmp_path / "space.toml").write_text('database-url = "postgresql://127.0.0.1:1/real"\n')
    env = {"SPACE_CONFIG": str(tmp_path / "space.toml")}
    result = space("doctor", "--full", "--runtime", "gvisor", "--json", env=env)
    report = json.loads(result.stdout)
    passed = [check["check"] for check in report["checks"] if check["verdict"] == "ok"]
    assert result.returncode == 0, report
    assert {"module erofs", "forks go on apart", "the network policy holds"} <= set(passed)
    assert passed[-1] == "a sandbox outlives a crash of the server"


def test_hidden_cgroups_are_blamed_on_ip_netns_exec(new_server):
    # This is what `ip netns exec` does to /sys.
    hide = 'umount -l /sys && mount -t sysfs sysfs /sys && exec "$@"'
    for command in (new_server().arguments(), ["doctor"]):
        result = space(
            "--mount", "--net", "sh", "-c", hide, "sh", SPACE, *command, binary="unshare"
        )
        assert result.returncode == 1
        assert "nsenter --net=" in result.stdout + result.stderr


def test_emulation_needs_the_operators_consent(new_server, tmp_path):
    server = new_server(engine="auto")
    env = {"SPACE_ALLOW_EMULATION": "false", "SPACE_KVM_PROBE_TIMEOUT": "1s"}
    env |= {name: str(tmp_path / "missing") for name in ("SPACE_RUNSC", "SPACE_FIRECRACKER")}
    doctor = space("doctor", "--runtime", "qemu", env=env)
    if "ok    QEMU on KVM" in doctor.stdout:
        pytest.skip("KVM works here, so nothing would be emulated")
    assert (doctor.returncode, "needs --allow-emulation" in doctor.stdout) == (1, True)
    refusal = server.cli(*server.arguments(), env=env)
    assert refusal.returncode == 1
    assert all(fix in refusal.stderr for fix in ("SPACE_RUNSC", "/dev/kvm", "--allow-emulation"))
