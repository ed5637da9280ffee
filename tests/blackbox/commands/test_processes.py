import socket
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

from harness import until

pytestmark = pytest.mark.engine


def test_a_process_is_listed_while_it_runs_and_on_record_after(api, box):
    session = box.command(["sleep", "1000"], cwd="/tmp", user="root")
    path = f"{box.path}/processes/{session['process_id']}"
    api.get(path).error(404, "not_found")
    events = box.attach(session)
    started = events.next("process_started")
    running = api.get(path).expect(200)
    assert running == {
        "process_id": session["process_id"],
        "pid": started["pid"],
        "command": ["sleep", "1000"],
        "cwd": "/tmp",
        "user": "root",
        "terminal": False,
        "tag": None,
    }
    assert running in api.get(f"{box.path}/processes").expect(200)["data"]

    for body in ({}, {"signal": 0}, {"signal": "TERM"}, b"{"):
        api.post(f"{path}:signal", body).error(400, "invalid_request")
    assert api.post(f"{path}:signal", {"signal": 10}).expect(200) == {"ok": True}
    assert events.finish().exit["exit_code"] == 138
    ended = api.get(path).expect(200)
    assert (ended["state"], ended["exit_status"], ended["signal"]) == ("exited", "signaled", 10)
    assert (ended["cause"], bool(ended["ended_at"])) == ("signal", True)
    assert session["process_id"] not in api.get(f"{box.path}/processes").body.decode()


def test_a_kill_ends_the_whole_tree_even_after_the_exit(api, box):
    def survivors():
        return box.run(["pgrep", "-fc", "^sleep 7002"]).stdout

    events = box.start("setsid sleep 7002 & (sleep 7002 &); echo up; wait").until_output(b"up")
    detached = box.run("setsid sleep 7002 &")
    until(lambda: survivors() == b"3\n", "the children")
    for stream in (events, detached):
        process = stream.of_type("process_started")[0]["process_id"]
        api.post(f"{box.path}/processes/{process}:kill").expect(200)
    assert (events.finish().exit["exit_code"], events.exit["cause"]) == (137, "signal")
    until(lambda: survivors() == b"0\n", "the trees to go")


def test_processes_come_in_pages(api, create):
    box = create()
    streams = [box.start(["sleep", "1000"]) for _ in range(3)]
    first = api.get(f"{box.path}/processes?limit=2").expect(200)
    rest = api.get(f"{box.path}/processes?cursor={first['next_cursor']}").expect(200)
    listed = [process["process_id"] for process in first["data"] + rest["data"]]
    assert listed == sorted(stream.next("process_started")["process_id"] for stream in streams)
    box.delete()
    for stream in streams:
        ended = stream.finish().exit
        assert (ended["status"], ended["exit_code"], ended["cause"]) == (
            "unknown",
            1,
            "sandbox_stopped",
        )


def test_a_command_can_keep_all_its_output_in_a_file(box):
    box.run("echo out; echo err >&2; head -c 5000000 /dev/zero", output_file="all")
    assert box.output("wc -c < all; rm all") == "5000008\n"
    assert "No space" in box.run("echo lost", output_file="/dev/full").exit["output_file_error"]


def test_a_stalled_reader_holds_back_only_its_own_process(server, box):
    memory = server.resident_mib()
    session = box.command("head -c 40000000 /dev/zero; touch /tmp/finished")
    stalled = box.attach(session)
    assert box.output("echo others run") == "others run\n"
    assert box.run(["test", "-e", "/tmp/finished"]).exit["exit_code"] == 1
    assert server.resident_mib() < memory + 16
    assert len(stalled.finish().stdout) == 40000000
    assert stalled.exit["output_truncated"] is False


def test_a_sandbox_has_at_most_512_streams(server, create):
    if server.engine != "gvisor":
        pytest.skip("the server counts them, whatever the engine")
    box = create()
    session = box.command(["sleep", "1000"])
    attach = session["attach"]
    path = urlsplit(attach["events_url"]).path
    request = f"GET {path} HTTP/1.1\r\nAuthorization: Bearer {attach['token']}\r\n\r\n"
    url = urlsplit(server.data_plane_url)
    with ExitStack() as streams:
        for _ in range(512):
            stream = streams.enter_context(socket.create_connection((url.hostname, url.port)))
            stream.sendall(request.encode())
            assert stream.recv(12) == b"HTTP/1.1 200"
        box.data_plane(session).get(attach["events_url"]).data_plane_error(429, "rate_limited")
        server.api.post(f"{box.path}/processes/{session['process_id']}:kill").expect(200)
