import secrets

from harness.e2b_wire import Box


def database_bytes(server):
    if not server.postgres:
        return server.database_bytes()
    server.postgres.sql("CHECKPOINT")
    files = (server.postgres.data_dir / "base").glob("*/*")
    return b"".join(file.read_bytes() for file in files)


def test_variables_are_encrypted_and_their_old_bytes_erased(released):
    server, value = released, secrets.token_hex(16)
    env = {"OWN": value}
    sandbox = server.create(env=env)
    waiting = sandbox.command("echo $LATE", key="before", env={"LATE": value})
    deleted = server.create(env=env)
    deleted.output("true", env=env)
    deleted.delete()
    source = Box.create(server, envVars=env)
    snapshot = source.act("snapshots", 201)["snapshotID"]
    source.kill()
    assert value.encode() in database_bytes(server)

    server.upgrade()
    assert value.encode() not in database_bytes(server)
    replay = sandbox.command("echo $LATE", key="before", env={"LATE": value})
    assert replay["session_id"] == waiting["session_id"]
    assert sandbox.attach(replay).finish().stdout.decode() == f"{value}\n"
    sandbox.do("stop")
    sandbox.do("start")
    assert sandbox.output("echo $OWN") == f"{value}\n"
    assert Box.create(server, templateID=snapshot).envd("GET", "/envs").json["OWN"] == value
