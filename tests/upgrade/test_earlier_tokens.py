from harness.client import Client
from harness.e2b_wire import Box, control, signed


def test_tokens_last_until_a_key_that_may_have_fetched_them_is_revoked(released):
    server = released
    exposed = Box.create(server)
    server.new_api_key().revoke()
    box, sandbox, key = Box.create(server), server.create(), server.new_api_key()
    command = sandbox.command("true")
    volume = control(server).post("/volumes", {"name": "earlier"}).expect(201)

    def statuses():
        return {
            box.envd("GET", "/envs").status,
            Client(server.data_plane_url).get(link).status,
            sandbox.data_plane(command).get(command["attach"]["events_url"]).status,
            server.client(volume["token"]).get(f"/volumecontent/{volume['volumeID']}/dir").status,
        }

    link = signed(box, "/etc/passwd", "read")
    server.upgrade()
    assert exposed.envd("GET", "/envs").status == 401
    assert statuses() == {200}
    key.revoke()
    assert statuses() == {401}
    for each in (exposed, box):
        assert Box(server, each.act("connect", 200)).envd("GET", "/envs").status == 200
