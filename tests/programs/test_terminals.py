import pytest
from driving import Tmux

from harness import until
from harness.sockets import Socket

PASSPHRASE = "open sesame"
PROMPT = "Enter passphrase for key"
SSH = "ssh -o StrictHostKeyChecking=accept-new -i key 127.0.0.1"
SHELL_PROMPT = "$"


class Terminal:
    """A terminal session that the client reattaches to after a wake."""

    def __init__(self, box, command):
        self.server, self.session = box.server, box.session("terminal", command=command.split())
        self.socket = Socket(self.server, self.session)
        self.socket.next("process_started")

    def attach_again(self):
        self.socket.close()
        self.socket = Socket(self.server, self.session)
        self.socket.next("attached")

    def answer(self, prompt, line):
        self.socket.until_output(prompt.encode()).type(f"{line}\n".encode())


def with_a_variable(box, tmux):
    tmux.enter(box, "kept=41; echo before-$kept")
    tmux.until_shown(box, "before-41")
    return tmux


@pytest.fixture(scope="module")
def running_tmux(original):
    return with_a_variable(original, Tmux(original, "shell", "bash"))


def test_tmux_keeps_its_shell_and_screen(box, running_tmux):
    running_tmux.enter(box, "echo after-$((kept += 1))")
    assert "before-41" in running_tmux.until_shown(box, "after-42")


def test_an_idle_tmux_does_not_spin(box, running_tmux):
    pid = box.output(f"{running_tmux.tmux} display-message -p '#{{pid}}'").strip()

    def sample():
        """The guest's clock and tmux's CPU time, in seconds."""
        clock, stat = box.output(f"date +%s.%N; cat /proc/{pid}/stat").splitlines()
        return float(clock), sum(map(int, stat.rpartition(")")[2].split()[11:13])) / 100

    start, used = sample()
    until(lambda: sample()[0] > start + 2, "two of the guest's seconds to pass")
    # A busy loop would use far more CPU time than this, even on a loaded machine.
    assert sample()[1] - used < 0.2


@pytest.fixture(scope="module")
def keygen(original):
    """Creates the file `key` with ssh-keygen, and returns the terminal that it ran on."""
    terminal = Terminal(original, "ssh-keygen -t ed25519 -f key")
    terminal.answer("Enter passphrase", PASSPHRASE)
    terminal.answer("same passphrase again", PASSPHRASE)
    return terminal.socket.finish()


def test_ssh_keygen_does_not_echo_the_passphrase(original, keygen):
    assert keygen.exit["exit_code"] == 0, keygen.stdout
    assert PASSPHRASE.encode() not in keygen.stdout
    assert original.output(["ssh-keygen", "-yf", "key", "-P", PASSPHRASE]).startswith("ssh-ed25519")


@pytest.fixture(scope="module")
def sshd(original, keygen):
    original.output("install -D -m 600 key.pub .ssh/authorized_keys")
    original.output("sudo ssh-keygen -A")  # Images hold no host key, as sandboxes would share it.
    original.output("sudo mkdir -p /run/sshd && sudo /usr/sbin/sshd -o ListenAddress=127.0.0.1")
    until(lambda: original.run("ssh-keyscan 127.0.0.1").stdout, "sshd to listen")


@pytest.fixture(scope="module")
def running_ssh_prompt(original, sshd):
    terminal = Terminal(original, SSH)
    terminal.socket.until_output(PROMPT.encode())
    return terminal


def test_ssh_waits_at_its_prompt_on_a_terminal_session(woken, running_ssh_prompt):
    terminal = running_ssh_prompt
    terminal.attach_again()
    terminal.answer(PROMPT, PASSPHRASE)
    terminal.answer(SHELL_PROMPT, "exit 7")
    assert terminal.socket.finish().exit["exit_code"] == 7
    assert PASSPHRASE.encode() not in terminal.socket.stdout


@pytest.fixture(scope="module")
def running_ssh_login(original, sshd):
    terminal = Terminal(original, SSH)
    terminal.answer(PROMPT, PASSPHRASE)
    terminal.answer(SHELL_PROMPT, "kept=41; echo before-$kept")
    terminal.socket.until_output(b"before-41")
    return terminal


def test_ssh_stays_logged_in_on_a_terminal_session(woken, running_ssh_login):
    terminal = running_ssh_login
    terminal.attach_again()
    terminal.answer("before-41", "exit $((kept + 1))")
    assert terminal.socket.finish().exit["exit_code"] == 42


# A fork does not inherit terminal sessions, so the next two fixtures use tmux to reach the terminal
# in the fork.
@pytest.fixture(scope="module")
def running_ssh_prompt_in_tmux(original, sshd):
    tmux = Tmux(original, "prompt", SSH)
    tmux.until_shown(original, PROMPT)
    return tmux


def test_ssh_waits_at_its_prompt_in_tmux(box, running_ssh_prompt_in_tmux):
    running_ssh_prompt_in_tmux.enter(box, PASSPHRASE)
    assert PASSPHRASE not in running_ssh_prompt_in_tmux.until_shown(box, SHELL_PROMPT)


@pytest.fixture(scope="module")
def running_ssh_login_in_tmux(original, sshd):
    tmux = Tmux(original, "login", SSH)
    tmux.until_shown(original, PROMPT)
    tmux.enter(original, PASSPHRASE)
    tmux.until_shown(original, SHELL_PROMPT)
    return with_a_variable(original, tmux)


def test_ssh_stays_logged_in_in_tmux(box, running_ssh_login_in_tmux):
    running_ssh_login_in_tmux.enter(box, "echo after-$((kept += 1)) $SSH_CLIENT")
    assert "after-42 127.0.0.1" in running_ssh_login_in_tmux.until_shown(box, "after-42")
