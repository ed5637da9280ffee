from pathlib import Path

from harness import host, until
from harness.client import Client


def command_body(command, **fields):
    """A string is run by the shell."""
    return {"command": ["sh", "-c", command] if isinstance(command, str) else command, **fields}


class Sandbox:
    """One sandbox of a server, which may be restarted on other ports meanwhile."""

    def __init__(self, server, sandbox_id):
        self.server, self.id = server, sandbox_id
        self.path = f"/v1/sandboxes/{sandbox_id}"

    def get(self):
        return self.server.api.get(self.path).expect(200)

    def delete(self):
        self.server.api.succeed(self.server.api.delete(self.path))

    @property
    def state(self):
        return self.get()["state"]

    def until(self, state):
        until(lambda: self.state == state, f"the sandbox to be {state}")

    def condition(self, kind="ready"):
        found = [each for each in self.get()["conditions"] if each["condition_type"] == kind]
        return found[0] if found else None

    def until_ready_reason(self, reason):
        until(lambda: self.condition()["reason"] == reason, f"the sandbox to report {reason}")

    def exists(self):
        return self.server.api.get(self.path).status == 200

    def attempt(self, action, **fields):
        """The operation, however it ends."""
        api = self.server.api
        return api.wait(api.post(f"{self.path}:{action}", fields).expect(202))

    def do(self, action, **fields):
        """The result of an action that must succeed."""
        operation = self.attempt(action, **fields)
        assert operation["state"] == "succeeded", operation
        return operation["result"]

    def refused(self, action, **fields):
        operation = self.attempt(action, **fields)
        assert operation["state"] == "failed", operation
        return operation["terminal_error"] | {"code": operation["terminal_error_code"]}

    def checkpoint(self, **fields):
        return self.do("checkpoint", **fields)["controller_response"]["snapshot_id"]

    def suspend(self):
        """The folder of its snapshot."""
        snapshot = self.do("suspend")["controller_response"]["snapshot_id"]
        return self.server.snapshot_folder(snapshot)

    def snapshots(self):
        return self.server.api.get(f"{self.path}/snapshots").expect(200)["data"]

    def fork(self, count):
        results = self.do("fork", count=count)["results"]
        assert [child["state"] for child in results] == ["running"] * count, results
        return [Sandbox(self.server, child["sandbox_id"]) for child in results]

    def start_counter(self):
        """A number that lives only in the memory of a background process."""
        loop = "n=0; while read _ < ask; do n=$((n+1)); echo $n > answer; done"
        self.output(f"rm -f ask answer; mkfifo ask answer; ({loop}) >/dev/null 2>&1 &")
        return self

    def count(self):
        return int(self.output("echo > ask; cat answer"))

    def run_after_killing_server(self, script):
        """Only on gVisor, whose files the host can reach without a server."""
        wait = "until grep -q go /tmp/gate; do sleep 0.05; done"
        self.output(f"echo no > /tmp/gate; ({wait}; {script}) >/dev/null 2>&1 &")
        self.server.kill()
        # In place, since gVisor remembers a file's size.
        with Path(f"/proc/{host.engine_pid(self.id)}/root/run/root/tmp/gate").open("r+") as gate:
            gate.write("go")

    def command(self, command, key=True, **fields):
        """Creates a command, which does not run yet."""
        body = command_body(command, **fields)
        return self.server.api.post(f"{self.path}/commands", body, key=key).expect(201)

    def session(self, kind, **fields):
        return self.server.api.post(f"{self.path}/{kind}-sessions", fields).expect(201)

    def files(self, verb, key=True, **fields):
        return self.server.api.post(f"{self.path}/files:{verb}", fields, key=key)

    def data_plane(self, session):
        return Client(self.server.data_plane_url, session["attach"]["token"])

    def attach(self, session, last_id=None):
        url = session["attach"]["events_url"]
        return self.data_plane(session).events("GET", url, last_id=last_id)

    def start(self, command, **fields):
        body = command_body(command, **fields)
        return self.server.api.events("POST", f"{self.path}/commands", body)

    def run(self, command, **fields):
        return self.start(command, **fields).finish()

    def output(self, command, **fields):
        """The standard output of a command that must succeed."""
        events = self.run(command, **fields)
        assert events.exit["exit_code"] == 0, (events.exit, events.stdout, events.stderr)
        return events.stdout.decode()
