"""The behaviour of envd, E2B's API inside a sandbox, that its clients rely on."""

import gzip
import http.client
import struct
from urllib.parse import urlencode

import pytest

from harness import until
from harness.client import Client
from harness.e2b_wire import pieces, signed

FILES = "filesystem.Filesystem"


def test_a_token_or_a_signature_alone_finds_its_sandbox(server, box, make):
    other, stranger = make(), Client(server.data_plane_url)
    for each in (box, other):
        each.upload("who+is+it", each.id.encode())
    for each in (box, other):
        assert stranger.get(signed(each, "who is it", "read")).body == each.id.encode()
    assert stranger.get(signed(box, "who is it", "write")).status == 401
    assert stranger.get(signed(box, "who is it", "read", 1)).json == {
        "code": 401,
        "message": "signature is already expired",
    }
    assert box.envd("GET", "/files?path=x", headers={"E2b-Sandbox-Id": other.id}).status == 401


@pytest.mark.parametrize("field", ["path", "username", "signature", "signature_expiration"])
def test_a_long_link_is_refused_before_any_sandbox_is_tried(server, field):
    query = urlencode({"path": "x", "signature": "v1_x"} | {field: "x" * 5000})
    refusal = Client(server.data_plane_url).get(f"/files?{query}").expect(400)
    assert refusal["message"].startswith(f"{field} is longer than")


def test_a_keepalive_comes_after_start_and_before_the_deadline_that_kills(box):
    stream = box.start("sleep 1000", Connect_Timeout_Ms="2000", Keepalive_Ping_Interval="50")
    start, *rest = stream
    assert {"keepalive": {}} in rest
    assert stream.ending["error"]["code"] == "deadline_exceeded"
    until(lambda: box.output(f"kill -0 {start['start']['pid']} || echo gone"), "its end")


def test_a_command_that_no_one_follows_dies_at_its_deadline_too(box):
    stream = box.start("sleep 1000", Connect_Timeout_Ms="500")
    pid = stream.next()["start"]["pid"]
    stream.connection.close()
    until(lambda: box.output(f"kill -0 {pid} || echo gone"), "its end")


def test_no_piece_ends_inside_a_character(box):
    script = r"""printf 'a\xe2\x82'; echo >&2; sleep 0.2; printf '\xac'
        python3 -c 'print("€" * 99999, end="")'"""
    assert "".join(piece.decode() for piece in pieces(box.start(script))) == "a" + "€" * 100000
    assert pieces(box.start(r"printf '\xe2'")) == [b"\xe2"]


def test_a_stream_that_is_not_read_loses_nothing_and_blocks_no_one(box):
    unread = box.start("head -c 30000000 /dev/zero")
    assert box.output("echo free") == "free\n"
    assert sum(map(len, pieces(unread))) == 30_000_000


@pytest.mark.engine
def test_a_killed_process_is_gone_at_once_and_has_the_code_minus_one(box):
    stream = box.start("exec sleep 1000")
    process = {"pid": stream.next()["start"]["pid"]}
    assert box.output(f"cat /proc/{process['pid']}/comm").strip() in ("sleep", "bash")
    box.call("process.Process/SendSignal", process=process, signal="SIGNAL_SIGKILL").expect(200)
    assert box.output(f"kill -0 {process['pid']} || echo gone") == "gone\n"
    assert list(stream) == [
        {
            "end": {
                "exitCode": -1,
                "exited": False,
                "status": "signal: killed",
                "error": "signal: killed",
            }
        }
    ]
    assert stream.ending == {}
    assert (
        box.call("process.Process/SendSignal", process=process, signal="SIGNAL_SIGKILL").expect(
            404
        )["code"]
        == "not_found"
    )


def test_the_end_waits_for_the_output_of_children(box):
    assert box.output("(sleep 0.3; echo late) & echo early") == "early\nlate\n"


@pytest.mark.engine
def test_an_upload_gives_three_events_that_the_next_poll_holds(box):
    box.output("mkdir watched")
    watcher = box.call(f"{FILES}/CreateWatcher", path="~/watched", recursive=True).expect(200)

    def events():
        found = box.call(f"{FILES}/GetWatcherEvents", **watcher).expect(200)["events"]
        return [(event["name"], event["type"].removeprefix("EVENT_TYPE_")) for event in found]

    box.upload("watched/new", b"1")
    assert events() == [("new", "CREATE"), ("new", "CHMOD"), ("new", "WRITE")]
    box.upload("watched/new", b"2")
    assert set(events()) == {("new", "WRITE")}
    box.output("mkdir -p watched/a/b && echo > watched/a/b/c")
    assert {("a", "CREATE"), ("a/b/c", "CREATE")} <= set(events())
    box.call(f"{FILES}/RemoveWatcher", **watcher).expect(200)
    box.call(f"{FILES}/GetWatcherEvents", **watcher).expect(404)


def test_a_multipart_upload_keeps_folders_and_answers_with_three_keys(box):
    data = b"\r\n--ed\r\n--edg" * 100_000
    part = b'--edge\r\nContent-Disposition: form-data; name="file"; filename="%s"\r\n\r\n%s\r\n'
    body = part % (b"deep/a;b%22.txt", data) + part % (b"/root/empty", b"") + b"--edge--\r\n"
    headers = {"Content-Type": "multipart/form-data; boundary=edge", "Content-Encoding": "gzip"}
    assert box.envd("POST", "/files", gzip.compress(body), headers).expect(200) == [
        {"name": 'a;b".txt', "type": "file", "path": '/home/user/deep/a;b".txt'},
        {"name": "empty", "type": "file", "path": "/root/empty"},
    ]
    assert box.envd("GET", "/files?path=deep/a%3Bb%22.txt").body == data
    assert (
        box.envd("GET", "/files?path=deep/a%3Bb%22.txt", headers={"Range": "bytes=2-5"}).body
        == b"--ed"
    )
    assert box.envd("GET", "/files?path=/root/empty").headers["Content-Length"] == "0"
    assert (
        "cut short"
        in box.envd("POST", "/files", gzip.compress(body[:-30]), headers).expect(400)["message"]
    )


def test_bad_file_requests_get_the_statuses_that_clients_know(box):
    for query, status in {
        "path=absent": 404,
        "path=/etc": 400,
        "path=x&username=nobody-here": 401,
        "path=~root/x": 400,
    }.items():
        assert box.envd("GET", f"/files?{query}").expect(status)["code"] == status
    assert box.envd("POST", "/files?path=big.json", bytes(2**20 + 1)).status == 413
    assert box.envd("POST", "/files?path=x", b"", {"Content-Type": "text/plain"}).status == 400
    assert box.envd("POST", "/unknown.Service/Method", {}).status == 501


@pytest.mark.engine
def test_a_link_has_its_targets_type_and_metadata_follows_its_file(box):
    box.envd(
        "POST",
        "/files?path=noted",
        b"",
        {"Content-Type": "application/octet-stream", "X-Metadata-Kind": "note"},
    ).expect(200)
    box.output("mkdir real && ln -s real link")
    entry = box.call(f"{FILES}/Stat", path="link").expect(200)["entry"]
    assert (entry["type"], entry["symlinkTarget"], entry["permissions"][0]) == (
        "FILE_TYPE_DIRECTORY",
        "/home/user/real",
        "L",
    )
    moved = box.call(f"{FILES}/Move", source="noted", destination="real/new/noted").expect(200)[
        "entry"
    ]
    assert (moved["metadata"], moved["owner"]) == ({"kind": "note"}, "user")
    listed = box.call(f"{FILES}/ListDir", path="link", depth=2).expect(200)["entries"]
    assert [entry["path"] for entry in listed] == [
        "/home/user/link/new",
        "/home/user/link/new/noted",
    ]


def test_a_dead_sandbox_breaks_its_streams_and_answers_502(make):
    doomed = make()
    stream = doomed.start("sleep 1000")
    stream.next()
    assert doomed.kill() == 204
    with pytest.raises((http.client.IncompleteRead, struct.error)):
        list(stream)
    for reply in (doomed.envd("GET", "/health"), doomed.call(f"{FILES}/Stat", path="/")):
        assert reply.expect(502) == {
            "code": 502,
            "message": "The sandbox was not found",
            "sandboxId": doomed.id,
        }
    assert doomed.kill() == 404


def test_ports_are_reached_by_name_and_see_none_of_our_tokens(server, make):
    private = make(network={"allowPublicTraffic": False, "maskRequestHost": "inside:${PORT}"})
    echo = (
        "import socket; c = socket.create_server(('127.0.0.1', 8000)); "
        "print(flush=True); c = c.accept()[0]; "
        "c.sendall(b'HTTP/1.0 200 OK\\r\\n\\r\\n' + c.recv(9999))"
    )
    list(zip(range(2), private.start(f'python3 -c "{echo}"'), strict=False))
    host = {"Host": f"8000-{private.id}.any.test"}
    assert Client(server.data_plane_url).get("/", headers=host).status == 403
    token = {"e2b-traffic-access-token": private.view["trafficAccessToken"]}
    seen = private.envd(
        "GET", "/page", headers=host | token | {"X-API-Key": server.variables["E2B_API_KEY"]}
    ).body.decode()
    assert "Host: inside:8000" in seen
    assert "token" not in seen.lower() and "e2b_" not in seen  # noqa: PT018
    closed = private.envd(
        "GET", "/", headers={"Host": f"8001-{private.id}.any.test"} | token
    ).expect(502)
    assert ("port is not open" in closed["message"], closed["port"]) == (True, 8001)


def test_a_command_behaves_as_under_envd(box):
    def run(script, **envs):
        process = {"cmd": "/bin/bash", "args": ["-l", "-c", script], "envs": envs}
        return list(box.stream("process.Process/Start", {"process": process, "stdin": False}))

    assert run("setsid sh -c 'sleep 0.2; exit 7'")[-1]["end"]["exitCode"] == 7
    prompt = {"PROMPT": "\n" * 120000, "a.b": "dotted"}
    assert b"".join(pieces(run("echo ${#PROMPT}; printenv a.b", **prompt))) == b"120000\ndotted\n"
    box.call("process.Process/List").expect(200)
    assert pieces(run("echo $PATH", PATH="/opt/venv/bin:/usr/bin"))[0].startswith(b"/opt/venv/bin:")


@pytest.fixture(scope="module")
def things(box):
    box.output("mkdir -p things/folder; cd things; touch file; ln -s absent dangling")
    box.output("ln -s loop things/loop")


@pytest.mark.parametrize(
    ("method", "message", "status", "words"),
    [
        ("MakeDir", {"path": "things/file"}, 400, "already exists but it is not a directory"),
        ("MakeDir", {"path": "things/folder"}, 409, "directory already exists"),
        ("MakeDir", {"path": "things/file/below"}, 400, "not a directory"),
        ("Stat", {"path": "things/absent"}, 404, "file not found"),
        ("Stat", {"path": "things/absent"}, 404, "no such file or directory"),
        ("Stat", {"path": "things/file/below"}, 400, "not a directory"),
        ("ListDir", {"path": "things/absent"}, 404, "path not found"),
        ("ListDir", {"path": "things/file"}, 400, "path is not a directory"),
        ("ListDir", {"path": "things/loop"}, 400, "cyclic symlink"),
        ("Move", {"source": "things/absent", "destination": "x"}, 404, "source file not found"),
        ("CreateWatcher", {"path": "things/absent"}, 404, "not found"),
        ("CreateWatcher", {"path": "things/file"}, 400, "not a directory"),
        ("GetWatcherEvents", {"watcherId": "w1"}, 404, "watcher with id w1 not found"),
    ],
)
def test_file_calls_fail_in_envds_words(box, things, method, message, status, words):
    assert words in box.call(f"{FILES}/{method}", **message).expect(status)["message"]


@pytest.mark.parametrize(
    ("method", "query", "status", "words"),
    [
        ("GET", "things/absent", 404, "path 'things/absent' does not exist"),
        ("GET", "things/folder", 400, "path 'things/folder' is a directory"),
        ("GET", "things/file/below", 400, "not a directory"),
        ("GET", "things/file&username=nobody-here", 401, "invalid username"),
        ("POST", "things/folder", 400, "path is a directory"),
        ("POST", "things/file/below", 400, "path is a file"),
        ("POST", "things/file/far/below", 400, "path is a file"),
    ],
)
def test_transfers_fail_in_envds_words(box, things, method, query, status, words):
    body = b"x" if method == "POST" else None
    reply = box.envd(
        method, f"/files?path={query}", body, {"Content-Type": "application/octet-stream"}
    )
    assert words in reply.expect(status)["message"]


def test_commands_fail_in_envds_words(box):
    for process, words in [
        ({"cmd": "true", "cwd": "/absent"}, "cwd '/absent' does not exist"),
        ({"cmd": "/absent", "cwd": "/tmp"}, "error starting process"),
        ({"cmd": "/etc/passwd"}, "error starting process"),
        ({"cmd": "true", "cwd": "/etc/passwd"}, "error starting process"),
    ]:
        stream = box.stream("process.Process/Start", {"process": process})
        assert list(stream) == []
        assert stream.ending["error"]["code"] == "invalid_argument"
        assert words in stream.ending["error"]["message"]
    reply = box.call("process.Process/SendSignal", process={"pid": 99999}, signal="SIGNAL_SIGKILL")
    assert reply.expect(404)["message"] == "process with pid 99999 not found"


def test_input_is_refused_in_envds_words(box):
    stream = box.start("exec sleep 1000")
    process = {"pid": stream.next()["start"]["pid"]}
    for kind, words in {"stdin": "stdin not enabled or closed", "pty": "tty not assigned"}.items():
        reply = box.call("process.Process/SendInput", process=process, input={kind: "eA=="})
        assert words in reply.expect(500)["message"]
    box.call("process.Process/SendSignal", process=process, signal="SIGNAL_SIGKILL").expect(200)
    assert not list(stream)[-1]["end"]["exited"]


def test_a_dangling_link_is_listed_with_a_type(box, things):
    entry = box.call(f"{FILES}/ListDir", path="things").expect(200)["entries"][0]
    assert (entry["name"], entry["type"], entry["symlinkTarget"]) == (
        "dangling",
        "FILE_TYPE_SYMLINK",
        "/home/user/things/dangling",
    )


def test_a_start_with_the_same_idempotency_key_runs_once(box, make):
    script = "echo ran >> once; cat once; exit 3"
    first = list(box.start(script, Idempotency_Key="one"))
    assert (pieces(first), first[-1]["end"]["exitCode"]) == ([b"ran\n"], 3)
    assert list(box.start(script, Idempotency_Key="one")) == first
    assert b"".join(pieces(box.start(script, Idempotency_Key="two"))) == b"ran\nran\n"
    assert pieces(make().start(script, Idempotency_Key="one")) == [b"ran\n"]

    other = box.start("true", Idempotency_Key="one")
    assert (list(other), other.ending["error"]["code"]) == ([], "already_exists")

    waiting = "until test -e go; do sleep 0.05; done; echo done"
    lost = box.start(waiting, Idempotency_Key="three")
    started = lost.next()
    lost.connection.close()
    again = box.start(waiting, Idempotency_Key="three")
    assert again.next() == started
    box.output("touch go")
    assert pieces(again) == [b"done\n"]
