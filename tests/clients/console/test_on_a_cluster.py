"""What only a cluster has."""

import re

import pytest
from playwright.sync_api import expect

from harness.cluster import Cluster
from harness.console import (
    button,
    confirm,
    go,
    look,
    row,
    sign_in,
    table,
    type_in_terminal,
)
from harness.egress import policy


@pytest.fixture(scope="module")
def cluster():
    with Cluster("gvisor", {"--seed-pool": 0, "--spare-engines": 0}) as cluster:
        cluster.add_sites()
        yield cluster.start()


@pytest.fixture(autouse=True)
def _only_our_server():
    """The other tests' server cannot be reached from the cluster's network."""


@pytest.fixture(scope="module")
def site(cluster):
    return cluster.apis[0].url


def test_a_drain_moves_a_sandbox_with_its_terminal(page, cluster):
    first, second = cluster.workers
    sandbox = cluster.create_on(first, name="moving")
    sign_in(page, f"sandboxes/{sandbox.id}/terminal")
    type_in_terminal(page, "kept=$((6 * 7)); echo is-$kept", "is-42")
    go(page, "Nodes")
    confirm(page, f"Drain {first.name}", "Drain")
    expect(row(page, first.name)).to_contain_text("drained")
    look(page, "nodes")
    sandbox.until("running")
    assert cluster.worker_of(sandbox) is second
    page.go_back()
    type_in_terminal(page, "echo still-$kept", "still-42")
    go(page, "Nodes")
    button(page, f"Undrain {first.name}").click()
    expect(row(page, first.name)).to_contain_text("ready")


def test_a_sandbox_that_sleeps_on_no_node_has_its_whole_timeline(page, cluster):
    sandbox = cluster.create(network_policy=policy("good.test"))
    sandbox.run("echo text > made; getent hosts other.test")
    sandbox.suspend()
    sign_in(page, f"sandboxes/{sandbox.id}")
    expect(page.get_by_role("region", name="Activity")).to_contain_text("denied other.test")
    expect(table(page, "Diff of /home/user/made")).to_contain_text("text")
    sandbox.do("wake")
    sandbox.run("getent hosts third.test")
    expect(page.get_by_role("region", name="Activity")).to_contain_text(
        re.compile("denied third.test.*denied other.test")
    )
