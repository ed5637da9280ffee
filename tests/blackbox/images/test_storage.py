"""The limits on the host disk space that an organisation's images and uploads may use."""

import contextlib
import hashlib
import http.client
from urllib.parse import urlsplit

from harness import TIMEOUT, until
from harness.images import build_with, finished

MIB = 1 << 20


def test_images_count_against_the_storage_quota(server):
    member = server.new_org()
    quota = f"/admin/api/v1/orgs/{member.get('/auth/v1/me').json['org']['id']}/quota"

    def used():
        return member.get("/v1/usage").expect(200)["storage_mib"]["used"]

    def recipe(value):
        return {"dockerfile": f"FROM template://seed\nENV A={value}"}

    assert build_with(member, "first", **recipe(1))["state"] == "succeeded"
    image = used()
    assert image > 0
    assert build_with(member, "same-file", **recipe(2))["state"] == "succeeded"
    assert used() == image

    for name in ("first", "same-file"):
        assert member.delete(f"/v1/templates/{name}").status < 300
    assert used() == 0

    # Both requests are accepted while the quota has room, and the first to finish uses it up.
    server.api.request("PUT", quota, {"storage_mib": 1}).expect(200)
    rivals = [
        member.post(f"/v1/templates/{name}/builds", recipe(f"1\nRUN touch ~/{name}")).expect(202)
        for name in ("one", "two")
    ]
    ends = {build["state"]: build for build in (finished(member, rival) for rival in rivals)}
    assert set(ends) == {"succeeded", "failed"}, ends
    assert "quota of storage_mib" in str(ends["failed"])
    member.post("/v1/templates/more/builds", recipe(3)).error(429, "quota_exceeded")


def test_a_build_is_not_failed_by_the_base_that_it_fetched(new_server, busybox):
    api = new_server("--org-storage-mib-limit", "1").start().api
    built = build_with(api, "app", dockerfile=f"FROM {busybox}\nRUN touch /made")
    assert built["state"] == "succeeded", built
    assert api.delete("/v1/templates/app").status < 300
    assert api.get("/v1/usage").expect(200)["storage_mib"]["used"] == 0


def test_uploads_at_once_share_the_organisations_limit(new_server):
    server = new_server("--image-max-mib", "1").start()
    uploads = server.data_dir / "uploads"
    bodies = [bytes([number]) * MIB for number in range(8)]
    statuses = []
    with contextlib.ExitStack() as stack:
        connections = []
        for body in bodies:
            connection = http.client.HTTPConnection(
                urlsplit(server.api.url).netloc, timeout=TIMEOUT
            )
            stack.callback(connection.close)
            headers = {"Authorization": f"Bearer {server.api.token}", "Content-Length": MIB}
            path = f"/v1/uploads/{hashlib.sha256(body).hexdigest()}"
            connection.request("PUT", path, body[:1], headers)
            connections.append(connection)
        until(lambda: len(list(uploads.iterdir())) == len(bodies), "every upload to begin")
        for connection, body in zip(connections, bodies, strict=True):
            with contextlib.suppress(ConnectionError):
                connection.send(body[1:])
            statuses.append(connection.getresponse().status)
    assert [status < 300 for status in statuses].count(True) in (3, 4)
    assert {status for status in statuses if status >= 300} == {429}
    assert sum(file.stat().st_size for file in uploads.iterdir()) <= 4 * MIB
