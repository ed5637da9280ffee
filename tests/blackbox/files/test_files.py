import base64
import hashlib
import io
import os
import socket
import tarfile
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from harness import until

pytestmark = pytest.mark.engine


def encoded(data):
    return base64.b64encode(data).decode()


def write(box, path, data, **fields):
    return box.files("write", path=path, data_base64=encoded(data), **fields)


def read(box, path, **fields):
    reply = box.files("read", path=path, **{"length": 2**24} | fields)
    assert reply.status == 200, reply.body
    return reply.body


@pytest.fixture
def folder(box):
    name = os.urandom(4).hex()
    box.files("mkdir", path=name).expect(200)
    return f"/home/user/{name}"


def test_write_read_and_stat(box, folder):
    path, data = f"{folder}/a 'b' é", bytes(range(256)) * 4096
    assert write(box, path, data).expect(200) == {"bytes_written": len(data)}
    write(box, path, b"end", append=True).expect(200)
    assert read(box, path) == data + b"end"
    assert read(box, path, offset=len(data) - 1, length=3) == b"\xffen"
    assert read(box, path, offset=2**40) == b""
    entry = box.files("stat", path=f"{folder}/x/../a 'b' é").expect(200)["entry"]
    assert (entry["path"], entry["name"], entry["file_type"]) == (path, "a 'b' é", "file")
    assert (entry["size_bytes"], entry["mode"], entry["owner_uid"]) == (
        len(data) + 3,
        0o100644,
        2000,
    )
    assert box.files("stat", path="").json["entry"]["path"] == "/home/user"
    assert read(box, "/proc/version").startswith(b"Linux")


def test_a_replaced_file_keeps_its_mode_owner_and_links(box, folder):
    box.output("echo old > real; chmod 750 real; ln -s real link", cwd=folder)
    write(box, f"{folder}/link", b"new", user="root").expect(200)
    assert (
        box.output("stat -c '%a %U' real; cat link; ls -A", cwd=folder)
        == "750 user\nnewlink\nreal\n"
    )
    link = box.files("stat", path=f"{folder}/link").json["entry"]
    assert (link["file_type"], link["symlink_target"]) == ("symlink", "real")


def test_batch_list_rename_and_remove(box, folder):
    entries = [{"path": f"{folder}/{name}", "data_base64": ""} for name in ("a/b/c", "d")]
    assert box.files("write_batch", entries=entries, parents=True).expect(200) == {
        "files_written": 2
    }
    box.output(r"ln -s / root; touch $(printf 'bad\377')", cwd=folder)

    def names(depth):
        listed = box.files("list", path=folder, depth=depth).expect(200)["entries"]
        return sorted(entry["path"].removeprefix(f"{folder}/") for entry in listed)

    assert names(2) == ["a", "a/b", "bad\ufffd", "d", "root"]
    box.files("rename", old_path=f"{folder}/d", new_path=f"{folder}/a/d").expect(200)
    assert "a/d" in names(9)
    box.files("remove", path=f"{folder}/a").error(412, "failed_precondition")
    for _ in range(2):
        box.files("remove", path=f"{folder}/a", recursive=True).expect(200)
    box.files("mkdir", path=folder, parents=False).expect(200)
    assert names(9) == ["bad\ufffd", "root"]


def test_appends_at_once_all_arrive(box, folder):
    def append(number):
        write(box, f"{folder}/log{number // 4}", b"%d\n" % number, append=True).expect(200)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(append, range(80)))
    assert sorted(map(int, box.output("cat log*", cwd=folder).split())) == list(range(80))


def test_a_replayed_change_is_not_applied_twice(box, folder):
    log, moved = f"{folder}/log", f"{folder}/moved"
    for _ in range(2):
        assert write(box, log, b"once", append=True, key="append").json == {"bytes_written": 4}
    write(box, log, b"else", append=True, key="append").error(409, "idempotency_conflict")
    for _ in range(2):
        box.files("rename", old_path=log, new_path=moved, key="rename").expect(200)
    assert read(box, moved) == b"once"
    write(box, log, b"", key=None).error(400, "invalid_request")


def test_a_replay_after_some_minutes_is_not_applied_twice(create, engine):
    if engine == "gvisor":
        pytest.skip("only a VM's clock can be put forward")
    sandbox = create()
    write(sandbox, "log", b"once", append=True, key="late").expect(200)
    sandbox.output(["date", "--set", "+5 minutes"], user="root")
    write(sandbox, "log", b"once", append=True, key="late").expect(200)
    assert read(sandbox, "log") == b"once"


@pytest.mark.parametrize(
    ("verb", "fields", "status"),
    [
        ("stat", {"path": "/no/such"}, 404),
        ("write", {"path": "/home/user/no/such", "data_base64": ""}, 404),
        ("write", {"path": "/etc/passwd", "data_base64": ""}, 403),
        ("write", {"path": "/home/user", "data_base64": ""}, 412),
        ("read", {"path": "/etc/shadow", "length": 1}, 403),
        ("read", {"path": "/etc", "length": 1}, 412),
        ("read", {"path": "/dev/zero", "length": 1}, 400),
        ("list", {"path": "/etc/passwd"}, 412),
        ("list", {"path": "/root"}, 403),
        ("mkdir", {"path": "/etc/passwd", "user": "root"}, 409),
        ("remove", {"path": "/etc/passwd"}, 403),
    ],
)
def test_a_guests_error_names_the_path(box, verb, fields, status):
    error = box.files(verb, **fields).expect(status)
    assert fields["path"] in error["message"]
    assert error["details"] == ([{"key": "resource", "value": "path"}] if status == 404 else [])


def test_bad_file_requests_name_the_field(box):
    for verb, fields, field in [
        ("write", {"path": "x", "data_base64": "!"}, "data_base64"),
        ("read", {"path": "x", "length": 2**24 + 1}, "length"),
        ("list", {"path": "x", "depth": 0}, "depth"),
        ("stat", {"path": "C:\\x"}, "path"),
        ("write_batch", {"entries": [{"path": "x", "data_base64": ""}] * 257}, "entries"),
    ]:
        assert box.files(verb, **fields).error(400, "invalid_request")["details"] == {
            "field": field
        }


def test_streamed_upload_and_download(api, box, folder):
    data = os.urandom(20 * 2**20)
    path = f"{box.path}/files/content?path={folder}/new/big"
    assert api.request("PUT", f"{path}&parents=true&mode=700", data).json == {
        "bytes_written": len(data)
    }
    assert box.output("stat -c %a new/big", cwd=folder) == "700\n"
    reply = api.get(path)
    assert hashlib.sha256(reply.body).digest() == hashlib.sha256(data).digest()
    assert reply.headers["content-disposition"] == "attachment"
    box.files("remove", path=folder, recursive=True).expect(200)


def begin_upload(api, box, path, length):
    """Announces `length` bytes, sends three, and returns the socket."""
    url = urlsplit(api.url)
    upload = socket.create_connection((url.hostname, url.port))
    upload.sendall(
        f"PUT {box.path}/files/content?path={path} HTTP/1.1\r\n"
        f"Authorization: Bearer {api.token}\r\nContent-Length: {length}\r\n\r\nnew".encode()
    )
    return upload


def test_an_interrupted_upload_leaves_the_old_file_whole(api, box, folder):
    write(box, f"{folder}/file", b"old").expect(200)
    with begin_upload(api, box, f"{folder}/file", 2**20):
        until(lambda: len(box.files("list", path=folder).json["entries"]) == 2, "the draft")
    until(lambda: len(box.files("list", path=folder).json["entries"]) == 1, "the draft to go")
    assert read(box, f"{folder}/file") == b"old"


def test_an_interrupted_small_upload_changes_nothing(api, box, folder):
    write(box, f"{folder}/file", b"old").expect(200)
    with begin_upload(api, box, f"{folder}/file", 100) as upload:
        upload.shutdown(socket.SHUT_WR)
        assert not upload.recv(100).startswith(b"HTTP/1.1 200")
    assert read(box, f"{folder}/file") == b"old"


def test_a_full_disk_is_reported_as_that(api, create):
    small = create(resources={"disk_mib": 16})
    write(small, "file", b"old").expect(200)
    reply = api.request("PUT", f"{small.path}/files/content?path=file", bytes(24 * 2**20))
    assert "/home/user/file: No space left" in reply.error(412, "failed_precondition")["message"]
    assert read(small, "file") == b"old"
    write(small, "file", bytes(2**24), append=True).error(412, "failed_precondition")
    assert read(small, "file") == b"old"


def test_folders_travel_as_tar(api, box, folder):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        script = tarfile.TarInfo("bin/" + "long" * 40)
        script.mode, script.size = 0o755, 2
        tar.addfile(script, io.BytesIO(b"hi"))
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, "bin"
        tar.addfile(link)
    path = f"{box.path}/files/archive?path={folder}/new"
    api.request("PUT", path, packed.getvalue()).expect(200)
    with tarfile.open(fileobj=io.BytesIO(api.get(path).body)) as tar:
        assert tar.extractfile(f"./{script.name}").read() == b"hi"
        assert (tar.getmember(f"./{script.name}").mode, tar.getmember("./link").linkname) == (
            0o755,
            "bin",
        )
    assert (
        "tar"
        in api.request("PUT", path, b"not tar" * 999).error(412, "failed_precondition")["message"]
    )
    api.get(f"{path}/missing").error(404, "not_found")

    # A truncated archive changes nothing, and a complete one is merged in. Neither changes the
    # target folder's own attributes.
    archive = api.get(path).body
    box.output("chmod 1777 .; echo old | tee bin/long*; touch kept", cwd=f"{folder}/new")
    api.request("PUT", path, archive[: archive.index(b"hi\0") + 1]).error(
        412, "failed_precondition"
    )
    assert box.output("cat bin/long*", cwd=f"{folder}/new") == "old\n"
    api.request("PUT", path, archive).expect(200)
    assert (
        box.output("stat -c %a .; ls -A; cat bin/longlong*", cwd=f"{folder}/new")
        == "1777\nbin\nkept\nlink\nhi"
    )
    api.request("PUT", f"{box.path}/files/archive?path=/etc", archive).error(403, "forbidden")


def test_a_watch_follows_new_folders(box, folder):
    session = box.session("file-watch", path=folder, recursive=True)
    events = box.attach(session)
    box.output("mkdir -p a/b; echo x > a/b/file", cwd=folder)

    def see(kind, name):
        wanted = (kind, f"{folder}/{name}")
        assert any((event.get("kind"), event.get("path")) == wanted for event in events)

    see("created", "a/b/file")
    box.output("echo y >> a/b/file; chmod 600 a/b/file; mv a c", cwd=folder)
    see("modified", "a/b/file")
    see("chmod", "a/b/file")
    see("renamed", "c")
    box.output("rm c/b/file", cwd=folder)
    see("removed", "c/b/file")
    assert [event["id"] for event in events.seen[1:]] == list(range(1, len(events.seen)))
    events.close()

    resumed = box.attach(session, last_id=41)
    assert resumed.next("resync_required")["id"] == 42
    resumed.close()
    missing = box.session("file-watch", path="/no/such")
    box.data_plane(missing).get(missing["attach"]["events_url"]).data_plane_error(404, "not_found")


def test_the_list_of_changed_files(box, folder):
    def changed(**window):
        answer = box.files("modified", **window).expect(200)
        return {file["path"]: file["kinds"] for file in answer["files"]}, answer

    box.output("mkdir .git; touch old", cwd=folder)
    settings = {"roots": [folder], "exclude_globs": ["*.log"]}
    began = box.files("changes_enable", **settings).expect(200)["observed_since"]
    box.output("echo x > new; rm old; touch .git/index noise.log", cwd=folder)
    assert box.files("changes_enable", **settings).json["observed_since"] == began
    files, answer = changed(since=began)
    assert (set(files), files["old"]) == ({"new", "old"}, ["removed"])
    assert files["new"][:2] == ["created", "modified"]
    assert (answer["files"][0]["root"], answer["overflowed"]) == (folder, False)

    box.output("echo y >> new", cwd=folder)
    assert set(changed(cursor=answer["cursor"])[0]) == {"new"}
    assert set(changed(window_seconds=3600)[0]) == {"new", "old"}
    assert changed(since="2999-01-01T00:00:00+02:00")[0] == {}
    box.files("modified", since="yesterday").error(400, "invalid_request")
    box.files("changes_disable").expect(200)
    assert changed()[1]["monitoring_enabled"] is False


def test_a_folder_can_be_uploaded_again_and_its_files_are_plain(server, box, folder, tmp_path):
    (tmp_path / "cache/locked").mkdir(parents=True)
    (tmp_path / "link").symlink_to("text")
    (tmp_path / "to-folder").symlink_to("cache")
    for version in ("one\n", "two\n"):
        for name in ("text", "cache/locked/file"):
            (tmp_path / name).write_text(version)
        (tmp_path / "cache/locked").chmod(0o555)
        result = server.cli("cp", f"{tmp_path}/.", f"{box.id}:{folder}")
        assert result.returncode == 0, result.stderr
        script = "cat link to-folder/locked/file; stat -c %a cache/locked; gzip -k -f text; ls -A"
        listing = "cache\nlink\ntext\ntext.gz\nto-folder\n"
        assert box.output(script, cwd=folder) == f"{version}{version}555\n{listing}"
        assert box.output("stat -c %h text", cwd=folder) == "1\n"
