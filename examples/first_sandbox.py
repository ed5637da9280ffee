#!/usr/bin/env python3
"""Creates a sandbox, runs a command in it, shows the output and deletes it.

Needs only the standard library. Start a server, then:

    eval "$(space env)"
    python3 examples/first_sandbox.py
"""

import base64
import json
import os
import sys
import urllib.error
import urllib.parse
import urllib.request
import uuid
from collections.abc import Iterator
from typing import Any

# The server is usually on this machine, where a company's proxy cannot reach it.
http = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def setting(name: str) -> str:
    return os.environ.get(name) or sys.exit(f'{name} is not set: run `eval "$(space env)"` first')


def call(method: str, path: str, body: object = None) -> Any:
    request = urllib.request.Request(
        f"{setting('SPACE_API_URL')}/v1{path}",
        method=method,
        data=None if body is None else json.dumps(body).encode(),
        headers={
            "Authorization": f"Bearer {setting('SPACE_API_TOKEN')}",
            "Content-Type": "application/json",
            "Idempotency-Key": str(uuid.uuid4()),
            "Prefer": "wait=60",
        },
    )
    with http.open(request, timeout=90) as response:
        return json.load(response)


def wait(accepted: Any) -> None:
    """Waits for the operation that a create or a delete has started."""
    operation = accepted.get("operation")
    while operation is None or operation["completed_at"] is None:
        operation = call("GET", f"/operations/{accepted['operation_id']}")
    if operation["state"] != "succeeded":
        sys.exit(f"{operation['kind']} failed: {operation['terminal_error']['message']}")


def events(attach: Any) -> Iterator[Any]:
    """Starts the command by attaching to it, and yields its events.

    Attaching needs the command's own token, not the API token.
    """
    request = urllib.request.Request(
        urllib.parse.urljoin(setting("SPACE_DATA_PLANE_URL"), attach["events_url"]),
        headers={"Authorization": f"Bearer {attach['token']}"},
    )
    with http.open(request, timeout=90) as response:
        for line in response:
            if line.startswith(b"data:"):
                yield json.loads(line.removeprefix(b"data:"))


def run(sandbox: str) -> int:
    command = {
        "command": ["sh", "-c", "printf '%s\\n' \"$GREETING\"; pwd"],
        "cwd": "/tmp",
        "env": {"GREETING": "Hello from Python"},
        "timeout": "30s",
    }
    for event in events(call("POST", f"{sandbox}/commands", command)["attach"]):
        if event["type"] in ("stdout", "stderr"):
            stream = sys.stdout if event["type"] == "stdout" else sys.stderr
            stream.buffer.write(base64.b64decode(event["data_base64"]))
            stream.flush()
        elif event["type"] == "process_exited":
            return int(event["exit_code"])
    sys.exit("the stream ended before the command did")


def main() -> int:
    accepted = call("POST", "/sandboxes", {"template": "seed:latest"})
    sandbox = f"/sandboxes/{accepted['sandbox_id']}"
    try:
        wait(accepted)
        return run(sandbox)
    finally:
        wait(call("DELETE", sandbox))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except urllib.error.HTTPError as error:
        sys.exit(f"the server answered {error.code}: {error.read().decode()}")
    except urllib.error.URLError as error:
        sys.exit(f"cannot reach the server ({error.reason}): is `space up` running?")
