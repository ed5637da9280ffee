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
