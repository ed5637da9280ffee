"""Checks of the Helm chart that need no installed release."""

import json
import shutil

import node
import pytest
import yaml
from release import CHART

from harness import REPO

KIND = REPO / "deploy/kind"
REQUIRED = {
    "image": {"repository": "space"},
    "database": {"secretName": "database"},
    "blobStore": {"url": "s3://bucket", "secretName": "bucket"},
}
INGRESS = {"enabled": True, "apiHost": "api.example.test", "dataPlaneHost": "data.example.test"}
EVERYTHING = {
    "domain": "ports.test",
    "ingress": INGRESS | {"className": "any", "tlsSecretName": "edge", "annotations": {"a": "b"}},
    "tls": {"secretName": "listeners"},
    "keys": {"secretName": "mine"},
    "telemetry": {"metricsSecretName": "scraper"},
    "networkPolicy": {
        "clients": [{"namespaceSelector": {}}],
        "controlEgress": [{"ports": [{"port": 5432}]}],
        "workerEgress": [{"ports": [{"port": 443}]}],
    },
    "worker": {
        "tolerations": [{"key": "kvm", "operator": "Exists"}],
        "priorityClassName": "high",
        "env": [{"name": "SPACE_EGRESS_CONNECTIONS", "value": "9"}],
    },
    "api": {
        "volumes": [{"name": "more", "emptyDir": {}}],
        "volumeMounts": [{"name": "more", "mountPath": "/more"}],
    },
}


def template(values, *flags):
    command = ("helm", "template", "space", CHART, "--namespace=default", "--values=-", *flags)
    return node.attempt(*command, input=json.dumps(REQUIRED | values))


def render(values):
    result = template(values)
    assert result.returncode == 0, result.stderr
    things = filter(None, yaml.safe_load_all(result.stdout))
    return {(thing["kind"], thing["metadata"]["name"]): thing for thing in things}


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"image": {}}, "/image/repository"),
        ({"database": {}}, "/database/secretName"),
        ({"blobStore": {"url": "/a/folder", "secretName": "bucket"}}, "/blobStore/url"),
        ({"blobStore": REQUIRED["blobStore"] | {"serviceAccountName": "own"}}, "set only one of"),
        ({"worker": {"runtime": "runc"}}, "/worker/runtime"),
        ({"workers": {}}, "workers"),
        ({"nodeLease": 60}, "/nodeLease"),
        ({"ingress": {"enabled": True}}, "/ingress/apiHost"),
        ({"ingress": INGRESS, "domain": "example.test"}, "ingress.apiHost is under domain"),
        ({"ingress": INGRESS | {"apiHost": "data.example.test"}}, "must differ"),
        ({"ingress": INGRESS, "tls": {"secretName": "own"}}, "set ingress.tlsSecretName"),
    ],
)
def test_a_bad_value_is_named(values, named):
    result = template(values)
    assert result.returncode != 0
    assert named in result.stderr


def test_an_upgrade_never_makes_a_new_key():
    assert "space-keys has gone" in template({}, "--is-upgrade").stderr


def test_the_ingress_leads_port_hosts_to_the_data_plane():
    things = render(EVERYTHING)
    spec = things["Ingress", "space-ingress"]["spec"]
    routes = {
        rule["host"]: rule["http"]["paths"][0]["backend"]["service"]["name"]
        for rule in spec["rules"]
    }
    assert routes == {
        "api.example.test": "space-api",
        "data.example.test": "space-data-plane",
        "*.ports.test": "space-data-plane",
    }
    assert spec["tls"] == [{"secretName": "edge", "hosts": list(routes)}]
    (api,) = things["Deployment", "space-api"]["spec"]["template"]["spec"]["containers"]
    assert "--data-plane-public-url=https://data.example.test" in api["args"]


def containers(things):
    """Returns each role's container from the rendered manifests."""
    return {
        name: thing["spec"]["template"]["spec"]["containers"][0]
        for (kind, name), thing in things.items()
        if kind in ("Deployment", "DaemonSet")
    }


def test_with_a_certificate_all_that_leads_to_the_pods_speaks_tls():
    things = render(EVERYTHING)
    annotations = things["Ingress", "space-ingress"]["metadata"]["annotations"]
    assert annotations == {"a": "b", "nginx.ingress.kubernetes.io/backend-protocol": "HTTPS"}
    for name in ("space-api", "space-data-plane"):
        assert things["Service", name]["spec"]["ports"][0]["appProtocol"] == "https"
    api = containers(render({"tls": {"secretName": "own"}}))["space-api"]
    assert "--data-plane-public-url=https://space-data-plane.default.svc:8090" in api["args"]

    things = render(EVERYTHING | {"tls": {"secretName": "own", "allowPlainHttp": True}})
    assert things["Ingress", "space-ingress"]["metadata"]["annotations"] == {"a": "b"}
    assert "--allow-plain-http" in containers(things)["space-data-plane"]["args"]


SCRAPERS = {"scrapers": [{"namespaceSelector": {}}]}


@pytest.mark.parametrize(
    ("values", "is_anonymous", "has_token"),
    [
        ({}, False, False),
        ({"networkPolicy": SCRAPERS}, True, False),
        ({"networkPolicy": SCRAPERS | {"enabled": False}}, False, False),
        ({"networkPolicy": SCRAPERS, "telemetry": {"metricsSecretName": "own"}}, False, True),
    ],
)
def test_metrics_are_anonymous_only_behind_a_policy(values, is_anonymous, has_token):
    for container in containers(render(values)).values():
        assert ("--allow-anonymous-metrics" in container["args"]) == is_anonymous
        assert ("SPACE_METRICS_TOKEN" in [each["name"] for each in container["env"]]) == has_token


def test_workers_get_neither_the_database_nor_the_key():
    worker = json.dumps(render({})["DaemonSet", "space-worker"])
    assert "join-token" in worker
    assert not [word for word in ("database", "credentials-key") if word in worker.lower()]


def test_only_the_api_and_the_workers_get_the_role_for_the_bucket():
    things = render({"blobStore": {"url": "s3://bucket", "serviceAccountName": "own"}})
    assert "AWS_" not in json.dumps(list(things.values()))
    specs = {
        name: thing["spec"]["template"]["spec"]
        for (kind, name), thing in things.items()
        if kind in ("Deployment", "DaemonSet")
    }
    users = {name: spec for name, spec in specs.items() if spec.get("serviceAccountName") == "own"}
    assert users.keys() == {"space-api", "space-worker"}
    assert not any(spec["automountServiceAccountToken"] for spec in users.values())


def test_the_pods_of_sandboxes_may_go_where_workers_do():
    things = render(EVERYTHING)
    worker = things["DaemonSet", "space-worker"]["spec"]["template"]["spec"]
    pod = json.loads(things["ConfigMap", "space-sandbox"]["data"]["pod.json"])["spec"]
    assert pod["nodeSelector"] == worker["nodeSelector"] == {"space.dev/kvm": "true"}
    assert pod["tolerations"] == worker["tolerations"] == EVERYTHING["worker"]["tolerations"]


def test_kubernetes_accepts_every_option_and_the_files_for_kind(cluster):
    manifests = [
        template(EVERYTHING).stdout,
        template(yaml.safe_load((KIND / "values.yaml").read_text())).stdout,
        (KIND / "services.yaml").read_text().replace("namespace: space", "namespace: default"),
    ]
    for manifest in manifests:
        command = ("kubectl", "create", "--dry-run=server", "--validate=strict", "--filename=-")
        assert "service/" in node.output(*command, "--namespace=default", input=manifest)


def test_the_script_for_kind_names_all_that_is_missing(tmp_path):
    for program in ("bash", "dirname", "grep", "uname", "helm"):
        (tmp_path / program).symlink_to(shutil.which(program))
    result = node.attempt(KIND / "up", "--check", env={"PATH": str(tmp_path)})
    missing = [line.split()[1] for line in result.stderr.splitlines() if "PATH" in line]
    assert (result.returncode, missing) == (1, ["docker", "kind", "kubectl"])
