"""Helpers shared by the cluster's fault-injection tests."""

import time

from harness import sockets, until

LEASE = 4


class Echo:
    """An open WebSocket, through the data plane, to a `cat` in the sandbox."""

    def __init__(self, sandbox):
        session = sandbox.session("process", command=["cat"], stdin=True)
        self.socket, self.sent = sockets.Socket(sandbox.server, session), b""
        self.socket.next("process_started")
        self.assert_goes_on()

    def assert_goes_on(self):
        line = b"line at %d\n" % len(self.sent)
        self.sent += line
        assert self.socket.type(line, len(self.sent)).until_output(line).stdout == self.sent


def outlast_the_lease(check):
    """Waits for longer than a node's lease, and asserts that `check()` stays true throughout."""
    end = time.monotonic() + 1.5 * LEASE

    def is_over():
        assert check()
        return time.monotonic() > end

    until(is_over, "the lease to run out")


def until_machines(sandbox, wanted):
    machines = sandbox.server.machines
    until(lambda: machines.of(sandbox) == wanted, f"the sandbox's machines to be {wanted}")


def until_serving(cluster):
    for api in cluster.apis:
        until(lambda api=api: api.client.get("/v1/sandboxes").status == 200, f"{api} to serve")


def until_answering(sandbox):
    until(lambda: sandbox.files("stat", path=".").status == 200, "the sandbox to answer")


def until_recovered(sandbox):
    def recovery():
        seen = sandbox.get()
        return seen["state"] == "running" and seen["recovery"]

    return until(recovery, "the sandbox to come back")


def assert_retryable(reply):
    assert reply.error(503, "service_unavailable")["retryable"] is True
