"""The history of a sandbox's commands, and `space history` and `space logs`."""

import sqlite3
import subprocess

import pytest

from harness import SPACE, until
from harness.e2b_wire import Box
from harness.sandbox import Sandbox
from harness.server import environment

GATED = "until [ -e gate ]; do sleep 0.05; done"


def outcomes(sandbox):
    return [(it["state"], it["exit_code"], it["cause"]) for it in sandbox.history()]


def until_gone(sandbox, process):
    path = f"{sandbox.path}/processes/{process}"
    until(lambda: "exit_code" in sandbox.server.api.get(path).json, "the command to end")


@pytest.mark.engine
def test_every_outcome_is_there_while_the_sandbox_sleeps(api, create):
    sandbox = create()
    sandbox.run("echo out; echo err >&2; exit 3", cwd="/tmp", user="root")
    sandbox.run(["sleep", "100"], timeout="0.1s")
    refused = api.open(
        "POST",
        f"{sandbox.path}/commands",
        {"command": ["nowhere"]},
        headers={"Accept": "text/event-stream"},
    )
    assert refused[1].status == 404
    unread = sandbox.start_detached(f"{GATED}; seq 5000; exit 4")
    running = sandbox.start_detached("echo so far; touch gate; exec sleep 1000")
    until_gone(sandbox, unread)
    sandbox.suspend()

    assert outcomes(sandbox) == [
        ("exited", 3, "exit"),
        ("exited", 124, "timeout"),
        ("not_started", None, None),
        ("exited", 4, "exit"),
        ("running", None, None),
    ]
    first, _, missing, long, last = sandbox.history()
    assert (first["user"], first["cwd"], first["number"]) == ("root", "/tmp", 1)
    assert sorted(first["output_tail"].split()) == ["err", "out"]
    assert first["started_at"] <= first["ended_at"] <= last["started_at"]
    assert "nowhere" in missing["error"]
    assert long["output_tail"].endswith("4999\n5000\n")
    assert (len(long["output_tail"]), long["output_bytes"]) == (4096, 23893)
    assert (last["process_id"], last["output_tail"], last["user"]) == (running, "so far\n", "user")
    assert sandbox.state == "suspended"
    sandbox.do("stop")
    assert outcomes(sandbox)[-1] == ("exited", None, "sandbox_stopped")


def test_e2bs_commands_and_terminals_are_there_and_the_servers_helpers_are_not(server):
    box = Box.create(server)
    sandbox = Sandbox(server, box.native_id)
    box.output("echo from e2b")
    terminal = sandbox.session("terminal", command="echo on a terminal")["id"]
    sandbox.follow(terminal).finish()
    assert server.api.get(f"{sandbox.path}/files/archive?path=/etc/apt").status == 200
    assert [(it["api"], it["terminal"], it["output_tail"]) for it in sandbox.history()] == [
        ("e2b", False, "from e2b\n"),
        ("native", True, "on a terminal\r\n"),
    ]
    sandbox.delete()


def test_no_variables_value_is_shown(create):
    key = "\n".join(f"{line}-of-a-key-" + "k" * 100 for line in ("first", "second"))
    sandbox = create(env={"OF_SANDBOX": "sandbox-secret", "KEY": key, "PAIR": "me\nword"})
    own = {"OWN": "hunter2"}
    sandbox.files("mkdir", path="/tmp/sandbox-secret").expect(200)
    sandbox.output('echo hunter2 $OF_SANDBOX "$PAIR"', env=own, cwd="/tmp/sandbox-secret")
    sandbox.follow(sandbox.session("terminal", command='echo "$KEY"')["id"]).finish()
    # Here the value lies across the start of what is kept, and no client sees the end.
    unread = sandbox.start_detached(
        f"{GATED}; echo $OWN; head -c 4092 /dev/zero | tr '\\0' x", env=own
    )
    sandbox.run("touch gate")
    until_gone(sandbox, unread)
    first, terminal, cut, _ = sandbox.history()
    assert first["command"][-1] == 'echo ${OWN} $OF_SANDBOX "$PAIR"'
    assert (first["env_names"], first["cwd"]) == (["OWN"], "/tmp/${OF_SANDBOX}")
    assert (first["command_masked"], terminal["command_masked"]) == (True, False)
    assert first["output_tail"] == "${OWN} ${OF_SANDBOX} ${PAIR}\n"
    assert terminal["output_tail"] == "${KEY}\r\n"
    assert cut["output_tail"].strip("x") == "${OWN}\n"


def test_it_pages_and_keeps_an_end_that_the_guest_has_forgotten(api, create):
    sandbox = create()
    unread = sandbox.start_detached(f"{GATED}; echo early; exit 7")
    sandbox.run("touch gate")
    for _ in range(140):
        sandbox.run(["true"])
    expired = api.get(f"{sandbox.path}/processes/{unread}/events").error(404, "not_found")
    assert expired["details"]["reason"] == "process_expired"
    kept = api.get(f"{sandbox.path}/commands/{unread}").expect(200)
    assert (kept["exit_code"], kept["output_tail"]) == (7, "early\n")
    first = api.get(f"{sandbox.path}/commands").expect(200)
    second = api.get(f"{sandbox.path}/commands?cursor={first['next_cursor']}").expect(200)
    assert [it["number"] for it in first["data"] + second["data"]] == list(range(142, 0, -1))
    assert sandbox.server.cli("logs", sandbox.id, unread[-8:]).stdout == "early\n"


def test_copies_and_rollbacks_have_what_runs_on_in_them(create):
    sandbox = create()
    sandbox.run("true")
    revived = sandbox.start_detached(f"{GATED}; cat gate; exit $(cat gate)")
    checkpoint = sandbox.checkpoint()
    (fork,) = sandbox.fork(1)
    sandbox.run("echo 5 > next; mv next gate")
    until_gone(sandbox, revived)
    for copy in (fork, create(snapshot_id=checkpoint, template=None)):
        assert [(it["process_id"], it["state"]) for it in copy.history()] == [(revived, "running")]
    fork.delete()
    sandbox.start_detached("exec sleep 2000")
    sandbox.do("rollback", snapshot_name=checkpoint, auto_restart=True)
    assert outcomes(sandbox)[3:] == [("exited", None, "unknown"), ("running", None, None)]
    sandbox.run("echo 9 > next; mv next gate")
    until_gone(sandbox, revived)
    runs = [it for it in sandbox.history() if it["process_id"] == revived]
    assert [(it["exit_code"], it["output_tail"]) for it in runs] == [(5, "5\n"), (9, "9\n")]


def test_it_survives_a_crash_is_encrypted_and_bounded_and_goes_with_the_sandbox(new_server):
    server = new_server().start()
    sandbox, box = server.create(), Box.create(server)
    box.output("echo through-e2b")
    running = sandbox.start_detached(f"{GATED}; echo printed-later")
    server.restart()
    assert [it["output_tail"] for it in Sandbox(server, box.native_id).history()] == [
        "through-e2b\n"
    ]
    sandbox.run("touch gate")
    until_gone(sandbox, running)
    assert sandbox.history()[0]["output_tail"] == "printed-later\n"
    for text in (b"through-e2b", b"printed-later"):
        assert text not in server.database_bytes()

    def sql(statement):
        with sqlite3.connect(server.data_dir / "space.db", timeout=30) as db:
            return db.execute(statement, [sandbox.id]).fetchall()

    # The newest entry is made to look as if 64 MiB had been run since the first.
    sql(f"UPDATE commands SET bytes_so_far = {65 << 20} WHERE sandbox_id = ? AND number = 2")
    sandbox.run(["true", "x" * 100_000])
    assert [(it["number"], it["command_truncated"]) for it in sandbox.history()] == [
        (2, False),
        (3, True),
    ]
    sandbox.delete()
    assert sql("SELECT * FROM commands WHERE sandbox_id = ?") == []


def test_the_table_shows_a_guests_text_as_text(server, create):
    sandbox = create()
    sandbox.run("mkdir '\x9b2J'; printf 'red\x1b[31m\\n'\n# \u202e")
    sandbox.run(["true", "two words"], cwd="\x9b2J")
    lines = server.cli("history", sandbox.id).stdout.splitlines()
    assert len(lines) == 3
    assert "".join(lines).isascii()
    assert "".join(lines).isprintable()
    assert lines[1].endswith("\\n# \\u202e")
    assert "exit 0" in lines[2]
    assert lines[2].endswith("true 'two words'")
    assert server.cli("logs", sandbox.id).stdout.endswith(" | red\n")
    sandbox.suspend()
    assert server.cli("logs", sandbox.id).stdout.endswith(" | red\n")


def test_logs_has_apps_and_follows_new_commands(server, api, create):
    app = {"name": "web", "command": ["sh", "-c", "echo serving; exec sleep 1000"]}
    recipe = {
        "origin": {"from_template": {"base": "seed"}},
        "steps": [{"set_runtime": {"apps": [app]}}],
    }
    api.post("/v1/templates/logging-app/builds", {"recipe": recipe}).expect(202)
    until(lambda: api.get("/v1/templates/logging-app").json.get("variants"), "the build")
    sandbox = create(template="logging-app")
    command = [SPACE, "logs", sandbox.id, "-f"]
    with subprocess.Popen(
        command, env=environment(**server.variables), stdout=subprocess.PIPE
    ) as logs:
        try:
            assert logs.stdout.readline() == b"web | serving\n"
            later = sandbox.start_detached("echo later")
            assert logs.stdout.readline() == f"{later[-8:]} | later\n".encode()
        finally:
            logs.kill()
    assert server.cli("logs", sandbox.id, "web").stdout == "serving\n"
    assert "is unknown" in server.cli("logs", sandbox.id, "other").stderr
