"""Helpers that drive a long-running program through short commands, and so work in a fork too."""

import shlex

from harness import until


def write(box, path, text):
    box.output(["sh", "-c", 'printf %s "$1" >"$0"', path, text])


def apt_install(box, package):
    install = box.start(f"sudo DEBIAN_FRONTEND=noninteractive apt install -y {package}")
    # A large install can take minutes on a busy machine, so the timeout restarts with each frame.
    while next(iter(install), None):
        pass
    assert install.finish().exit["exit_code"] == 0, (install.stdout, install.stderr)


def until_printed(box, command, text):
    """Runs the command until its output has the text, and returns that output."""
    output = ""

    def has_text():
        nonlocal output
        output = box.run(f"exec 2>&1; {command}").stdout.decode()
        return text in output

    try:
        until(has_text, f"{text!r} from `{command}`")
    except AssertionError as failure:
        failure.add_note(f"It last printed: {output}")
        raise
    return output


class Dialogue:
    """A program in the background that answers each line with one line."""

    def __init__(self, box, name, command):
        self.name = name
        # Open the FIFO for both reading and writing, so that the program sees no EOF between
        # questions.
        box.output(f"mkfifo {name}.in; {command} <>{name}.in >>{name}.out 2>&1 &")

    def ask(self, box, line):
        box.output(f": >{self.name}.out; echo {shlex.quote(line)} 1<>{self.name}.in")
        return until_printed(box, f"cat {self.name}.out", "\n").strip()


class Python(Dialogue):
    """Runs `setup`, and then answers with the value of each expression."""

    def __init__(self, box, name, setup):
        loop = "while True: print(eval(input()))"
        super().__init__(box, name, shlex.join(["python3", "-uc", f"{setup}\n{loop}"]))


class Tmux:
    """A tmux server of its own, with one pane."""

    def __init__(self, box, name, command):
        self.tmux = f"tmux -L {name}"
        box.output(f"{self.tmux} new-session -d {shlex.quote(command)}")

    def enter(self, box, line):
        box.output(f"{self.tmux} send-keys {shlex.quote(line)} Enter")

    def until_shown(self, box, text):
        return until_printed(box, f"{self.tmux} capture-pane -p", text)
