"""A real, private PostgreSQL server for tests."""

import contextlib
import itertools
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from harness import TIMEOUT, until

USER, PASSWORD = "space", "test-password"


def programs():
    """Returns the folder of PostgreSQL's programs: Debian's newest release, or else the PATH's."""
    debian = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    initdb = max(debian, key=lambda path: float(path.parts[-3]), default=shutil.which("initdb"))
    assert initdb, "PostgreSQL's server is not installed"
    return Path(initdb).resolve().parent


def unprivileged():
    """Returns `subprocess` options that drop root, because PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


class Postgres:
    """Listens on `host`, and keeps its port and its data from one start to the next.

    It is started in the context that `within()` gives, such as a network namespace.
    """

    def __init__(self, host="127.0.0.1", port=None, within=contextlib.nullcontext):
        if port is None:
            with socket.create_server((host, 0)) as probe:
                port = probe.getsockname()[1]
        self.host, self.port, self.within = host, port, within
        self.programs, self.account = programs(), unprivileged()
        self.process, self.numbers = None, itertools.count(1)
        # Avoid /tmp, which may be a tmpfs.
        self.home = Path(tempfile.mkdtemp(prefix="space-postgres.", dir="/var/tmp"))
        self.data_dir, self.log_file = self.home / "data", self.home / "log"
        if self.account:
            os.chown(self.home, self.account["user"], self.account["group"])
        self.initialise()

    def initialise(self):
        password = self.home / "password"
        password.write_text(PASSWORD)
        password.chmod(0o644)
        result = subprocess.run(
            [
                *(self.programs / "initdb", self.data_dir, "--no-sync", "--locale=C"),
                *("--encoding=UTF8", "--auth-local=trust", "--auth-host=scram-sha-256"),
                *(f"--username={USER}", f"--pwfile={password}"),
            ],
            cwd=self.home,
            capture_output=True,
            text=True,
            **self.account,
        )
        assert result.returncode == 0, result.stderr
        with (self.data_dir / "pg_hba.conf").open("a") as rules:
            rules.write("host all all all scram-sha-256\n")

    def url_of(self, database):
        return f"postgresql://{USER}:{PASSWORD}@{self.host}:{self.port}/{database}"

    @property
    def url(self):
        return self.url_of("postgres")

    @property
    def log(self):
        return self.log_file.read_text() if self.log_file.exists() else ""

    def start(self):
        start = len(self.log)
        with self.within(), self.log_file.open("ab") as log:
            self.process = subprocess.Popen(
                [
                    *(self.programs / "postgres", "-D", self.data_dir, "-k", self.home),
                    *("-h", self.host, "-p", str(self.port), "-c", "max_connections=200"),
                ],
                cwd=self.home,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **self.account,
            )
        ready = "ready to accept connections"
        until(lambda: ready in self.log[start:] or self.process.poll() is not None, "PostgreSQL")
        assert self.process.poll() is None, self.log
        return self

    def stop(self, crash=False):
        """Stops the server.

        With `crash` it skips the checkpoint, so the next start replays the WAL.
        """
        if self.process and self.process.poll() is None:
            self.process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
            self.process.wait(TIMEOUT)

    def restart(self, crash=False):
        self.stop(crash)
        return self.start()

    def close(self):
        self.stop(crash=True)
        shutil.rmtree(self.home)

    def client(self, program, url, *arguments):
        # Connect through the Unix socket, which is reachable from every network namespace.
        result = subprocess.run(
            [
                *(self.programs / program, "-h", self.home, "-p", str(self.port), "-U", USER),
                *("-d", url.rpartition("/")[2], *arguments),
            ],
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    def sql(self, statement, url=None):
        """Returns the result's rows as lines, with "|" between columns.

        `url` picks the database.
        """
        return self.client("psql", url or self.url, "-XAtq", "-c", statement).splitlines()

    def dump(self, url):
        return self.client("pg_dump", url)

    def load(self, url, dump):
        self.client("psql", url, "-Xq", "--set=ON_ERROR_STOP=1", "-f", dump)

    def new_database(self):
        """Creates an empty database, and returns its URL."""
        name = f"space_{next(self.numbers)}"
        self.sql(f"CREATE DATABASE {name}")
        return self.url_of(name)
