import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from harness import SPACE, TIMEOUT, disks, host, until
from harness.client import Client
from harness.contained import Contained
from harness.sandbox import Sandbox

PASSWORD = "correct horse battery"
SYSTEM_DIR = Path(os.environ.get("SPACE_SYSTEM_DIR", "/var/cache/space"))
# Turns off the warm pool and spare engines, so that every machine on the host is the test's own.
NO_PREWARMING = {"SPACE_SEED_POOL": "0", "SPACE_SPARE_ENGINES": "0"}
# The boot timeout is shorter than the test's, so that a hung guest fails with its console output.
BOOT_TIMEOUT_ENV = {"SPACE_BOOT_TIMEOUT": f"{TIMEOUT * 5 // 6}s"}
HOST_SETTINGS = (
    "SPACE_SYSTEM_DIR",
    "SPACE_FIRECRACKER",
    "SPACE_RUNSC",
    "SPACE_QEMU",
    "SPACE_BOOT_TIMEOUT",
    "SPACE_KVM_PROBE_TIMEOUT",
)
# A server must never find this machine's own AWS keys, or ask its metadata service for some. Few
# attempts keep the tests that stop S3 short.
AWS_SETTINGS = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AWS_MAX_ATTEMPTS": "3",
}


def environment(**extra):
    """Returns the environment without the settings that could point a command at a real server."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if name in HOST_SETTINGS or not name.startswith(("SPACE_", "SUDO_", "AWS_"))
    }
    own = {"SPACE_CONFIG": os.devnull, "SPACE_ALLOW_EMULATION": "true"}
    return kept | own | AWS_SETTINGS | extra


def space(*arguments, env=None, binary=SPACE, **options):
    return subprocess.run(
        [binary, *map(str, arguments)],
        env=environment(**(env or {})),
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
        **({} if "input" in options else {"stdin": subprocess.DEVNULL}),
        **options,
    )


class Installation:
    """The base of Server and Cluster. Each provides `api`, `client()` and `data_dirs`."""

    in_container = None  # The network of the containers that commands run in, if they do.

    def stored_files(self, folder):
        """Lists a folder such as "images", which may be on the node's own file system, `cow`."""
        places = [place / folder for home in self.data_dirs for place in (home, home / "cow")]
        return [path for place in places if place.exists() for path in place.iterdir()]

    def stored(self, folder):
        return sorted({path.name.removesuffix(".chunks") for path in self.stored_files(folder)})

    def stored_path(self, folder, name):
        """Returns the path of a sandbox or an object, which need not exist."""
        places = [place / folder for home in self.data_dirs for place in (home / "cow", home)]
        return max((place / name for place in places if place.exists()), key=Path.exists)

    def snapshot_folder(self, snapshot):
        return self.stored_path("snapshots", snapshot)

    def accept(self, **fields):
        """Requests a sandbox without waiting for it. Returns the sandbox and the 202 response."""
        accepted = self.api.post("/v1/sandboxes", {"template": "seed", **fields}).expect(202)
        return Sandbox(self, accepted["sandbox_id"]), accepted

    def create(self, **fields):
        return (
            Contained.create(self, **fields) if self.in_container else self.create_plain(**fields)
        )

    def create_plain(self, **fields):
        sandbox, accepted = self.accept(**fields)
        operation = self.api.wait(accepted)
        assert operation["state"] == "succeeded", operation
        return sandbox

    def sandboxes(self):
        listed = self.api.get("/v1/sandboxes?limit=1000").expect(200)["data"]
        return [Sandbox(self, sandbox["id"]) for sandbox in listed]

    def log_in(self, email="root@local", password=PASSWORD):
        reply = self.client().post("/auth/v1/sessions", {"email": email, "password": password})
        return self.client(reply.expect(200)["token"])

    def new_api_key(self):
        """Returns a client with a new key of the managing organisation.

        Its `revoke()` revokes it.
        """
        org = self.api.get("/admin/api/v1/cluster").expect(200)["managing_org_id"]
        path = f"/admin/api/v1/orgs/{org}/api-keys"
        body = {"name": "test", "allowed_surfaces": ["native", "ecw"]}
        made = self.api.post(path, body).expect(201)
        client = self.client(made["secret"])
        client.revoke = lambda: self.api.delete(f"{path}/{made['api_key']['id']}").expect(204)
        return client

    def new_org(self):
        """Creates an organisation, and returns a client for one of its members."""
        name = os.urandom(6).hex()
        org = self.api.post("/admin/api/v1/orgs", {"name": name}).expect(201)
        user = {"email": f"{name}@example.test", "password": PASSWORD}
        self.api.post(f"/admin/api/v1/orgs/{org['id']}/users", user).expect(201)
        return self.log_in(user["email"])


class Server(Installation):
    """A `space up` process with its own data folder and ports."""

    def __init__(self, engine, *flags, env=None):
        self.engine, self.flags, self.env = engine, flags, env or {}
        # Avoid /tmp, which may be a tmpfs.
        self.home = Path(tempfile.mkdtemp(prefix="space-test.", dir="/var/tmp"))
        self.home.chmod(0o755)
        self.data_dir = self.home / "data"
        self.log_file = self.home / "log"
        self.process, self.binary, self.log_seen = None, SPACE, 0
        self.addresses = ("127.0.0.1:0", "127.0.0.1:0")

    def arguments(self):
        return [
            *("up", "--data-dir", self.data_dir, "--runtime", self.engine),
            *("--listen", self.addresses[0], "--data-plane-listen", self.addresses[1]),
            *self.flags,
        ]

    def start(self):
        start = len(self.log)
        env = (
            BOOT_TIMEOUT_ENV
            | environment(SPACE_CONSOLE_PASSWORD=PASSWORD)
            | NO_PREWARMING
            | self.env
        )
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(
                [self.binary, *map(str, self.arguments())],
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        until(lambda: "ready on" in self.log[start:] or self.process.poll(), "the server")
        assert self.process.poll() is None, self.log
        self.variables = json.loads(self.cli("env", "--json").stdout)
        self.api = Client(self.variables["SPACE_API_URL"], self.variables["SPACE_API_TOKEN"])
        self.data_plane_url = self.variables["SPACE_DATA_PLANE_URL"]
        return self

    def restart(self, *flags, env=None):
        """Kills the server and starts it again. Any `flags` given replace the old ones."""
        self.kill()
        self.flags, self.env = flags or self.flags, self.env if env is None else env
        return self.start()

    def client(self, token=None):
        return Client(self.api.url, token)

    @property
    def data_dirs(self):
        return [self.data_dir]

    def keep_ports(self):
        """Makes later starts reuse the current ports, so that clients can reconnect."""
        urls = (self.api.url, self.data_plane_url)
        self.addresses = tuple(url.removeprefix("http://") for url in urls)

    @property
    def log(self):
        return self.log_file.read_text() if self.log_file.exists() else ""

    def unread_log(self):
        """Returns what the server has logged since the last call."""
        unread = self.log[self.log_seen :]
        self.log_seen += len(unread)
        return unread

    def cli(self, *arguments, env=None, **options):
        return space(
            *arguments, env={"SPACE_DATA_DIR": str(self.data_dir)} | (env or {}), **options
        )

    def database_bytes(self):
        """Returns the raw bytes of SQLite's files, including free pages and the write-ahead log."""
        return b"".join(file.read_bytes() for file in self.data_dir.glob("space.db*"))

    def resident_mib(self):
        return host.resident_mib(self.process.pid)

    def kill(self):
        self.process.kill()
        self.process.wait()

    @contextlib.contextmanager
    def on_own_disk(self, size, kind="ext4"):
        """Puts the data folder on a file system that the test may fill."""
        with disks.mounted(self.data_dir, kind, size):
            try:
                yield self
            finally:
                self.down("--stop")

    def cut_power(self):
        """Kills the server and its sandboxes, and drops unsynced writes. Needs `on_own_disk`."""
        cgroup = host.server_cgroup_name(self.data_dir)

        def have_all_ended():
            pids = host.processes(cgroup)
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            return not pids

        def end_all():
            self.kill()
            until(have_all_ended, "the sandboxes to end")

        disks.cut_power(self.data_dir, end_all)

    def down(self, *flags):
        result = self.cli("down", *flags)
        assert result.returncode == 0, result.stderr
        if self.process:
            self.process.wait(TIMEOUT)
        return result

    def close(self):
        was_running = self.process and self.process.poll() is None
        self.down("--stop")
        assert not was_running or self.process.returncode == 0, self.log
        # Fail on any sanitizer report in the log, even if the server was killed afterwards.
        assert not re.search(r"Sanitizer|runtime error:", self.log), self.log
        shutil.rmtree(self.home)
