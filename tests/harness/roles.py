"""The processes of a cluster, each on a host of its own."""

import json
import os
import subprocess

from harness import TIMEOUT, until
from harness.client import Client
from harness.host import server_cgroup_name
from harness.server import environment, space

NOBODY = 65534
LISTENERS = {
    "api": ("--listen", 8080),
    "data-plane": ("--data-plane-listen", 8090),
    "controller": ("--internal-listen", 8070),
    "worker": ("--internal-listen", 8071),
}


class Role:
    """A `space serve KIND` process. Its flags are a dict, so that a test can replace one."""

    def __init__(self, kind, name, host, binary, home):
        self.kind, self.name, self.host, self.binary = kind, name, host, binary
        self.data_dir, self.log_file = home / name, home / f"{name}.log"
        flag, self.port = LISTENERS[kind]
        self.address = f"{host.address}:{self.port}"
        self.url = f"http://{self.address}"
        self.flags, self.env = {"--data-dir": self.data_dir, flag: self.address}, {}
        # Tests read the metrics from another host.
        self.env["SPACE_ALLOW_ANONYMOUS_METRICS"] = "true"
        self.process, self.log_start, self.account = None, 0, {}
        if kind != "worker":
            self.account = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
            self.data_dir.mkdir(0o700)
            os.chown(self.data_dir, NOBODY, NOBODY)
            # Control roles must work without the files that scripts/setup installs.
            self.env["SPACE_SYSTEM_DIR"] = "/nonexistent"

    def __repr__(self):
        return self.name

    @property
    def log(self):
        return self.log_file.read_text(errors="replace") if self.log_file.exists() else ""

    @property
    def is_running(self):
        return self.process is not None and self.process.poll() is None

    @property
    def is_ready(self):
        return "ready on" in self.log[self.log_start :]

    def launch(self):
        self.log_start = len(self.log)
        flags = (f"{flag}={value}" for flag, value in self.flags.items())
        with self.host.inside(), self.log_file.open("ab") as log:
            self.process = subprocess.Popen(
                [self.binary, "serve", self.kind, *flags],
                env=environment(**self.env),
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **self.account,
            )
        return self

    def settle(self):
        """Waits until the process is ready or has exited, and returns its log since the launch."""
        until(lambda: self.is_ready or not self.is_running, f"{self.name} to start")
        return self.log[self.log_start :]

    def until_ready(self):
        said = self.settle()
        assert self.is_running, said
        return self

    def start(self):
        return self.launch().until_ready()

    def refusal(self):
        """Starts the process, asserts that it fails, and returns its last log line."""
        said = self.launch().settle()
        assert not self.is_ready, said
        assert self.process.returncode > 0, said
        return said.splitlines()[-1]

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(TIMEOUT) == 0, self.log

    def close(self):
        self.kill()

    def cli(self, *arguments, env=None, **options):
        env = {"SPACE_DATA_DIR": str(self.data_dir)} | (env or {})
        return space(*arguments, env=env, **({"binary": self.binary} | options))


class Api(Role):
    def until_ready(self):
        super().until_ready()
        result = self.cli("env", "--json")
        assert result.returncode == 0, result.stderr
        self.variables = json.loads(result.stdout)
        self.client = Client(self.url, self.variables["SPACE_API_TOKEN"])
        return self


class Worker(Role):
    @property
    def cgroup(self):
        """The name of the parent cgroup of this worker's machines."""
        return server_cgroup_name(self.data_dir)

    def power_off(self):
        """Kills the worker and its machines, without telling the cluster."""
        self.kill()
        if self.data_dir.exists():
            result = self.cli("down", "--stop")
            assert result.returncode == 0, result.stderr

    def close(self):
        self.power_off()
