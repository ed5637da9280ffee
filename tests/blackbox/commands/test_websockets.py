import hashlib
import os
import threading

import pytest

from harness import until
from harness.sockets import Socket


def process(box, command, **fields):
    return box.session("process", command=["sh", "-c", command], **fields)


def terminal(box, **fields):
    socket = Socket(box.server, box.session("terminal", **fields))
    socket.next("process_started")
    return socket


@pytest.mark.engine
def test_input_arrives_whole_and_in_order(server, box):
    data = os.urandom(3_000_000)
    socket = Socket(server, process(box, "tee /dev/stderr | sha256sum", stdin=True))
    socket.next("process_started")

    def send():
        for seq in range(30):
            socket.type(data[seq * 100_000 : (seq + 1) * 100_000], seq)
        socket.send("close_stdin", seq=30)

    threading.Thread(target=send).start()
    socket.finish()
    assert socket.stderr == data
    assert socket.stdout[:64].decode() == hashlib.sha256(data).hexdigest()
    assert [frame["seq"] for frame in socket.of_type("input_accepted")] == list(range(30))
    assert (socket.seen[-1]["reason"], socket.close_code) == ("backend_closed", 1000)


@pytest.mark.engine
def test_a_signal_overtakes_input_that_is_not_read(server, box):
    socket = Socket(server, process(box, "exec sleep 1000", stdin=True))
    socket.next("process_started")
    socket.type(b"x" * 1_500_000).send("signal", seq=2, signal=2)
    assert socket.finish().exit["exit_code"] == 130


def test_a_close_or_a_revocation_is_heard_through_a_flood(server, api, box):
    for reason in ("client_closed", "revoked"):
        session = process(box, "exec cat /dev/zero")
        socket = Socket(server, session)
        socket.next("stdout")
        if reason == "revoked":
            api.delete(f"{box.path}/sessions/{session['id']}").expect(200)
        else:
            socket.send("close")
        assert socket.finish().seen[-1] == {"type": "closed", "reason": reason}
        api.post(f"{box.path}/processes/{session['id']}:kill").expect(200)


def test_the_three_ways_to_give_a_token(server, box):
    session = process(box, "echo hi")
    token = session["attach"]["token"]
    assert session["scopes"] == ["process:connect"]
    assert Socket(server, session).finish().stdout == b"hi\n"
    offered = Socket(server, session, token=None, subprotocols=[token])
    assert offered.finish().stdout == b"hi\n"
    assert (
        Socket(server, session, token=None).send("attach", token=token).finish().stdout == b"hi\n"
    )


def test_a_socket_without_a_good_token_gets_an_error_frame(server, api, box):
    session, other = process(box, "true"), process(box, "true")
    for socket, code in [
        (Socket(server, session, token=None), "attach_deadline_exceeded"),
        (Socket(server, session, token=api.token), "invalid_token"),
        (Socket(server, session, token="dpt_" + "0" * 64), "unauthenticated"),
        (Socket(server, session, token=other["attach"]["token"]), "forbidden"),
        (Socket(server, session, token=None).send("heartbeat"), "attach_required"),
        (Socket(server, session, token=None).send("attach"), "attach_frame_invalid"),
    ]:
        assert [frame.get("code") for frame in socket.finish().seen] == [code, None]
    api.get(f"{box.path}/processes/{session['id']}").error(404, "not_found")


def test_mistakes_that_a_session_survives(server, box):
    session = process(box, "exec sleep 1000")
    socket = Socket(server, session)
    socket.next("process_started")
    assert Socket(server, session).next("error")["code"] == "session_already_attached"
    assert socket.send("attach", token="x").next("error")["code"] == "already_attached"
    assert socket.send("resize", cols=1, rows=1).next("error")["code"] == "resize_not_supported"
    assert socket.type(b"x").next("error")["code"] == "input_not_supported"
    socket.web.send_binary(b"x")
    assert socket.next("error")["code"] == "binary_client_frames_not_supported"
    assert socket.send("heartbeat", seq=5).next("control_accepted")["seq"] == 5

    socket.web.send("not json")
    assert socket.finish().seen[-1] == {"type": "closed", "reason": "error"}
    again = Socket(server, session)
    again.next("process_started")
    assert again.send("signal", seq=1, signal=9).finish().exit["exit_code"] == 137


@pytest.mark.engine
def test_a_socket_resumes_after_a_close_and_a_restart(new_server):
    server = new_server().start()
    session = process(server.create(), "exec cat", stdin=True)
    first = Socket(server, session)
    first.next("process_started")
    first.type(b"one").until_output(b"one")
    assert first.send("close").finish().seen[-1]["reason"] == "client_closed"

    def resume(previous, text):
        last = previous.of_type("stdout")[-1]["event_id"]
        socket = Socket(server, session, query=f"?last_event_id={last}")
        socket.next("process_started")
        assert socket.type(text).until_output(text).stdout == text
        return socket

    second = resume(first, b"two")
    server.process.terminate()
    assert second.finish().close_code == 1012
    server.process.wait()
    server.start()
    assert resume(second, b"three").send("close_stdin", seq=2).finish().exit["exit_code"] == 0


@pytest.mark.engine
def test_a_terminal_has_a_size_follows_a_resize_and_takes_ctrl_c(box):
    script = "trap 'stty size' WINCH; tty; stty size; while :; do sleep 0.1; done"
    socket = terminal(box, command=["sh", "-c", script], size={"cols": 100, "rows": 30})
    assert b"/dev/pts/" in socket.until_output(b"30 100\r\n").stdout
    assert socket.send("resize", cols=0, rows=1).next("error")["code"] == "invalid_resize"
    socket.send("resize", cols=120, rows=40).until_output(b"40 120")
    assert socket.type(b"\x03").finish().exit["exit_code"] == 130


@pytest.mark.engine
def test_a_shell_runs_vi_and_top(box):
    socket = terminal(box, command=["bash", "--norc"], env={"PS1": "ready$?> "})
    socket.until_output(b"ready0> ").type(b"vi -u NONE note; (exit 1)\r").until_output(b'"note"')
    socket.type("inaïve\x1b:wq\r".encode()).until_output(b"ready1> ")
    socket.type(b"top; (exit 2)\r").until_output(
        b"space-gu" if box.server.engine == "gvisor" else b"COMMAND"
    )
    socket.type(b"q").until_output(b"ready2> ")
    socket.type(b"sh -c 'echo $((6 * 7))x; exec sleep 1000'\r").until_output(b"42x")
    socket.type(b"\x03").until_output(b"ready130> ")
    assert socket.type(b"exit 3\r").finish().exit["exit_code"] == 3
    assert box.output("cat note") == "naïve\n"


@pytest.mark.engine
@pytest.mark.parametrize("how", ["close", "revoke"])
def test_a_terminal_hangs_up_when_closed_but_not_when_dropped(server, api, box, how):
    session = box.session("terminal", command=["sh", "-c", "echo up; exec sleep 1000"])
    process_path = f"{box.path}/processes/{session['id']}"
    Socket(server, session).until_output(b"up").close()

    def reattach():
        socket = Socket(server, session)
        return socket if next(iter(socket))["type"] == "attached" else None

    socket = until(reattach, "the first socket to be let go").until_output(b"up")
    assert "state" not in api.get(process_path).json
    if how == "close":
        socket.send("close")
    else:
        api.delete(f"{box.path}/sessions/{session['id']}").expect(200)
    assert socket.finish().seen[-1]["reason"] in ("client_closed", "revoked", "backend_closed")
    assert until(lambda: api.get(process_path).json.get("signal"), "the hang-up") == 1


def test_only_a_websocket_starts_a_pty(server, api, box):
    body = {"command": ["tty"], "pty": {"cols": 80, "rows": 24}}
    streamed = api.post(f"{box.path}/commands", body, headers={"Accept": "text/event-stream"})
    assert streamed.error(400, "invalid_request")["details"] == {"field": "pty"}
    command = api.post(f"{box.path}/commands", body).expect(201)
    box.data_plane(command).get(command["attach"]["events_url"]).data_plane_error(
        400, "invalid_request"
    )
    assert (
        Socket(server, command | {"id": command["session_id"]})
        .finish()
        .stdout.startswith(b"/dev/pts")
    )
