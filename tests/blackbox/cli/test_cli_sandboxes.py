"""The CLI commands that work on a long-lived sandbox."""

import json
import os
import signal
import subprocess
import termios

from harness import SPACE, TIMEOUT, until
from harness.server import environment
from harness.terminal import Terminal


def test_create_list_get_and_delete(server):
    made = server.cli(
        "sandbox", "create", "--name", "a\x1b[2Jb", "-e", "A=1", "--memory-mib", "600"
    )
    sandbox = made.stdout.strip()
    assert server.cli("exec", sandbox, "--", "sh", "-c", "echo $A; exit 4").stdout == "1\n"
    table = server.cli("sandbox", "list").stdout
    assert table.splitlines()[1].split()[:2] == [sandbox, "running"]
    assert "\x1b" not in table
    assert json.loads(server.cli("sandbox", "list", "--json").stdout)[0]["id"] == sandbox
    shown = json.loads(server.cli("sandbox", "get", sandbox, "--json").stdout)
    assert shown["resources"]["memory_mib"] == 600

    deleted = server.cli("sandbox", "delete", "nonsense", sandbox)
    assert (deleted.returncode, "there is no sandbox" in deleted.stderr) == (1, True)
    assert "there is no sandbox" in server.cli("sandbox", "get", sandbox).stderr


def test_exec_passes_input_on(server, box):
    text = "line\n" * 500_000
    assert server.cli("exec", "-i", box.id, "--", "cat", input=text).stdout == text
    early = server.cli("exec", "-i", box.id, "--", "head", "-1", input=text)
    assert (early.returncode, early.stdout, early.stderr) == (0, "line\n", "")
    assert server.cli("exec", "-i", box.id, "--", "no-such-program").returncode == 127


def test_an_interrupted_exec_ends_its_command(server, box):
    command = [SPACE, "exec", box.id, "--", "sh", "-c", "echo up; exec sleep 7003"]
    with subprocess.Popen(
        command, env=environment(**server.variables), stdout=subprocess.PIPE
    ) as run:
        assert run.stdout.readline() == b"up\n"
        run.send_signal(signal.SIGINT)
    until(lambda: box.run(["pgrep", "-f", "sleep 7003"]).exit["exit_code"] == 1, "the kill")


def test_shell_follows_the_window_and_restores_the_terminal(server, box):
    terminal = Terminal(server, "shell", box.id)
    terminal.expect(b"$ ", then=b"stty size\r")
    terminal.expect(b"24 80")
    terminal.resize(50, 132)
    terminal.expect(b"$ ", then=b"until stty size | grep '5. 132'; do :; done; exit 5\r")
    terminal.expect(b"50 132")
    assert terminal.process.wait(TIMEOUT) == 5
    assert termios.tcgetattr(terminal.master)[3] & termios.ECHO


def test_cp_with_links_and_standard_streams(server, box, tmp_path):
    box.output("mkdir real; ln -s real linked")
    assert server.cli("cp", "-", f"{box.id}:linked/file", input="piped").returncode == 0
    assert server.cli("cp", f"{box.id}:real/file", "-").stdout == "piped"
    (tmp_path / "target").write_text("old")
    (tmp_path / "link").symlink_to("target")
    server.cli("cp", f"{box.id}:real/file", tmp_path / "link")
    assert ((tmp_path / "link").is_symlink(), (tmp_path / "target").read_text()) == (True, "piped")
    assert "is not a folder" in server.cli("cp", tmp_path / "target", f"{box.id}:real/file/").stderr
    server.cli("cp", f"{tmp_path}/.", f"{box.id}:linked")
    assert box.output("ls real") == "file\nlink\ntarget\n"


def test_cp_both_ways(server, box, tmp_path):
    project, back = tmp_path / "my project", tmp_path / "back"
    (project / "src").mkdir(parents=True)
    back.mkdir()
    data = os.urandom(3 * 2**20)
    (project / "src/a&b").write_bytes(data)
    (project / "src/a&b").chmod(0o755)

    def cp(*paths):
        result = server.cli("cp", *paths)
        assert result.returncode == 0, result.stderr

    cp(project, f"{box.id}:")
    cp(f"{box.id}:my project", back)
    assert (back / "my project/src/a&b").read_bytes() == data
    assert "exists already" in server.cli("cp", f"{box.id}:my project", back).stderr

    cp(project / "src/a&b", f"{box.id}:/tmp")
    terminal = Terminal(server, "cp", f"{box.id}:/tmp/a&b", back / "copy")
    terminal.expect(b"3.0 MiB of 3.0 MiB (100%)")
    assert terminal.process.wait(TIMEOUT) == 0
    assert ((back / "copy").read_bytes(), os.access(back / "copy", os.X_OK)) == (data, True)
    assert "/etc/a&b" in server.cli("cp", project / "src/a&b", f"{box.id}:/etc").stderr
    assert "/no/such" in server.cli("cp", f"{box.id}:/no/such", back).stderr
    assert sorted(path.name for path in back.iterdir()) == ["copy", "my project"]


def test_a_folder_with_an_unreadable_file_names_it(server, create, tmp_path):
    sandbox = create()
    sandbox.output(
        "mkdir work; head -c 5M /dev/zero > work/large; touch work/secret; chmod 0 work/*t"
    )
    result = server.cli("cp", f"{sandbox.id}:work", tmp_path / "copy")
    assert result.returncode != 0
    assert "secret: Cannot open: Permission denied" in result.stderr
    assert list(tmp_path.iterdir()) == []
