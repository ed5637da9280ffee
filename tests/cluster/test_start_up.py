"""A wrong setting stops start-up with an error that names the setting."""

import pytest

from harness.cluster import NODES
from harness.postgres import PASSWORD

CONTROL_ROLES = ["api", "controller", "data-plane"]


def test_a_wrong_join_token(cluster, api):
    worker = cluster.add("worker")
    worker.env["SPACE_JOIN_TOKEN"] = cluster.join_token[::-1]
    message = worker.refusal()
    assert "SPACE_JOIN_TOKEN" in message
    assert cluster.join_token[::-1] not in message
    del worker.env["SPACE_JOIN_TOKEN"]
    assert "SPACE_JOIN_TOKEN" in worker.refusal()
    api.get(f"{NODES}/{worker.name}").error(404, "not_found")


def test_a_join_token_that_has_been_rotated(cluster, api):
    worker, member = cluster.add("worker"), cluster.workers[0]
    token = api.post("/admin/api/v1/join-token:rotate", {}).expect(200)["token"]
    assert api.get("/admin/api/v1/join-token").expect(200)["token"] == token != cluster.join_token
    cluster.join_token = token
    for controller in cluster.controllers:
        cluster.configure(controller)
    assert "SPACE_JOIN_TOKEN" in worker.refusal()
    # A worker that has already joined does not need the join token to restart.
    member.stop()
    member.start()


@pytest.mark.parametrize("kind", CONTROL_ROLES)
def test_a_wrong_key(cluster, kind):
    role = cluster.add(kind)
    for file in (cluster.new_key("another key"), cluster.home / "missing"):
        role.flags["--credentials-key-file"] = file
        assert "--credentials-key-file" in role.refusal()


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("postgresql:", "mysql:"), (":5432", ":5433"), (PASSWORD, "not-it"), ("/space_", "/none_")],
    ids=["scheme", "port", "password", "database"],
)
def test_a_wrong_database_url(cluster, right, wrong):
    role = cluster.add("api")
    role.flags["--database-url"] = cluster.database_url.replace(right, wrong)
    assert "--database-url" in role.refusal()
    assert PASSWORD not in role.log
    assert "not-it" not in role.log


def test_a_read_only_database_is_skipped(cluster):
    url, role = cluster.postgres.new_database(), cluster.add("api")
    name = url.rpartition("/")[2]
    cluster.postgres.sql(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
    role.flags["--database-url"] = url
    assert "--database-url" in role.refusal()
    assert "session is read-only" in role.log


@pytest.mark.parametrize("kind", ["api", "data-plane"])
def test_a_wrong_certificate(cluster, kind):
    role = cluster.add(kind)
    role.flags["--data-plane-public-url"] = "https://space.test"
    for file in (cluster.key_file, cluster.home / "missing"):
        role.flags["--tls-certificate"] = file
        assert "--tls-certificate" in role.refusal()


@pytest.mark.parametrize("kind", ["api", "worker"])
def test_a_wrong_bucket_or_secret(cluster, kind):
    role = cluster.add(kind)
    role.flags["--blob-store"] = "s3://no-such-bucket"
    assert "--blob-store" in role.refusal()
    cluster.configure(role)
    role.env["AWS_SECRET_ACCESS_KEY"] = "wrong secret"
    assert "--blob-store" in role.refusal()
    assert "wrong secret" not in role.log


def test_a_schema_that_is_newer_than_the_binary(cluster):
    url = cluster.postgres.new_database()
    roles = [cluster.add(kind) for kind in CONTROL_ROLES]
    for role in roles:
        role.flags["--database-url"] = url
    roles[-1].start().stop()
    cluster.postgres.sql("INSERT INTO migrations VALUES (999)", url)
    for role in roles:
        assert "upgrade this binary" in role.refusal()
