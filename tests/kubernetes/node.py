"""A one-node Kubernetes, as plain processes in the namespaces that `run` has made."""

import json
import os
import secrets
import shlex
import subprocess

import oci

from harness import TIMEOUT, until

NAME, ADDRESS = "node", "10.99.0.1"
PODS, SERVICES, API_SERVICE = "10.244.0.0/24", "10.96.0.0/24", "10.96.0.1"
PAUSE = "localhost/pause:test"


def attempt(*command, **options):
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=TIMEOUT * 2, **options
    )


def output(*command, **options):
    result = attempt(*command, **options)
    assert result.returncode == 0, (shlex.join(result.args), result.stderr)
    return result.stdout


def get(*arguments):
    return json.loads(output("kubectl", "get", "-o", "json", *arguments))


def is_ready(thing):
    conditions = {each["type"]: each["status"] for each in thing["status"].get("conditions", [])}
    return conditions.get("Ready") == "True"


class Node:
    """Runs the Kubernetes components. They are killed when the PID namespace ends."""

    def __init__(self, home):
        self.home, self.processes = home, {}
        self.certificate, self.key = home / "node.crt", home / "node.key"
        self.kubeconfig = home / "kubeconfig"
        os.environ["KUBECONFIG"] = str(self.kubeconfig)

    def write(self, name, content):
        path = self.home / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        path.chmod(0o600)
        return path

    def spawn(self, program, *arguments, **flags):
        arguments += tuple(f"--{name.replace('_', '-')}={value}" for name, value in flags.items())
        with (self.home / f"{program}.log").open("ab") as log:
            self.processes[program] = subprocess.Popen(
                [program, *arguments], stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def log(self, program):
        return (self.home / f"{program}.log").read_text(errors="replace")[-3000:]

    def until(self, condition, what):
        def is_met():
            for program, process in self.processes.items():
                assert process.poll() is None, f"{program} has ended:\n{self.log(program)}"
            return condition()

        return until(is_met, what)

    def start(self):
        self.start_api_server()
        self.start_containerd()
        self.until_api()
        self.start_controllers()
        self.start_kubelet()
        self.until(lambda: any(map(is_ready, get("nodes")["items"])), "the node")
        self.start_networking()
        return self

    def until_api(self):
        self.until(lambda: attempt("kubectl", "get", "--raw=/readyz").returncode == 0, "the API")

    def restart_api_server(self):
        old = self.processes["kube-apiserver"]
        old.kill()
        old.wait()
        self.spawn(*old.args)
        self.until_api()

    def start_api_server(self):
        output(
            *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=node"),
            *("-addext", f"subjectAltName=IP:{ADDRESS},IP:{API_SERVICE}"),
            *("-keyout", self.key, "-out", self.certificate),
        )
        token = secrets.token_hex(16)
        server = {"server": f"https://{ADDRESS}:6443", "certificate-authority": "node.crt"}
        context = {"cluster": NAME, "user": NAME, "namespace": "space"}
        self.write(
            self.kubeconfig.name,
            {
                "apiVersion": "v1",
                "kind": "Config",
                "clusters": [{"name": NAME, "cluster": server}],
                "users": [{"name": NAME, "user": {"token": token}}],
                "contexts": [{"name": NAME, "context": context}],
                "current-context": NAME,
            },
        )
        self.spawn("etcd", data_dir=self.home / "etcd")
        self.spawn(
            "kube-apiserver",
            etcd_servers="http://127.0.0.1:2379",
            advertise_address=ADDRESS,
            tls_cert_file=self.certificate,
            tls_private_key_file=self.key,
            token_auth_file=self.write("tokens", f"{token},admin,admin,system:masters\n"),
            authorization_mode="RBAC",
            allow_privileged="true",
            service_cluster_ip_range=SERVICES,
            service_account_issuer="https://kubernetes.default.svc",
            service_account_key_file=self.key,
            service_account_signing_key_file=self.key,
            kubelet_preferred_address_types="InternalIP",
        )

    def start_controllers(self):
        common = {"kubeconfig": self.kubeconfig, "leader_elect": "false", "secure_port": 0}
        self.spawn(
            "kube-controller-manager",
            root_ca_file=self.certificate,
            flex_volume_plugin_dir=self.home / "plugins",
            **common,
        )
        self.spawn("kube-scheduler", **common)

    def start_containerd(self):
        addresses = {"type": "host-local", "subnet": PODS, "routes": [{"dst": "0.0.0.0/0"}]}
        plugins = [{"type": "ptp", "ipam": addresses}]
        self.write("cni/pods.conflist", {"cniVersion": "1.0.0", "name": "pods", "plugins": plugins})
        settings = f"""
            version = 2
            root = "{self.home}/containerd"
            disabled_plugins = [
                "io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"
            ]
            [plugins."io.containerd.grpc.v1.cri"]
            sandbox_image = "{PAUSE}"
            restrict_oom_score_adj = true
            disable_apparmor = true
            cni = {{ bin_dir = "/usr/lib/cni", conf_dir = "{self.home}/cni" }}
        """
        self.spawn("containerd", config=self.write("containerd.toml", settings))
        self.until(lambda: os.path.exists("/run/containerd/containerd.sock"), "containerd")
        root = self.home / "pause"
        oci.add_programs(root, "/bin/sleep")
        archive = self.home / "pause.tar"
        oci.pack(root, archive, Entrypoint=["/bin/sleep", "infinity"])
        self.load(archive, f"--index-name={PAUSE}")

    def load(self, archive, *flags):
        output("ctr", "--namespace=k8s.io", "images", "import", *flags, archive)
        archive.unlink()

    def start_kubelet(self):
        settings = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
            "authorization": {"mode": "AlwaysAllow"},
            "clusterDNS": [ADDRESS],
            "clusterDomain": "cluster.local",
            "resolvConf": "",
            "volumePluginDir": str(self.home / "plugins"),
            # The remaining settings let the kubelet run on a machine that it does not own.
            "featureGates": {"KubeletInUserNamespace": True},
            "cgroupsPerQOS": False,
            "enforceNodeAllocatable": [],
            "failSwapOn": False,
            "evictionHard": {"memory.available": "100Mi"},
            "imageGCHighThresholdPercent": 100,
        }
        self.spawn(
            "kubelet",
            config=self.write("kubelet.json", settings),
            kubeconfig=self.kubeconfig,
            root_dir=self.home / "kubelet",
            node_ip=ADDRESS,
        )

    def start_networking(self):
        self.spawn(
            "kube-proxy",
            kubeconfig=self.kubeconfig,
            cluster_cidr=PODS,
            # Zero stops kube-proxy from changing the host's conntrack settings.
            conntrack_max_per_core=0,
            conntrack_tcp_timeout_established=0,
            conntrack_tcp_timeout_close_wait=0,
        )
        zone = f"""
            . {{
                bind {ADDRESS}
                kubernetes cluster.local {{
                    kubeconfig {self.kubeconfig} {NAME}
                }}
            }}
        """
        self.spawn("coredns", conf=self.write("Corefile", zone))
