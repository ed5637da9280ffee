"""OpenSSH's own clients, carried by the data plane."""

import os
import pty
import socket
import subprocess
import urllib.request

import pytest

from harness import SPACE, TIMEOUT, images, until
from harness.server import environment


@pytest.fixture(scope="module")
def dev(server):
    sandbox = server.create(name="ssh-dev", env={"GREETING": "it's $two\nlines"})
    yield sandbox
    sandbox.delete()


@pytest.fixture(scope="module")
def home(server, tmp_path_factory):
    home = tmp_path_factory.mktemp("a home")
    (home / ".ssh").mkdir()
    (home / ".ssh/config").write_bytes(b"\xef\xbb\xbfHost other\r\n  User me\r\n")
    for _ in range(2):
        images.succeeds(server.cli("ssh-config", env={"HOME": str(home)} | server.variables))
    return home


@pytest.fixture
def options(server, home):
    """The options of subprocess for a client. It is given its configuration with -F, because ssh
    takes the home folder from /etc/passwd.
    """
    return {"env": environment(HOME=str(home), **server.variables), "cwd": home}


@pytest.fixture
def run(options):
    def run(*argv, **more):
        more.setdefault("input", b"")
        return subprocess.run(argv, capture_output=True, timeout=TIMEOUT, **options, **more)

    return run


@pytest.fixture
def ssh(run):
    return lambda *arguments, **more: run("ssh", "-F", ".ssh/config", *arguments, **more)


@pytest.mark.engine
def test_a_command_has_the_sandboxes_user_variables_and_exit_code(dev, ssh):
    result = ssh("ssh-dev.space", 'echo "$USER $PWD $GREETING"; cat; exit 7', input=b"\0\xff")
    assert (result.stdout, result.stderr) == (b"user /home/user it's $two\nlines\n\0\xff", b"")
    assert result.returncode == 7
    assert ssh("root@ssh-dev.space", "id -u").stdout == b"0\n"
    until(lambda: dev.output("ls /dev/shm; pgrep sshd; true") == "", "sshd to leave nothing")


def test_the_users_own_configuration_is_kept(home, ssh):
    assert (home / ".ssh/config").read_text().count("Include") == 1
    assert b"user me\n" in ssh("-G", "other").stdout
    # This is also a real domain.
    assert b"proxycommand" not in ssh("-G", "no-such-sandbox.space").stdout


def test_a_shell_wakes_the_sandbox_and_has_a_terminal(dev, options):
    dev.suspend()
    ours, theirs = pty.openpty()
    shell = subprocess.Popen(
        [SPACE, "ssh", "ssh-dev"], stdin=theirs, stdout=subprocess.PIPE, **options
    )
    os.write(ours, b"nohup sleep 7007 >/dev/null 2>&1 & tty; exit 3\n")
    assert b"/dev/pts/" in shell.communicate(timeout=TIMEOUT)[0]
    assert shell.returncode == 3
    dev.output("pkill -xf 'sleep 7007'")
    os.close(ours)
    os.close(theirs)


def test_scp_and_rsync_copy_both_ways(dev, home, run):
    data = os.urandom(20 << 20)
    (home / "sent").write_bytes(data)
    images.succeeds(run("scp", "-F", ".ssh/config", "sent", "ssh-dev.space:copy"))
    images.succeeds(run("rsync", "-e", "ssh -F .ssh/config", "ssh-dev.space:copy", "back"))
    assert (home / "back").read_bytes() == data


def test_a_port_is_forwarded(dev, options):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    serve = "echo page > index.html; python3 -um http.server -b 127.0.0.1 3000 & cat; kill $!"
    argv = ["ssh", "-F", ".ssh/config", "-L", f"{port}:localhost:3000", "ssh-dev.space", serve]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options) as tunnel:
        assert b"Serving" in tunnel.stdout.readline()
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        assert direct.open(f"http://127.0.0.1:{port}", timeout=TIMEOUT).read() == b"page\n"


def test_a_sandbox_without_sshd_says_what_to_install(create, run):
    sandbox = create()
    sandbox.output("rm /usr/sbin/sshd", user="root")
    result = run(SPACE, "ssh", sandbox.id, "--", "true")
    assert result.returncode == 255
    assert b"install openssh-server" in result.stderr


def test_no_name_is_taken_for_a_real_domain_while_the_server_is_down(server, run, tmp_path):
    env = {"HOME": str(tmp_path)} | server.variables | {"SPACE_API_URL": "http://127.0.0.1:1"}
    images.succeeds(server.cli("ssh-config", env=env))
    assert b"proxycommand" in run("ssh", "-F", tmp_path / ".ssh/config", "-G", "dev.space").stdout
