from pathlib import Path

from harness import host, until
from harness.client import Client


def command_body(command, **fields):
    """Builds the body of a command request. A string is run by the shell."""
    return {"command": ["sh", "-c", command] if isinstance(command, str) else command, **fields}


class Sandbox:
    """A handle to one sandbox. It stays valid when the server restarts on other ports."""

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
        """Runs an action, and returns its finished operation, whether it succeeded or failed."""
        api = self.server.api
        return api.wait(api.post(f"{self.path}:{action}", fields).expect(202))

    def do(self, action, **fields):
        """Runs an action, asserts that it succeeds, and returns its result."""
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
        """Suspends the sandbox, and returns the folder of its snapshot."""
        snapshot = self.do("suspend")["controller_response"]["snapshot_id"]
        return self.server.snapshot_folder(snapshot)

    def snapshots(self):
        return self.server.api.get(f"{self.path}/snapshots").expect(200)["data"]

    def fork(self, count):
        results = self.do("fork", count=count)["results"]
        assert [child["state"] for child in results] == ["running"] * count, results
        return [Sandbox(self.server, child["sandbox_id"]) for child in results]

    def start_counter(self):
        """Starts a background process with a counter in memory, which `count()` increments.

        A count that continues proves that the sandbox's processes survived.
        """
        loop = "n=0; while read _ < ask; do n=$((n+1)); echo $n > answer; done"
        self.output(f"rm -f ask answer; mkfifo ask answer; ({loop}) >/dev/null 2>&1 &")
        return self

    def count(self):
        return int(self.output("echo > ask; cat answer"))

    def run_after_killing_server(self, script):
        """Kills the server, and then has the guest run `script`.

        This works only on gVisor, where the host can write the guest's trigger file directly.
        """
        wait = "until grep -q go /tmp/gate; do sleep 0.05; done"
        self.output(f"echo no > /tmp/gate; ({wait}; {script}) >/dev/null 2>&1 &")
        self.server.kill()
        # Overwrite the file in place, because gVisor caches a file's size.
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

    def start_detached(self, command, **fields):
        """Starts a command that no client reads, and returns its process id."""
        events = self.start(command, **fields)
        started = events.next("process_started")
        events.close()
        return started["process_id"]

    def follow(self, process, query="", last_id=None):
        path = f"{self.path}/processes/{process}/events?{query}"
        return self.server.api.events("GET", path, last_id=last_id)

    def history(self):
        """Returns the newest commands, oldest first."""
        return self.server.api.get(f"{self.path}/commands?limit=1000").expect(200)["data"][::-1]

    def run(self, command, **fields):
        return self.start(command, **fields).finish()

    def output(self, command, **fields):
        """Runs a command, asserts that it succeeds, and returns its standard output."""
        events = self.run(command, **fields)
        assert events.exit["exit_code"] == 0, (events.exit, events.stdout, events.stderr)
        return events.stdout.decode()
