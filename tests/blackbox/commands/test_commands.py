import hashlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import until

pytestmark = pytest.mark.engine


def test_the_events_of_a_command(box):
    session = box.command("echo out; echo err >&2; exit 3")
    assert (session["state"], session["process_id"]) == ("pending", session["session_id"])
    events = box.attach(session).finish()
    kinds = [event["type"] for event in events.seen]
    assert kinds[:2] + kinds[-2:] == ["attached", "process_started", "process_exited", "closed"]
    assert [event["seq"] for event in events.seen[2:-2]] == [1, 2]
    assert (events.stdout, events.stderr) == (b"out\n", b"err\n")
    assert events.exit == {
        "type": "process_exited",
        "process_id": session["process_id"],
        "exit_code": 3,
        "status": "exited",
        "cause": "exit",
        "output_truncated": False,
    }
    assert events.seen[-1]["reason"] == "backend_closed"


def test_a_streamed_create_begins_with_the_command(box):
    events = box.run(["true"])
    assert events.response.status == 201
    assert [event["type"] for event in events.seen[:2]] == ["command", "attached"]
    assert "id" not in events.seen[0]


def test_output_arrives_while_the_command_runs(box):
    events = box.start("mkfifo /tmp/go; echo first; cat /tmp/go").until_output(b"first\n")
    box.output("echo second > /tmp/go")
    assert events.finish().stdout == b"first\nsecond\n"


def test_output_is_exact_to_the_byte(box):
    assert box.run(r"printf 'a\000\377\r\nb'").stdout == b"a\0\xff\r\nb"
    events = box.run("head -c 9000000 /dev/urandom > big; cat big; sha256sum < big >&2; rm big")
    assert hashlib.sha256(events.stdout).hexdigest() == events.stderr[:64].decode()
    sequence = [event["seq"] for event in events.seen if "seq" in event]
    assert sequence == list(range(1, len(sequence) + 1))


def test_arguments_never_meet_a_shell(box):
    arguments = ["$(id)", "a b", "", "*", "'\n"]
    assert box.output(["printf", "%s|", *arguments]) == "|".join(arguments) + "|"


def test_user_folder_and_environment(box):
    script = 'echo "$(id -un) $(id -u) $PWD $HOME $FROM_SANDBOX $BOTH"; cat'
    assert box.output(script) == "user 2000 /home/user /home/user sandbox sandbox\n"
    changed = box.output(script, user="root", cwd="/tmp", env={"BOTH": "command"})
    assert changed == "root 0 /tmp /root sandbox command\n"
    path = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin\n"
    assert box.output("echo $PATH > /dev/stdout") == path


def test_a_command_starts_once_however_it_is_retried_or_attached(box):
    script = "echo ran >> once; cat once"
    first = box.command(script, key="once")
    assert box.output("test ! -e once && echo not yet") == "not yet\n"
    replay = box.command(script, key="once")
    assert replay["session_id"] == first["session_id"]
    box.data_plane(first).get(first["attach"]["events_url"]).data_plane_error(401, "unauthorized")
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: box.attach(replay).finish().stdout, range(4))) == {b"ran\n"}
    assert box.output("cat once") == "ran\n"


def test_a_reader_resumes_where_it_left_off(box):
    session = box.command("mkfifo /tmp/more; echo one; cat /tmp/more")
    first = box.attach(session).until_output(b"one\n")
    first.close()
    box.output("echo two > /tmp/more")
    second = box.attach(session, first.last_id).finish()
    assert (second.stdout, second.exit["output_truncated"]) == (b"two\n", False)
    assert box.attach(session, second.last_id).finish().stdout == b""

    for last_id, reason in [
        (second.last_id + 1, "cursor_out_of_window"),
        (7, "cursor_replay_unavailable"),
    ]:
        again = box.attach(session, last_id).finish()
        (resync,) = again.of_type("resync_required")
        assert (resync["reason"], again.stdout) == (reason, b"one\ntwo\n")
        assert last_id < resync["id"] < again.last_id < 2**53
        assert again.exit["output_truncated"] is False
    reply = box.data_plane(session).get(
        session["attach"]["events_url"], headers={"Last-Event-ID": "-1"}
    )
    reply.data_plane_error(400, "invalid_request")


def test_dropped_output_is_flagged(box):
    session = box.command("head -c 10000000 /dev/zero; echo end")
    assert len(box.attach(session).finish().stdout) == 10000004
    late = box.attach(session).finish()
    assert late.of_type("resync_required")[0]["reason"] == "cursor_out_of_window"
    assert 7 * 2**20 < len(late.stdout) <= 8 * 2**20
    assert late.stdout.endswith(b"end\n")
    assert late.exit["output_truncated"] is True


def test_a_signal_is_reported(box):
    ended = box.run("kill -TERM $$").exit
    assert (ended["status"], ended["cause"], ended["exit_code"]) == ("signaled", "signal", 143)


def test_a_timeout_ends_the_whole_tree(box):
    events = box.run("setsid sleep 7001 & sudo sleep 7001 & sleep 7001", timeout="2s")
    assert (events.exit["status"], events.exit["exit_code"]) == ("timed_out", 124)
    until(lambda: box.run(["pgrep", "-f", "sleep 7001"]).exit["exit_code"] == 1, "the tree to go")


def test_a_background_child_neither_delays_the_exit_nor_dies(box):
    box.output("mkfifo /tmp/late; (cat /tmp/late; echo alive > /tmp/late) &")
    assert box.output("echo printed > /tmp/late; cat /tmp/late") == "alive\n"


@pytest.mark.parametrize(
    ("command", "fields", "status", "code", "named"),
    [
        (["no-such-program"], {}, 404, "not_found", "no-such-program"),
        (["/etc/passwd"], {}, 403, "forbidden", "/etc/passwd"),
        (["true"], {"cwd": "/nowhere"}, 404, "not_found", "/nowhere"),
        (["true"], {"cwd": "/etc/passwd"}, 400, "invalid_request", "/etc/passwd"),
        (["true"], {"user": "stranger"}, 400, "invalid_request", "stranger"),
    ],
)
def test_a_command_that_cannot_start_says_why(box, command, fields, status, code, named):
    session = box.command(command, **fields)
    error = (
        box.data_plane(session).get(session["attach"]["events_url"]).data_plane_error(status, code)
    )
    assert named in error["message"]
    assert error["retryable"] is False
    reasons = [each["value"] for each in error.get("details", []) if each["key"] == "reason"]
    expected = {"no-such-program": "program_not_found", "/etc/passwd": "program_not_executable"}
    assert reasons == ([expected[command[0]]] if command[0] in expected else [])


def test_a_forgotten_command_is_not_run_again(create):
    box = create()
    session = box.command("echo ran >> count")
    box.attach(session).finish()
    for _ in range(128):
        box.run(["true"])
    box.data_plane(session).get(session["attach"]["events_url"]).data_plane_error(404, "not_found")
    assert box.output("cat count") == "ran\n"
    # Finished commands must leave no cgroups, because each one would hold memory in the engine.
    assert box.output("ls -d /sys/fs/cgroup/workload/*/ | wc -l") == "1\n"


def test_a_string_is_run_by_bash(api, box):
    line = "echo 'A=1' > vars; source vars; [[ $A == 1 ]] && echo $0"
    assert (
        api.events("POST", f"{box.path}/commands", {"command": line}).finish().stdout == b"bash\n"
    )


def test_a_command_has_a_group_of_its_own_and_does_not_lead_it(box):
    assert box.run(["setsid", "sh", "-c", "sleep 0.2; exit 7"]).exit["exit_code"] == 7
    bystander = box.start("mkfifo /tmp/by; echo up; cat /tmp/by").until_output(b"up")
    assert box.run("kill -TERM 0").exit["signal"] == 15
    box.output("echo well > /tmp/by")
    assert bystander.finish().stdout == b"up\nwell\n"


def test_a_signal_follows_a_command_into_its_new_session(api, box):
    events = box.start(["setsid", "sh", "-c", "echo up; sleep 1000"]).until_output(b"up")
    process = events.seen[0]["command"]["process_id"]
    api.post(f"{box.path}/processes/{process}:signal", {"signal": 15}).expect(200)
    assert events.finish().exit["signal"] == 15


def test_variables_and_arguments_have_the_limits_of_linux(new_server):
    # Use a private server, because other tests measure the shared server's memory.
    server = new_server().start()
    api = server.api
    longest = "x" * (2**17 - len("V0=") - 1)
    sandbox = server.create(env={"java.home": "/opt", "PROMPT": "é" * 30000})
    env = {f"V{number}": longest for number in range(10)} | {"1 odd-name": "too"}
    env |= {f"SMALL{number}": "" for number in range(1000)}
    seen = dict(line.split("=", 1) for line in sandbox.output(["env"], env=env).splitlines())
    assert seen.items() >= (env | {"java.home": "/opt", "PROMPT": "é" * 30000}).items()

    events = sandbox.run(["sh", "-c", "echo $#", "sh", *["argument" * 3] * 50000])
    assert events.stdout == b"50000\n"
    api.get(f"{sandbox.path}/processes/{events.exit['process_id']}").expect(200)

    for env, named in [({"V0": longest + "x"}, "V0"), ({"A=B": ""}, "A=B")]:
        reply = api.post(f"{sandbox.path}/commands", {"command": ["env"], "env": env})
        assert named in reply.error(400, "invalid_request")["message"]


def test_a_login_shell_keeps_the_path_that_it_was_given(box):
    box.output("mkdir -p venv; ln -sf /bin/echo venv/python3")
    env = {"PATH": "/home/user/venv:/usr/bin:/bin"}
    for shell in ("bash", "sh"):
        assert box.output([shell, "-l", "-c", "python3 mine"], env=env) == "mine\n"
    assert box.output(["bash", "-lc", "command -v python3"]) == "/usr/bin/python3\n"


def test_a_start_that_takes_long_holds_up_no_other_stream(create):
    sandbox = create()
    echo = sandbox.start("mkfifo in; echo up; cat in").until_output(b"up")
    # Freeze the parent cgroup of all commands, so that a new command hangs before its exec.
    freezer = "/sys/fs/cgroup/workload/cgroup.freeze"
    script = f"""mkdir /sys/fs/cgroup/apart; cd /sys/fs/cgroup
        for pid in $(cat workload/*/cgroup.procs); do echo $pid > apart/cgroup.procs; done
        echo 1 > {freezer}; echo frozen
        until grep -q . workload/*/cgroup.procs; do sleep 0.01; done
        echo during > /home/user/in
        until test -e /home/user/thaw; do sleep 0.01; done; echo 0 > {freezer}"""
    sandbox.start(script, user="root").until_output(b"frozen")
    with ThreadPoolExecutor() as pool:
        late = pool.submit(sandbox.output, "echo late")
        echo.until_output(b"during")
        assert not late.done()
        sandbox.files("mkdir", path="thaw").expect(200)
        assert late.result() == "late\n"


def test_hundreds_of_commands_run_at_once(new_server, engine):
    if engine != "gvisor":
        pytest.skip("too slow under emulation")
    sandbox = new_server().start().create(resources={"memory_mib": 1024})
    with ThreadPoolExecutor(200) as pool:
        running = list(
            pool.map(
                lambda _: sandbox.start("echo up; exec sleep 1000").until_output(b"up"), range(200)
            )
        )
    sandbox.output("pkill sleep")
    assert {events.finish().exit["signal"] for events in running} == {15}
