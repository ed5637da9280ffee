"""A whole cluster: PostgreSQL, S3 and every role, on hosts simulated by network namespaces."""

import contextlib
import itertools
import os
import shutil
import tempfile
from pathlib import Path

from harness import SPACE, host, until
from harness.client import Client
from harness.internet import OTHER, RESOLVER, SHARED
from harness.machines import Machines
from harness.minio import KEYS, Minio
from harness.network import Network
from harness.postgres import Postgres
from harness.roles import NOBODY, Api, Role, Worker
from harness.server import PASSWORD, Installation
from harness.sites import Sites

NODES = "/admin/api/v1/nodes"


class Balanced(Client):
    """A client that sends its requests to the API replicas in turn."""

    def __init__(self, cluster, token):
        self.cluster, self.token = cluster, token

    @property
    def url(self):
        return self.cluster.next_api().url


class Cluster(Installation):
    """A context manager. Inside it, the calling thread is on a host of the cluster's network.

    `settings` are the controllers' flags.
    """

    def __init__(self, engine, settings):
        self.engine, self.settings = engine, settings
        self.roles, self.turns, self.log_marks = [], itertools.count(), {}
        self.join_token = os.urandom(24).hex()

    def __enter__(self):
        with contextlib.ExitStack() as self.cleanup:
            self.make_home()
            self.network = self.closing(Network())
            self.cleanup.enter_context(self.network.add_host().inside())
            self.make_stores()
            self.make_roles()
            self.machines = self.closing(Machines())
            self.cleanup = self.cleanup.pop_all()
        return self

    def __exit__(self, *_):
        self.cleanup.close()

    def closing(self, thing):
        self.cleanup.callback(thing.close)
        return thing

    def make_home(self):
        # Avoid /tmp, which may be a tmpfs.
        self.home = Path(tempfile.mkdtemp(prefix="space-cluster.", dir="/var/tmp"))
        self.cleanup.callback(shutil.rmtree, self.home)
        self.home.chmod(0o755)
        # Roles run a copy of the program, because the checkout may be accessible only to root.
        self.binary = shutil.copy(SPACE, self.home / "space")
        self.key_file = self.new_key("key")

    def new_key(self, name):
        file = self.home / name
        file.write_text(os.urandom(32).hex() + "\n")
        file.chmod(0o600)
        os.chown(file, NOBODY, NOBODY)
        return file

    def make_stores(self):
        self.postgres_host, self.minio_host = self.network.add_host(), self.network.add_host()
        self.postgres = self.closing(
            Postgres(self.postgres_host.address, 5432, self.postgres_host.inside)
        )
        self.database_url = self.postgres.start().new_database()
        self.minio = Minio(
            self.home / "minio", self.minio_host.address, 9000, self.minio_host.inside
        )
        self.cleanup.callback(self.minio.stop)
        self.minio.start()

    def make_roles(self):
        self.data_plane = self.add("data-plane")
        self.controllers = [self.add("controller") for _ in range(2)]
        self.apis = [self.add("api") for _ in range(2)]
        self.workers = [self.add("worker") for _ in range(2)]
        self.members = list(self.roles)

    def add(self, kind):
        """Adds a process of role `kind` with the default settings, and returns it unstarted."""
        name = f"{kind}-{sum(role.kind == kind for role in self.roles) + 1}"
        # Only workers share a subnet with the mock sites.
        outside = [f"203.0.113.{100 + len(self.roles)}"] if kind == "worker" else []
        make = {"api": Api, "worker": Worker}.get(kind, Role)
        role = make(kind, name, self.network.add_host(*outside), self.binary, self.home)
        self.roles.append(self.closing(role))
        self.configure(role)
        return role

    def configure(self, role):
        if role.kind == "worker":
            role.flags["--controller"] = ",".join(each.address for each in self.controllers)
            role.flags |= {"--runtime": self.engine, "--node-name": role.name}
        else:
            role.flags["--database-url"] = self.database_url
            role.flags["--credentials-key-file"] = self.key_file
        if role.kind in ("api", "worker"):
            role.flags |= zip(self.minio.flags[::2], self.minio.flags[1::2], strict=True)
            role.env |= KEYS
        if role.kind in ("controller", "worker"):
            role.env["SPACE_JOIN_TOKEN"] = self.join_token
        if role.kind == "controller":
            role.flags |= self.settings
        if role.kind == "data-plane":
            role.flags["--data-plane-public-url"] = role.url
        if role.kind == "api":
            role.flags["--data-plane-public-url"] = self.data_plane.url
            role.env["SPACE_CONSOLE_PASSWORD"] = PASSWORD

    def add_sites(self):
        """Adds mock sites for sandboxes to reach. Call it after the workers have started."""
        outside = self.network.add_host(SHARED, OTHER, RESOLVER)
        self.sites_address = outside.address
        sites = self.closing(Sites(outside.namespace, self.home))
        for worker in self.workers:
            worker.env["SPACE_EGRESS_RESOLV_CONF"] = str(sites.resolv_conf)
            worker.env["SSL_CERT_FILE"] = str(sites.certificate)
        return sites

    def start(self, key=None):
        """Starts every role that is not running.

        Control roles start at once, as in a deployment.
        """
        for group in ([self.data_plane, *self.controllers, *self.apis], self.workers):
            for role in [role.launch() for role in group if not role.is_running]:
                role.until_ready()
        self.api = self.client(key or self.apis[0].client.token)
        for role in self.members:
            until(lambda role=role: Client(role.url).get("/readyz").status == 200, role.name)
        for worker in self.workers:
            self.until_node(worker, state="ready")
            self.machines.follow(worker)
        return self

    def repair(self):
        """Undoes every injected fault, and stops the processes that a test added."""
        for each in self.network.hosts:
            each.heal()
        for role in self.roles:
            if role not in self.members and role.process:
                role.close()
        for store in (self.postgres, self.minio):
            if store.process.poll() is not None:
                store.start()
        self.start()

    def set_lease(self, seconds):
        """Sets the node lease by a rolling restart. Workers learn of it at their next heartbeat."""
        for controller in self.controllers:
            controller.flags["--node-lease"] = f"{seconds}s"
            controller.stop()
            controller.start()

        def heartbeats():
            return {(worker, self.node(worker)["last_heartbeat_at"]) for worker in self.workers}

        before = heartbeats()
        until(lambda: not before & heartbeats(), "a heartbeat from each worker")

    def next_api(self):
        serving = [api for api in self.apis if api.is_running and not api.host.is_cut_off]
        return serving[next(self.turns) % len(serving)]

    def client(self, token=None):
        return Balanced(self, token)

    def cli(self, *arguments, **options):
        return self.next_api().cli(*arguments, **options)

    @property
    def variables(self):
        return self.next_api().variables

    @property
    def data_plane_url(self):
        return self.data_plane.url

    @property
    def data_dirs(self):
        return [worker.data_dir for worker in self.workers]

    @property
    def log(self):
        return "".join(role.log for role in self.roles)

    def unread_log(self):
        """Returns what all roles have logged since the last call, in order of time."""
        lines = []
        for role in self.roles:
            log = role.log
            lines += [(line, role.name) for line in log[self.log_marks.get(role, 0) :].splitlines()]
            self.log_marks[role] = len(log)
        return "\n".join(f"{name:<12} {line}" for line, name in sorted(lines))

    def resident_mib(self):
        """Returns the resident memory of the largest control role.

        Workers are left out, because they retain the memory that they used to pack snapshots.
        """
        roles = (role for role in self.members if role not in self.workers)
        return max(host.resident_mib(role.process.pid) for role in roles)

    def node(self, worker):
        return self.api.get(f"{NODES}/{worker.name}").expect(200)

    def until_node(self, worker, **wanted):
        def matches():
            reply = self.api.get(f"{NODES}/{worker.name}")
            return reply.status == 200 and wanted.items() <= reply.json.items()

        until(matches, f"{worker.name} to have {wanted}")

    def node_action(self, worker, action, **fields):
        return self.api.post(f"{NODES}/{worker.name}:{action}", fields).expect(200)

    @contextlib.contextmanager
    def only(self, worker):
        """Cordons the other workers during the block, so that new sandboxes go to `worker`."""
        others = [other for other in self.workers if other is not worker]
        for other in others:
            self.node_action(other, "cordon")
        yield
        for other in others:
            self.node_action(other, "uncordon")

    def create_on(self, worker, **fields):
        with self.only(worker):
            sandbox = self.create(**fields)
        assert self.worker_of(sandbox) is worker
        return sandbox

    def worker_of(self, sandbox):
        """Returns the worker that runs the sandbox, on which the kernel and the API must agree."""
        found = self.machines.of(sandbox)
        running = [worker for worker in found if found[worker] == "running"]
        assert len(running) == 1, found
        assert sandbox.get()["node_id"] == self.node(running[0])["id"]
        return running[0]
