"""Installs the Helm chart on the test node, and accesses it as its users and operator would."""

import json

import node

from harness import REPO, TIMEOUT
from harness.client import Client
from harness.minio import KEYS
from harness.server import AWS_SETTINGS, Installation

CHART = REPO / "deploy/chart"
IMAGE = "localhost/space"
ROLES = ("api", "controller", "data-plane", "worker")


def pods(*roles):
    selector = f"--selector=app.kubernetes.io/component in ({','.join(roles)})"
    return node.get("pods", selector)["items"]


def service_url(role):
    spec = node.get("service", f"space-{role}")["spec"]
    return f"http://{spec['clusterIP']}:{spec['ports'][0]['port']}"


def pod_of(sandbox_id):
    found = node.get("pods", f"--selector=space.dev/sandbox={sandbox_id}")["items"]
    return found[0] if found else None


def mark_as_kvm(is_marked=True):
    label = "space.dev/kvm=true" if is_marked else "space.dev/kvm-"
    node.output("kubectl", "label", "node", node.NAME, label)


def create_secret(name, **entries):
    literals = (f"--from-literal={key}={value}" for key, value in entries.items())
    node.output("kubectl", "create", "secret", "generic", name, *literals)


def env_list(variables):
    return [{"name": name, "value": value} for name, value in variables.items()]


class Release(Installation):
    def __init__(self, cluster, postgres, minio):
        self.cluster, self.minio = cluster, minio
        self.data_dirs = [cluster.home / "worker"]
        node.output("kubectl", "create", "namespace", "space")
        create_secret("database", url=postgres.url)
        create_secret("bucket", **KEYS)
        create_secret("encryption", key="5e" * 32)
        # Request no CPU, so that a two-core node has room for two sandboxes.
        small = {"resources": {"requests": {"cpu": "0"}}, "env": env_list(AWS_SETTINGS)}
        self.values = {
            "image": {"repository": IMAGE, "pullPolicy": "Never"},
            "database": {"secretName": "database"},
            "blobStore": {
                "url": "s3://bucket/space",
                "endpoint": f"http://{minio.address}",
                "secretName": "bucket",
                "encryptionSecretName": "encryption",
            },
            "domain": "ports.test",
            "api": small,
            "dataPlane": small,
            "controller": small | {"seedPool": 0},
            "worker": small | {"runtime": "gvisor", "dataDir": str(self.data_dirs[0])},
        }

    def use_image(self, tag):
        """Loads one of the images that tests/kubernetes/image has built."""
        self.cluster.load(self.cluster.home / f"image-{tag}.tar")
        self.values["image"]["tag"] = tag

    def use_role(self, sts_url):
        """Replaces the bucket's Secret by a web identity, with what EKS would add to the pods."""
        node.output("kubectl", "create", "serviceaccount", "bucket")
        self.values["blobStore"] |= {"secretName": "", "serviceAccountName": "bucket"}
        token = {"serviceAccountToken": {"audience": "sts.amazonaws.com", "path": "token"}}
        variables = AWS_SETTINGS | {
            "AWS_ROLE_ARN": "arn:aws:iam::1:role/space",
            "AWS_WEB_IDENTITY_TOKEN_FILE": "/identity/token",
            "AWS_ENDPOINT_URL_STS": sts_url,
        }
        for role in ("api", "worker"):
            self.values[role] = self.values[role] | {
                "env": env_list(variables),
                "volumes": [{"name": "identity", "projected": {"sources": [token]}}],
                "volumeMounts": [{"name": "identity", "mountPath": "/identity"}],
            }

    def deploy(self):
        node.output(
            *("helm", "upgrade", "--install", "space", CHART, "--values=-"),
            *("--wait", f"--timeout={TIMEOUT}s"),
            input=json.dumps(self.values),
        )

    def connect(self):
        """Connects through the Services, with the API key that the chart's notes point to."""
        self.api_url, self.data_plane_url = service_url("api"), service_url("data-plane")
        self.variables = json.loads(self.cli("env", "--json"))
        self.api = self.client(self.variables["SPACE_API_TOKEN"])

    def client(self, token=None):
        return Client(self.api_url, token)

    def cli(self, *arguments):
        return node.output("kubectl", "exec", "deploy/space-api", "--", "space", *arguments)

    def nodes(self):
        return self.api.get("/admin/api/v1/nodes").expect(200)

    def until_lease_renewed(self):
        """Waits for two more heartbeats. The second proves that the first one's reply arrived."""
        seen = set()

        def has_beaten_twice():
            seen.update(each["last_heartbeat_at"] for each in self.nodes())
            return len(seen) > 2

        self.cluster.until(has_beaten_twice, "two heartbeats")

    def until_worker(self):
        """Waits until the control plane knows the worker's address, and returns its pod."""

        def serving():
            known = {each["address"] for each in self.nodes() if each["state"] == "ready"}
            ready = filter(node.is_ready, pods("worker"))
            return next((pod for pod in ready if f"{pod['status']['podIP']}:8071" in known), None)

        return self.cluster.until(serving, "the worker")


def report():
    """Returns the pods, warning events and recent logs, for diagnosing a failure."""
    commands = [("get", "pods", "-o", "wide"), ("events", "--types=Warning")] + [
        ("logs", f"--selector=app.kubernetes.io/component={role}", "--prefix", "--tail=30")
        for role in ROLES
    ]
    return "\n".join(node.attempt("kubectl", *command).stdout for command in commands)
