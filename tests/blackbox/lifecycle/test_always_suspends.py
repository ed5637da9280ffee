"""Whatever a guest is doing, a suspend either saves it completely or says why it cannot."""

import shutil

import pytest

from harness import host, until

# Brings up the loopback of a new network namespace, and holds a TCP connection over it.
TCP_IN_A_NAMESPACE = """unshare -Urn python3 -c '
import fcntl, socket, struct, time
server = socket.create_server(("0.0.0.0", 80))
fcntl.ioctl(server, 0x8914, struct.pack("16sH22x", b"lo", 1))
client = socket.create_connection(("127.0.0.1", 80))
print("ready", flush=True)
time.sleep(1000)'"""


@pytest.fixture
def gvisor_only(engine):
    if engine != "gvisor":
        pytest.skip("a VM is saved whole, whatever it does")


def hold(sandbox, script):
    """Starts a command that runs `script` and then sleeps. Returns its process id."""
    events = sandbox.start(f"{script}; echo ready; sleep 1000").until_output(b"ready")
    events.close()
    return events.seen[0]["command"]["process_id"]


def kill(sandbox, process):
    path = f"{sandbox.path}/processes/{process}"
    sandbox.server.api.post(f"{path}:kill").expect(200)
    until(lambda: sandbox.server.api.get(path).json.get("cause"), "the command to end")


@pytest.mark.engine
def test_deleted_and_replaced_files_that_are_open_survive(server, create, tmp_path):
    sandbox = create()
    script = """echo log > log; echo old > copied; echo temporary > /tmp/t; cp /bin/sleep program
        mkfifo ask answer; mkdir gone
        (exec 3<log 4<copied 5</tmp/t; cd gone; touch ../opened
         read _ < ~/ask; cat <&3 > ~/all; cat <&4 >> ~/all; cat <&5 >> ~/all; echo > ~/answer) &
        ./program 1000 &
        until test -e opened && pgrep -x program; do sleep 0.01; done
        rm -r log /tmp/t program gone"""
    sandbox.output(script)
    (tmp_path / "copied").write_text("new\n")
    assert server.cli("cp", tmp_path / "copied", f"{sandbox.id}:").returncode == 0
    sandbox.checkpoint()
    sandbox.suspend()
    sandbox.do("wake")
    (child,) = sandbox.fork(1)
    for each in (sandbox, child):
        seen = each.output("echo > ask; cat answer >/dev/null; cat all copied; pgrep -cx program")
        assert seen == "log\nold\ntemporary\nnew\n1\n"
        assert each.output("LC_ALL=C ls") == "all\nanswer\nask\ncopied\nopened\n"
    child.delete()


@pytest.mark.engine
@pytest.mark.parametrize("action", ["suspend", "pause"])
def test_time_asleep_does_not_count_towards_a_timeout(create, engine, action):
    seconds = 6 if engine == "gvisor" else 12  # An emulated guest is much slower.
    sandbox = create()
    sandbox.output("mkfifo gate")
    job = sandbox.command("echo up; read _ < gate", timeout=f"{seconds}s")
    sandbox.attach(job).until_output(b"up").close()
    sandbox.do(action)
    # Wait for longer than the job's timeout, by letting a command in another sandbox time out.
    assert create().run("sleep 1000", timeout=f"{seconds}.5s").exit["cause"] == "timeout"
    sandbox.do("wake")
    assert sandbox.run("echo > gate", timeout=f"{seconds}s").exit["exit_code"] == 0
    assert sandbox.attach(job).finish().exit["exit_code"] == 0
    assert sandbox.run("sleep 1000", timeout="0.1s").exit["cause"] == "timeout"


@pytest.mark.usefixtures("gvisor_only")
def test_a_deleted_file_may_need_more_memory_to_save_than_the_sandbox_has(new_server):
    server = new_server().start()
    sandbox = server.create()

    def limit():
        return int(host.cgroup_file(sandbox.id, "memory.max", "memory.limit_in_bytes"))

    usual = limit()
    hold(sandbox, "exec 3> log; head -c 250M /dev/zero >&3; rm log")
    sandbox.suspend()
    sandbox.do("wake")
    assert sandbox.output("wc -c < /proc/$(pgrep -x sleep)/fd/3") == f"{250 << 20}\n"
    server.restart()
    until(lambda: limit() < usual + (900 << 20), "the limit to follow the engine's heap down")


@pytest.mark.usefixtures("gvisor_only")
@pytest.mark.parametrize(
    ("script", "named"),
    [
        ("mkfifo /tmp/pipe; exec 3<> /tmp/pipe; rm /tmp/pipe", "/tmp/pipe"),
        ("exec 3> huge; truncate -s 5G huge; rm huge", "huge"),
        (f"exec 3> {'n' * 230}; rm n*", "over 219 bytes"),
        (TCP_IN_A_NAMESPACE, "(python3) has carried traffic"),
    ],
    ids=["fifo", "huge", "name", "namespace"],
)
def test_what_gvisor_cannot_save_is_refused_by_name(create, script, named):
    sandbox = create().start_counter()
    # An empty network namespace, such as a browser creates, does not prevent a suspend.
    hold(sandbox, "unshare -Urn sleep 1000 & :")
    process = hold(sandbox, script)
    assert named in sandbox.refused("suspend")["message"]
    assert (sandbox.state, sandbox.count()) == ("running", 1)
    sandbox.do("pause")
    assert named in sandbox.refused("checkpoint")["message"]
    sandbox.do("wake")
    kill(sandbox, process)
    sandbox.suspend()
    sandbox.do("wake")
    assert sandbox.count() == 2


@pytest.mark.usefixtures("gvisor_only")
def test_a_sparse_deleted_file_that_would_not_fit_again_is_refused(create):
    sandbox = create(resources={"disk_mib": 64})
    hold(sandbox, "exec 3> sparse; truncate -s 100M sparse; rm sparse")
    assert "'sparse'" in sandbox.refused("suspend")["message"]


@pytest.mark.usefixtures("gvisor_only")
def test_saves_that_need_much_memory_take_turns(new_server):
    server = new_server("--node-memory-mib=1024").start()
    sandboxes = [server.create() for _ in range(3)]
    for sandbox in sandboxes:
        hold(sandbox, "exec 3> log; head -c 90M /dev/urandom >&3; rm log")
    accepted = [server.api.post(f"{sandbox.path}:suspend") for sandbox in sandboxes]
    for each in accepted:
        server.api.succeed(each)

    greedy = server.create()
    hold(greedy, "exec 3> log; truncate -s 200M log; rm log")
    assert (greedy.refused("suspend")["code"], greedy.state) == ("capacity_unavailable", "running")


@pytest.mark.usefixtures("gvisor_only")
def test_a_restore_that_hangs_is_explained_and_costs_no_files(new_server):
    server = new_server(env={"SPACE_BOOT_TIMEOUT": "5s"}).start()
    sandbox = server.create()
    hold(sandbox, f"echo kept > file; {TCP_IN_A_NAMESPACE}")
    sandbox.do("pause")
    # Remove the record of the obstacle, as if the connection had been made just after the agent's
    # check.
    (server.stored_path("sandboxes", sandbox.id) / "obstacle").unlink()
    sandbox.suspend()
    error = sandbox.refused("wake")
    assert (error["reason"], sandbox.state) == ("restore_timed_out", "suspended")
    assert "network namespace" in error["message"]
    sandbox.do("stop")
    sandbox.do("start")
    assert sandbox.output("cat file") == "kept\n"


@pytest.mark.usefixtures("gvisor_only")
def test_a_snapshot_may_go_while_its_pages_still_load(new_server):
    sandbox = new_server().start().create()
    digest = sandbox.output("head -c 200M /dev/urandom > /dev/shm/data; sha1sum /dev/shm/data")
    folder = sandbox.suspend()
    sandbox.do("wake")
    shutil.rmtree(folder)
    sandbox.checkpoint()
    assert sandbox.output("sha1sum /dev/shm/data") == digest


@pytest.mark.usefixtures("gvisor_only")
def test_an_automatic_action_that_fails_shows_as_a_condition(server, create):
    sandbox = create()
    process = hold(sandbox, "mkfifo pipe; exec 3<> pipe; rm pipe; sleep 1000 & echo ready; exit")
    server.api.post(f"{sandbox.path}:set_timeout", {"timeout": 1}).expect(200)

    def troubles():
        conditions = sandbox.get()["conditions"]
        return [each for each in conditions if each["condition_type"] == "automatic_action"]

    (condition,) = until(troubles, "the idle suspend to fail")
    assert (condition["status"], condition["reason"]) == ("false", "suspend_failed")
    assert "/home/user/pipe" in condition["message"]
    told = server.api.get(f"/v1/events?sandbox_id={sandbox.id}&types=sandbox.action_failed").json
    assert {"action": "suspend", "cause": "idle"}.items() <= told["data"][0]["data"].items()
    assert "/home/user/pipe" in server.cli("sandbox", "get", sandbox.id).stdout
    assert ",suspend_failed" in server.cli("sandbox", "list").stdout

    kill(sandbox, process)
    sandbox.suspend()
    assert troubles() == []
