"""With --in-container, tests run their commands in a privileged container of each sandbox."""

from harness.sandbox import Sandbox, command_body

# The container borrows the sandbox's programs, which is much quicker than loading an image of them.
START = """set -e
cd "$(mktemp -d)"
mkdir -p usr etc root var/tmp
mkdir -m 1777 tmp
cp -a /bin /sbin /lib /lib64 .
cp -a /etc/passwd /etc/group /etc/alternatives etc
tar -c . | docker import - bare
docker run -d --privileged --name box --network "$0" -v /usr:/usr:ro -v /usr/local \\
    -v /home:/home -v /etc/apt:/etc/apt:ro $(printf ' -e %s' "$@") bare sleep infinity
"""


class Contained(Sandbox):
    @classmethod
    def create(cls, server, **fields):
        resources = {"vcpu": 1, "memory_mib": 512} | fields.pop("resources", {})
        if "disk_mib" in resources:
            resources["disk_mib"] = 64  # Docker's own files need some room.
        outer = server.create_plain(template="docker", resources=resources, **fields)
        outer.output(
            ["sh", "-c", START, server.in_container, "LANG", *fields.get("env", {})], user="root"
        )
        return cls(server, outer.id)

    def start(self, command, user="user", env=None):
        where = "/root" if user == "root" else "/home/user"
        options = ["-u", user, "-w", where, *(f"--env={name}" for name in env or {})]
        argv = ["docker", "exec", *options, "box", *command_body(command)["command"]]
        return super().start(argv, env=env or {})
