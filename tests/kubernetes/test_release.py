"""The chart on a real node. All tests share one release."""

import base64
import json
import re
from urllib.parse import urlsplit

import node
import pytest
from release import ROLES, mark_as_kvm, pod_of, pods

from harness import host, pools, until
from harness.client import Client

CONTROLLER = "--as=system:serviceaccount:space:space-controller"


def requests_of(pod):
    return pod["spec"]["containers"][0]["resources"]["requests"]


def pod_ids(*roles):
    return {pod["metadata"]["uid"] for pod in pods(*roles)}


def running_pod(sandbox_id):
    until(lambda: (pod := pod_of(sandbox_id)) and node.is_ready(pod), "the sandbox's pod")
    return pod_of(sandbox_id)


def until_released(sandbox):
    sandbox.until("suspended")
    until(lambda: not pod_of(sandbox.id), "the pod to go")
    assert not host.processes(sandbox.id)


def evict(sandbox):
    name = running_pod(sandbox.id)["metadata"]["name"]
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    path = f"/api/v1/namespaces/space/pods/{name}/eviction"
    node.output("kubectl", "create", f"--raw={path}", "--filename=-", input=json.dumps(eviction))


def keys():
    data = node.get("secret", "space-keys")["data"]
    return {name: base64.b64decode(value).decode() for name, value in data.items()}


def test_the_notes_lead_to_the_worker_and_the_password_to_the_api(space):
    (worker,) = json.loads(space.cli("node", "list", "--json"))
    assert (worker["name"], worker["state"], worker["runtime"]) == (node.NAME, "ready", "gvisor")
    space.log_in(password=keys()["console-password"]).get("/v1/sandboxes").expect(200)


def test_a_sandbox_has_a_pod_for_as_long_as_it_has_a_machine(space):
    sandbox = space.create(resources={"vcpu": 1, "memory_mib": 768}).start_counter()
    assert sandbox.count() == 1
    pod = running_pod(sandbox.id)
    assert pod["metadata"]["name"] == sandbox.id.replace("_", "-")
    assert (pod["spec"]["nodeName"], requests_of(pod)) == (
        node.NAME,
        {"cpu": "1", "memory": "768Mi"},
    )

    sandbox.do("suspend")
    until_released(sandbox)
    sandbox.do("wake")
    assert sandbox.count() == 2
    assert requests_of(running_pod(sandbox.id)) == requests_of(pod)

    sandbox.delete()
    until(lambda: not pod_of(sandbox.id), "the pod to go")
    assert not host.processes(sandbox.id)


def test_the_data_plane_reaches_a_port_by_its_host_name(space):
    sandbox = space.create()
    sandbox.output("echo hello > page; python3 -m http.server 3000 >/dev/null 2>&1 &")
    opened = space.api.post(f"{sandbox.path}/ports/3000/open", {"visibility": "public"})
    url = urlsplit(opened.expect(200)["exposure"]["url"])
    assert url.hostname == f"3000-{sandbox.id.removeprefix('sbx_')}.ports.test"
    visitor = Client(space.data_plane_url)
    until(lambda: visitor.get("/page", headers={"Host": url.netloc}).body == b"hello\n", "the page")


def test_an_evicted_sandbox_is_suspended_and_wakes(space):
    sandbox = space.create().start_counter()
    assert sandbox.count() == 1
    evict(sandbox)
    until_released(sandbox)
    sandbox.do("wake")
    assert sandbox.count() == 2
    assert "deletionTimestamp" not in running_pod(sandbox.id)["metadata"]


def test_a_pool_slot_has_a_pod_which_its_sandbox_keeps(space):
    pool = pools.filled(space.api, 1, vcpu=1, memory_mib=640)
    try:
        (pod,) = pods("sandbox")
        assert requests_of(pod) == {"cpu": "1", "memory": "640Mi"}
        sandbox = space.create()
        assert sandbox.output("echo pooled") == "pooled\n"
        assert pod_of(sandbox.id)["metadata"]["uid"] == pod["metadata"]["uid"]
    finally:
        space.api.delete(f"{pools.POOLS}/{pool['id']}")


def test_a_pool_slot_gives_way_to_a_sandbox_that_has_no_room(space):
    cpus = int(node.get("node", node.NAME)["status"]["allocatable"]["cpu"])
    if cpus > 32:
        pytest.skip("no slot is large enough to fill this node")
    pool = pools.filled(space.api, 1, vcpu=cpus, memory_mib=640)
    try:
        sandbox = space.create(resources={"vcpu": 1, "memory_mib": 512})
        assert requests_of(running_pod(sandbox.id)) == {"cpu": "1", "memory": "512Mi"}
        assert pools.get(space.api, pool)["ready_slots"] == 0
    finally:
        space.api.delete(f"{pools.POOLS}/{pool['id']}")


def test_a_sandbox_waits_for_the_scheduler(space):
    node.output("kubectl", "cordon", node.NAME)
    try:
        sandbox, accepted = space.accept()

        def is_unschedulable():
            conditions = (pod_of(sandbox.id) or {}).get("status", {}).get("conditions", [])
            return "Unschedulable" in [each.get("reason") for each in conditions]

        until(is_unschedulable, "the scheduler's refusal")
        assert not host.processes(sandbox.id)
    finally:
        node.output("kubectl", "uncordon", node.NAME)
    assert space.api.wait(accepted)["state"] == "succeeded"
    assert sandbox.output("echo placed") == "placed\n"


def test_the_controller_can_manage_only_the_pods_of_sandboxes(space):
    def refusal(*command, **options):
        return node.attempt("kubectl", CONTROLLER, *command, **options).stderr

    def create(**changes):
        pod = json.loads(node.get("configmap", "space-sandbox")["data"]["pod.json"])
        pod["metadata"]["name"] = "trial"
        pod["spec"] |= changes
        return refusal("create", "--dry-run=server", "--filename=-", input=json.dumps(pod))

    assert create() == ""
    assert "no rights and no volumes" in create(hostPID=True)
    assert "no rights and no volumes" in create(volumes=[{"name": "any", "emptyDir": {}}])
    worker = pods("worker")[0]["metadata"]["name"]
    assert "only touch the pods of sandboxes" in refusal(
        "delete", "--dry-run=server", "pod", worker
    )
    for what in (["secrets"], ["nodes"], ["pods", "--namespace=default"]):
        assert "Forbidden" in refusal("get", *what)


def test_an_upgrade_to_a_role_keeps_a_running_and_a_suspended_sandbox(space, sts):
    running, suspended = (space.create().start_counter() for _ in range(2))
    assert (running.count(), suspended.count()) == (1, 1)
    suspended.do("suspend")

    def lasting():
        pod = running_pod(running.id)["metadata"]["uid"]
        return host.engine_pid(running.id), pod, keys(), [each["id"] for each in space.nodes()]

    before, old = lasting(), pod_ids(*ROLES)
    space.use_image("2")
    space.use_role(sts.url)
    space.deploy()
    until(lambda: not old & pod_ids(*ROLES), "the old pods to go")
    assert space.until_worker()["spec"]["containers"][0]["image"].endswith(":2")

    assert (running.state, suspended.state) == ("running", "suspended")
    assert lasting() == before
    suspended.do("wake")
    assert (running.count(), suspended.count()) == (2, 2)

    # A suspend runs a program in the engine's mount namespace, whose mounts came from the old
    # worker's container. That must still work.
    running.do("suspend")
    running.do("wake")
    assert running.count() == 3

    def account_in(form):
        return json.loads(base64.urlsafe_b64decode(form["WebIdentityToken"].split(".")[1] + "=="))

    assert {account_in(form)["sub"] for form in sts.forms} == {"system:serviceaccount:space:bucket"}


def test_a_create_outlasts_an_api_server_that_is_failing(space):
    # Nothing serves this webhook, so the Kubernetes API server responds 500 to each new pod.
    hook = {
        "name": "absent.space.test",
        "clientConfig": {"url": "https://127.0.0.1:1"},
        "rules": [
            {
                "apiGroups": [""],
                "apiVersions": ["v1"],
                "resources": ["pods"],
                "operations": ["CREATE"],
            }
        ],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    hooks = {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "absent"},
        "webhooks": [hook],
    }

    def refusals():
        metrics = node.output("kubectl", "get", "--raw=/metrics")
        return sum(map(int, re.findall(r"webhook_rejection_count\{.*absent.*\} (\d+)", metrics)))

    node.output("kubectl", "create", "--filename=-", input=json.dumps(hooks))
    try:
        trial = ("kubectl", "run", "trial", f"--image={node.PAUSE}", "--dry-run=server")
        until(lambda: hook["name"] in node.attempt(*trial).stderr, "the hook to take effect")
        before = refusals()
        sandbox, accepted = space.accept()
        until(lambda: refusals() >= before + 2, "a second attempt")
    finally:
        node.output("kubectl", "delete", "--filename=-", input=json.dumps(hooks))
    assert space.api.wait(accepted)["state"] == "succeeded"
    assert sandbox.output("echo placed") == "placed\n"


def test_an_eviction_is_seen_after_the_api_server_has_restarted(space):
    sandbox = space.create().start_counter()
    space.cluster.restart_api_server()
    assert sandbox.count() == 1
    evict(sandbox)
    until_released(sandbox)
    sandbox.do("wake")
    assert sandbox.count() == 2


def test_a_node_without_the_label_loses_its_worker_and_its_sandboxes_freeze(space):
    def is_frozen():
        return host.cgroup_file(sandbox.id, "freezer.state", "cgroup.freeze") in ("FROZEN\n", "1\n")

    old = pod_ids("controller")
    space.values["nodeLease"] = "10s"
    space.deploy()
    until(lambda: not old & pod_ids("controller"), "the old controllers to go")
    space.until_lease_renewed()
    sandbox = space.create().start_counter()
    assert (sandbox.count(), is_frozen()) == (1, False)

    mark_as_kvm(False)
    try:
        until(lambda: not pods("worker"), "the worker's pod to go")
        until(is_frozen, "the watchdog")
    finally:
        mark_as_kvm()
    space.until_worker()
    # The controller hears from no other node, so it has not declared this node lost.
    until(lambda: not is_frozen(), "the thaw")
    assert sandbox.count() == 2
