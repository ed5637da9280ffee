"""How the database stores the environment variables of sandboxes and commands."""

import contextlib
import secrets
import sqlite3

import pytest

from harness import until
from harness.e2b_wire import Box, control


def count_sealed(server):
    """Returns how many sandboxes, sessions and snapshots have encrypted variables stored."""
    with contextlib.closing(sqlite3.connect(server.data_dir / "space.db")) as database:
        return [
            database.execute(f"SELECT COUNT(sealed_env) FROM {table}").fetchone()[0]
            for table in ("sandboxes", "sessions", "snapshots")
        ]


def test_variables_are_encrypted_and_end_with_their_owner(new_server):
    server, value = new_server("--log-format=json").start(), secrets.token_hex(16)
    sandbox = server.create(env={"OWN": value})
    assert sandbox.output("echo $GIVEN", env={"GIVEN": value}) == f"{value}\n"
    waiting, _never_started = (sandbox.command("echo $LATE", env={"LATE": value}) for _ in range(2))
    copy = server.create(template=None, snapshot_id=sandbox.checkpoint(), env={"MORE": "more"})
    (child,) = sandbox.fork(1)
    source = Box.create(server, envVars={"OWN": value})
    snapshot = source.act("snapshots", 201)["snapshotID"]
    source.kill()
    assert value.encode() not in server.database_bytes() + server.log.encode()

    until(lambda: count_sealed(server) == [3, 2, 1], "a started command's variables to go")
    server.restart()
    assert sandbox.attach(waiting).finish().stdout.decode() == f"{value}\n"
    assert copy.output("echo $OWN $MORE") == f"{value} more\n"
    child.do("stop")
    child.do("start")
    assert child.output("echo $OWN") == f"{value}\n"
    restored = Box.create(server, templateID=snapshot)
    assert restored.envd("GET", "/envs").json["OWN"] == value

    for each in server.sandboxes():
        each.delete()
    control(server).delete(f"/templates/{snapshot}").expect(204)
    assert count_sealed(server) == [0, 0, 0]


def test_a_replay_with_other_variables_is_a_conflict(box, api):
    key = secrets.token_hex(8)
    first, again = (box.command(["true"], key=key, env={"A": "1"}) for _ in range(2))
    assert first["session_id"] == again["session_id"]
    other = api.post(f"{box.path}/commands", {"command": ["true"], "env": {"A": "2"}}, key=key)
    other.error(409, "idempotency_conflict")


@pytest.mark.parametrize(("sleep", "wake"), [("stop", "start"), ("suspend", "wake")])
def test_another_key_is_named_and_loses_nothing(new_server, tmp_path, sleep, wake):
    server = new_server().start()
    sandbox = server.create(env={"OWN": "value"})
    sandbox.do(sleep)
    (tmp_path / "key").write_text(secrets.token_hex(32))
    server.restart("--credentials-key-file", tmp_path / "key")
    assert "--credentials-key-file" in sandbox.refused(wake)["message"]

    server.restart("--credentials-key-file", server.data_dir / "credentials.key")
    sandbox.do(wake)
    assert sandbox.output("echo $OWN") == "value\n"


def test_on_gvisor_malloc_keeps_freed_memory_unless_the_user_tunes_it(box, engine):
    def tuning(**env):
        return box.output("env | grep ^MALLOC_ | sort", env=env).split()

    ours = [f"MALLOC_MMAP_THRESHOLD_={8 << 20}", f"MALLOC_TRIM_THRESHOLD_={16 << 20}"]
    assert tuning() == (ours if engine == "gvisor" else [])
    assert tuning(MALLOC_TRIM_THRESHOLD_="65536") == ["MALLOC_TRIM_THRESHOLD_=65536"]
