"""The server keeps its connections to a guest's agent, and the agent remembers what it has read."""

import http.client
import random

import pytest

from harness import host, until

pytestmark = pytest.mark.engine

AGENT_PORT, ESTABLISHED = f":{997:04X}", "01"


def agent_connections(sandbox):
    """Returns both addresses of each open connection between the host and the sandbox's agent."""
    table = host.read(f"/proc/{host.engine_pid(sandbox.id)}/net/tcp").splitlines()[1:]
    rows = (line.split()[1:4] for line in table)
    return {
        (near, far)
        for near, far, state in rows
        if state == ESTABLISHED and AGENT_PORT in (near[-5:], far[-5:])
    }


def content_path(sandbox, path):
    return f"{sandbox.path}/files/content?path={path}"


@pytest.mark.one_machine("a cluster opens a tunnel for each call")
def test_calls_share_one_connection_and_find_a_new_one_after_a_freeze(api, create):
    sandbox = create()
    for action in ("pause", "suspend"):
        sandbox.output("true")
        kept = agent_connections(sandbox)
        assert len(kept) == 1
        api.request("PUT", content_path(sandbox, "a"), b"text").expect(200)
        assert api.get(content_path(sandbox, "a")).body == b"text"
        assert sandbox.files("stat", path="a").expect(200)["entry"]["size_bytes"] == 4
        assert sandbox.output("cat a") == "text"
        assert agent_connections(sandbox) == kept
        sandbox.do(action)
        sandbox.do("wake")
    assert sandbox.output("cat a") == "text"


@pytest.mark.one_machine("a cluster opens a tunnel for each call")
def test_few_connections_stay_after_many_calls_at_once(create):
    sandbox = create()
    sandbox.output("mkfifo gate")
    waiting = [sandbox.start(f"cat gate; echo {n}") for n in range(8)]
    for events in waiting:
        events.next("process_started")
    assert len(agent_connections(sandbox)) == 8
    sandbox.output("(while :; do : > gate; done) >/dev/null 2>&1 &")
    assert [events.finish().stdout for events in waiting] == [b"%d\n" % n for n in range(8)]
    until(lambda: len(agent_connections(sandbox)) == 4, "the other connections to close")


def test_a_call_that_was_left_half_read_does_not_answer_the_next(api, box):
    box.output("head -c 3000000 /dev/zero > /tmp/large")
    for turn in range(3):
        connection, response = api.open("GET", content_path(box, "/tmp/large"))
        assert response.read(10) == bytes(10)
        response.close()
        connection.close()
        abandoned = box.start("yes | head -c 200000")
        abandoned.next("stdout")
        abandoned.close()
        assert box.output(f"echo {turn}") == f"{turn}\n"


@pytest.mark.parametrize("size", [0, 1, 256 << 10, (256 << 10) + 1, 512 << 10, (512 << 10) + 1])
def test_files_are_whole_on_both_sides_of_each_buffer_size(api, box, size):
    data = random.Random(size).randbytes(size)
    path = content_path(box, "/tmp/sized")
    assert api.request("PUT", path, data).expect(200)["bytes_written"] == size
    reply = api.get(path)
    assert (reply.body, reply.headers["content-length"]) == (data, str(size))
    assert box.files("read", path="/tmp/sized", offset=1, length=size + 5).body == data[1:]


def test_a_file_that_misreports_its_size_is_read_to_its_end(api, box):
    box.output("ln -sf /proc/version /tmp/version")
    reply = api.get(content_path(box, "/tmp/version"))
    assert reply.body.decode() == box.output("cat /proc/version") != ""
    assert reply.headers["content-length"] == str(len(reply.body))


def test_a_download_fails_if_its_file_shrinks_meanwhile(api, box):
    box.output("truncate -s 200M /tmp/shrinking")
    connection, response = api.open("GET", content_path(box, "/tmp/shrinking"))
    box.output("truncate -s 0 /tmp/shrinking")
    with pytest.raises(http.client.IncompleteRead):
        response.read()
    connection.close()


@pytest.mark.one_machine("a cluster opens a tunnel for each call")
def test_the_agent_holds_no_port_that_a_server_might_want(create):
    sandbox = create(resources={"disk_mib": 65})  # No base snapshot or slot has this size.
    ports = {int(far[-4:], 16) for _, far in agent_connections(sandbox)}
    assert ports == {996}


def test_a_change_to_the_users_applies_to_the_very_next_call(create):
    sandbox = create()
    setup = (
        "echo 'ann:x:3000:3000::/tmp:/bin/sh' >> /etc/passwd; echo crew:x:3001:bob >> /etc/group"
    )
    sandbox.output(f"{setup}; install -m 640 -g 3001 /etc/hostname /secret", user="root")
    # Each edit keeps the file's inode and size.
    edit = 'text=$(sed "s/^crew:x:3001:.*/crew:x:3001:{}/" /etc/group); echo "$text" > /etc/group'
    for member, groups, status in [("ann", "3000 3001", 200), ("bob", "3000", 403)] * 2:
        sandbox.output(edit.format(member), user="root")
        assert sandbox.output("id -G", user="ann") == f"{groups}\n"
        assert sandbox.files("read", path="/secret", length=1, user="ann").status == status
        assert sandbox.files("read", path="/secret", length=1).status == 403
        assert sandbox.files("read", path="/secret", length=1, user="root").status == 200
