"""Reading from a process and writing to it by its id, with only the API key."""

import os
import subprocess
import uuid

import pytest

from harness import SPACE, TIMEOUT, until
from harness.server import environment
from harness.terminal import Terminal


def send(sandbox, process, data, query="", **options):
    return sandbox.server.api.post(
        f"{sandbox.path}/processes/{process}/input?{query}", data, **options
    )


def cli_process(server, *arguments):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([SPACE, *arguments], env=environment(**server.variables), **pipes)


def test_from_the_start_from_an_offset_and_from_the_end(box):
    process = box.start_detached("printf 0123456789; exit 3")
    assert box.follow(process).finish().stdout == b"0123456789"
    for query, start in (("offset=4", 4), ("offset=-3", 7), ("offset=-99", 0), ("follow=false", 0)):
        events = box.follow(process, query).finish()
        assert events.of_type("process_started")[0]["offset"] == start
        assert (events.stdout, events.exit["exit_code"]) == (b"0123456789"[start:], 3)


def test_the_output_so_far(box, api):
    process = box.start_detached("echo so far; exec sleep 1000")
    box.follow(process).until_output(b"so far").close()
    events = box.follow(process, "follow=false").finish()
    assert (events.stdout, events.of_type("process_exited")) == (b"so far\n", [])
    api.post(f"{box.path}/processes/{process}:kill").expect(200)


def test_input_arrives_once_however_often_it_is_sent(box):
    process = box.command(["wc", "-c"], stdin=True)["process_id"]
    events = box.follow(process)
    events.next("process_started")
    for _ in range(2):
        send(box, process, bytes(3 << 20), key="the-same").expect(200)
    send(box, process, b"end", "close=true").expect(200)
    assert int(events.finish().stdout) == (3 << 20) + 3
    assert send(box, process, b"late").error(412, "failed_precondition")["details"] == {
        "reason": "input_closed"
    }


def test_a_terminal_is_resized_and_keeps_its_scrollback(box, api):
    terminal = box.session("terminal")["id"]
    box.follow(terminal).until_output(b"$ ").close()
    api.post(f"{box.path}/processes/{terminal}:resize", {"cols": 99, "rows": 33}).expect(200)
    send(box, terminal, b"stty size; exit\n").expect(200)
    assert b"33 99" in box.follow(terminal).finish().stdout


@pytest.mark.parametrize("process", [f"proc_{uuid.uuid4()}", "nothing"])
def test_an_unknown_process_says_so(box, api, process):
    path = f"{box.path}/processes/{process}"
    for reply in (
        api.get(f"{path}/events"),
        api.get(path),
        send(box, process, b"x"),
        api.get(f"{box.path}/commands/{process}"),
    ):
        assert reply.error(404, "not_found")["details"]["reason"] == "process_unknown"


@pytest.mark.engine
def test_a_stream_outlasts_a_sleep_and_does_not_end_it(create):
    sandbox = create()
    process = sandbox.command("echo before; read word; echo $word", stdin=True)["process_id"]
    early = sandbox.follow(process).until_output(b"before")
    sandbox.suspend()
    late = sandbox.follow(process, "wake=false", last_id=early.last_id)
    for events in (early, late):
        events.next("sandbox_asleep")
    assert sandbox.state == "suspended"
    sandbox.do("wake")
    send(sandbox, process, b"after\n").expect(200)
    assert (early.finish().stdout, late.finish().stdout) == (b"before\nafter\n", b"after\n")
    assert (early.exit["exit_code"], early.exit["output_truncated"]) == (0, False)


@pytest.mark.parametrize("end", ["stop", "delete"])
def test_a_sandbox_that_ends_in_its_sleep_ends_the_stream(create, end):
    sandbox = create()
    events = sandbox.follow(sandbox.start_detached("exec sleep 1000"))
    sandbox.do("pause")
    events.next("sandbox_asleep")
    sandbox.delete() if end == "delete" else sandbox.do("stop")
    assert events.finish().exit["cause"] == "sandbox_stopped"


def test_a_stopped_sandbox_gives_the_exit_that_was_recorded(create, api):
    sandbox = create()
    process = sandbox.run("echo unread").exit["process_id"]
    sandbox.do("stop")
    ending = sandbox.follow(process, "wake=false").finish().exit
    assert (ending["exit_code"], ending["output_truncated"]) == (0, True)
    assert api.get(f"{sandbox.path}/processes/nothing/events?wake=false").status == 404


def test_a_revoked_key_loses_its_stream(server, box, api):
    key, process = server.new_api_key(), box.start_detached("exec sleep 1000")
    events = key.events("GET", f"{box.path}/processes/{process}/events")
    events.next("process_started")
    key.revoke()
    assert events.next("closed")["reason"] == "revoked"
    api.post(f"{box.path}/processes/{process}:kill").expect(200)


def test_exec_detaches_and_attach_comes_back(server, box):
    process = server.cli(
        "exec", "--detach", "-i", box.id, "--", "sh", "-c", "echo hello; cat; exit 6"
    ).stdout.strip()
    attached = server.cli("attach", "-i", box.id, process, input="again\n")
    assert (attached.stdout, attached.returncode) == ("hello\nagain\n", 6)
    assert server.cli("attach", box.id, process[-8:], "--offset=6").stdout == "again\n"
    unknown = server.cli("attach", box.id, f"proc_{uuid.uuid4()}")
    assert (unknown.returncode, "is unknown" in unknown.stderr) == (125, True)


def test_exec_rides_through_a_suspend_with_its_input(server, create):
    sandbox, data = create(), os.urandom(5 << 20)
    with cli_process(server, "exec", "-i", sandbox.id, "--", "sh", "-c", "echo ready; cat") as run:
        assert run.stdout.readline() == b"ready\n"
        sandbox.suspend()
        assert b"asleep" in run.stderr.readline()
        run.stdin.write(b"typed meanwhile")
        run.stdin.flush()
        assert sandbox.state == "suspended"
        sandbox.do("wake")
        assert run.communicate(data, TIMEOUT)[0] == b"typed meanwhile" + data
    assert run.returncode == 0


def test_closing_the_terminal_ends_the_shell_but_not_one_that_was_attached_to(server, create):
    sandbox = create(name="with-a-shell")
    count = lambda: int(sandbox.run(["pgrep", "-cf", "^sleep 7007"]).stdout)  # noqa: E731
    shell = Terminal(server, "shell", "with-a-shell")
    shell.expect(b"$ ", then=b"sleep 7007\r")
    until(count, "the job")
    visitor = Terminal(server, "attach", sandbox.id, sandbox.history()[0]["process_id"])
    visitor.expect(b"sleep 7007", then=b"\x1d")
    assert (visitor.process.wait(TIMEOUT), count()) == (0, 1)
    os.close(shell.master)
    until(lambda: not count(), "the job to end")
    assert sandbox.history()[0]["state"] == "exited"
