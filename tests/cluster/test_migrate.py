"""Migration of a single-host installation from SQLite to PostgreSQL."""

from harness import host
from harness.images import stderr_of_failure, succeeds
from harness.server import Server


def test_an_installation_moves_over_with_its_sandboxes(cluster):
    url, server = cluster.postgres.new_database(), Server("gvisor")
    try:
        running, suspended = server.start().create(metadata={"n": 1}), server.create()
        for sandbox in (running, suspended):
            sandbox.start_counter()
        checkpoint = running.checkpoint(name="early")
        assert running.count() == 1
        suspended.suspend()
        key, login, engine = server.api.token, server.log_in().token, host.engine_pid(running.id)
        replayable = {"template": "none"}
        accepted = server.api.post("/v1/sandboxes", replayable, key="before").expect(202)
        server.api.wait(accepted)
        listed = [sandbox.id for sandbox in server.sandboxes()]

        assert "server" in stderr_of_failure(server.cli("migrate", "--database-url", url))
        server.process.terminate()
        server.process.wait()
        taken = cluster.database_url
        assert "empty" in stderr_of_failure(server.cli("migrate", "--database-url", taken))
        succeeds(server.cli("migrate", "--database-url", url))
        server.restart("--database-url", url)

        assert [sandbox.id for sandbox in server.sandboxes()] == listed
        assert (server.api.token, running.get()["metadata"]) == (key, {"n": 1})
        server.client(login).get("/auth/v1/me").expect(200)
        replay = server.api.post("/v1/sandboxes", replayable, key="before").expect(202)
        assert replay["operation_id"] == accepted["operation_id"]
        assert (host.engine_pid(running.id), running.count()) == (engine, 2)
        suspended.do("wake")
        assert suspended.count() == 1
        assert server.create(template=None, snapshot_id=checkpoint).count() == 1
        assert server.create().id in cluster.postgres.dump(url)
    finally:
        server.close()
