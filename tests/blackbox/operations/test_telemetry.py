"""Metrics, logs and traces."""

import json
import re
import uuid

import pytest

from harness import REPO, pools, until
from harness.client import Client
from harness.egress import policy
from harness.server import Server, space
from harness.telemetry import Collector, samples, total

pytestmark = pytest.mark.one_machine("it has a server of its own")
CALLER = "00f067aa0ba902b7"


@pytest.fixture(scope="module")
def collector():
    with Collector() as collector:
        yield collector


@pytest.fixture(scope="module")
def server(engine, collector):
    server = Server(engine, "--log-format=json", f"--otlp-endpoint={collector.url}")
    try:
        yield server.start()
    finally:
        server.close()


def traced(flags="01"):
    trace_id = uuid.uuid4().hex
    return trace_id, {"traceparent": f"00-{trace_id}-{CALLER}-{flags}"}


def attributes(span):
    return {item["key"]: next(iter(item["value"].values())) for item in span["attributes"]}


def test_creates_pools_and_verdicts_are_counted_and_the_dashboard_finds_them(server, api, create):
    anyone = server.client()
    sandbox = create(network_policy=policy("good.test"))
    assert sandbox.run("getent hosts denied.test").exit["exit_code"] != 0
    pool = pools.filled(api, 1)
    until(lambda: total(anyone, "space_pool_slots", state="ready") == 1, "the slot")
    create()
    api.delete(f"{pools.POOLS}/{pool['id']}").expect(200)

    assert total(anyone, "space_pool_claims_total", result="miss") == 1
    assert total(anyone, "space_pool_claims_total", result="hit") == 1
    for phase in ("queue", "template", "placement", "machine", "record"):
        until(
            lambda p=phase: total(anyone, "space_create_phase_seconds_count", phase=p) == 2, phase
        )
    assert total(anyone, "space_boot_phase_seconds_count", phase="from_pool") == 1
    until(
        lambda: total(anyone, "space_egress_verdicts_total", verdict="deny", protocol="dns"), "DNS"
    )
    until(lambda: total(anyone, "space_sandboxes", state="running") == 2, "both to be counted")
    sandbox.delete()
    until(lambda: total(anyone, "space_sandboxes", state="running") == 1, "one to be left")

    dashboard = json.loads((REPO / "deploy/grafana/space.json").read_text())
    queries = " ".join(
        target["expr"] for panel in dashboard["panels"] for target in panel["targets"]
    )
    asked = set(re.findall(r"space_\w+", queries))
    assert len(asked) > 10
    assert asked <= {name for name, _, _ in samples(anyone)}


def test_no_label_holds_what_a_caller_chose(server, api):
    def series():
        return {(name, *labels.values()) for name, labels, _ in samples(api)}

    def ask_oddly():
        odd = uuid.uuid4()
        api.get(f"/v1/sandboxes/sbx_{odd}").expect(404)
        api.get(f"/{odd}").expect(404)
        api.request(
            odd.hex.upper().translate(str.maketrans("0123456789", "GHIJKLMNOP")), "/v1/usage"
        )
        api.get("/healthz")

    ask_oddly()
    before = series()
    for _ in range(20):
        ask_oddly()
    assert {one for one in series() - before if one[0].startswith("space_http")} == set()
    route = "/v1/sandboxes/{sandbox}"
    assert total(api, "space_http_requests_total", route=route, status="4xx") >= 21


def test_each_log_line_is_json_with_its_ids_and_no_secret(server, api):
    trace_id, headers = traced()
    body = {"template": "seed", "env": {"TOKEN": "hunter2"}}
    headers |= {"X-Request-Id": "mine-1", "Prefer": "wait=100"}
    accepted = api.post("/v1/sandboxes?token=hunter2", body, headers=headers).expect(202)
    until(lambda: "mine-1" in server.log, "the request's line")
    lines = [json.loads(line) for line in server.log.splitlines()]
    mine = [line for line in lines if line.get("sandbox_id") == accepted["sandbox_id"]]
    (request,) = [line for line in mine if line.get("request_id") == "mine-1"]
    assert (request["route"], request["status"], request["trace_id"]) == (
        "/v1/sandboxes",
        202,
        trace_id,
    )
    until(lambda: f"{accepted['sandbox_id']} is running" in server.log, "the sandbox's line")
    assert "hunter2" not in server.log
    assert api.token not in server.log


def test_a_trace_goes_from_the_caller_through_the_phases_of_a_create(api, collector):
    trace_id, headers = traced()
    accepted = api.post("/v1/sandboxes", {"template": "seed"}, headers=headers).expect(202)
    spans = collector.trace(trace_id, "POST /v1/sandboxes", "create", "queue", "machine", "record")
    request, create = spans["POST /v1/sandboxes"], spans["create"]
    assert request["parentSpanId"] == CALLER
    assert attributes(request)["http.response.status_code"] == "202"
    assert create["parentSpanId"] == request["spanId"]
    assert attributes(create)["space.sandbox_id"] == accepted["sandbox_id"]
    assert spans["machine"]["parentSpanId"] == create["spanId"]
    assert int(spans["machine"]["endTimeUnixNano"]) <= int(create["endTimeUnixNano"])


def test_a_failure_is_marked_and_an_unsampled_trace_is_not_sent(api, collector):
    unsampled, headers = traced("00")
    api.wait(api.post("/v1/sandboxes", {"template": "nothing"}, headers=headers).expect(202))
    sampled, headers = traced()
    api.wait(api.post("/v1/sandboxes", {"template": "nothing"}, headers=headers).expect(202))
    assert "nothing" in collector.trace(sampled, "create")["create"]["status"]["message"]
    assert not [span for span in collector.spans if span["traceId"] == unsampled]


@pytest.mark.parametrize(
    "bad", ["nonsense", f"00-{'0' * 32}-{CALLER}-01", f"ff-{'1' * 32}-{CALLER}-01"]
)
def test_a_bad_traceparent_begins_a_new_trace(api, collector, bad):
    name = uuid.uuid4().hex
    api.get("/v1/usage", headers={"traceparent": bad, "X-Request-Id": name}).expect(200)
    (span,) = until(
        lambda: [s for s in collector.spans if attributes(s).get("space.request_id") == name], "it"
    )
    assert "parentSpanId" not in span
    assert span["traceId"] not in bad


def test_a_collector_that_fails_costs_only_spans(server, api, collector):
    collector.status = 503
    api.get("/v1/usage").expect(200)
    until(lambda: total(api, "space_dropped_spans_total"), "spans to be dropped")
    assert "--otlp-endpoint" in server.log
    collector.status = 200
    trace_id, headers = traced()
    api.get("/v1/usage", headers=headers).expect(200)
    assert collector.trace(trace_id, "GET /v1/usage")


def test_metrics_can_have_a_port_of_their_own(new_server):
    server = new_server("--metrics-listen=127.0.0.1:0").start()
    own = Client(re.search(r"metrics on (\S+)/metrics", server.log)[1])
    assert total(own, "space_node_memory_bytes", kind="total") > 0
    assert own.get("/v1/sandboxes").status == 404
    assert server.api.get("/metrics").status == 404


def test_a_collector_that_cannot_be_used_stops_the_start(tmp_path):
    result = space("up", "--data-dir", tmp_path, "--otlp-endpoint=127.0.0.1:4318")
    assert result.returncode == 1
    assert "--otlp-endpoint" in result.stderr
