"""Creates one of each kind of stored resource, and checks them after a restore or an upgrade."""

from harness import until


class SampleData:
    def __init__(self, server):
        api = server.api
        self.key, self.login = api.token, server.new_org().token
        build = {"dockerfile": "FROM template://seed\nRUN echo built > /home/user/built"}
        assert api.post("/v1/templates/mine/builds", build).status < 300
        until(lambda: api.get("/v1/templates/mine").json.get("variants"), "the build")
        secret = {"provider": "inline", "secret": "hidden", "request_id": "once", "name": "mine"}
        assert api.post("/v1/credential-references", secret).status < 300

        self.awake = server.create(template="mine").start_counter()
        self.awake.checkpoint(name="early")
        self.awake.output("echo late > late")
        volume = {"size_gib": 1, "mount": "/data"}
        self.asleep = server.create(volume_mounts=[volume]).start_counter()
        self.asleep.output("echo on a volume > /data/file")
        assert (self.awake.count(), self.asleep.count()) == (1, 1)
        self.asleep.suspend()

    def assert_intact_on(self, server):
        awake, asleep = self.awake, self.asleep
        awake.server = asleep.server = server
        assert server.client(self.key).get("/v1/sandboxes").status == 200
        assert server.client(self.login).get("/v1/sandboxes").expect(200)["data"] == []
        credentials = server.api.get("/v1/credential-references").json["data"]
        assert [each["name"] for each in credentials].count("mine") == 1
        assert server.create(template="mine").output("cat built") == "built\n"

        assert asleep.state == "suspended"
        for sandbox in (awake, asleep):
            sandbox.do("wake")
            assert sandbox.count() == 2
        assert asleep.output("cat /data/file") == "on a volume\n"
        assert awake.files("read", path="late", length=9).body == b"late\n"
        assert [child.count() for child in awake.fork(1)] == [3]
        awake.suspend()
        awake.do("wake")
        assert awake.count() == 3
        awake.do("rollback", snapshot_name="early", auto_restart=True)
        assert (awake.count(), awake.output("cat built; test ! -e late")) == (1, "built\n")
