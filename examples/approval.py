#!/usr/bin/env python3
"""An agent changes some files, and sleeps until a person has reviewed them.

While it waits, the sandbox uses no CPU and no memory. It wakes with its processes running.

    pip install ./sdk/python && eval "$(space env)"
    python3 examples/approval.py
"""

from space import Sandbox

with Sandbox.create() as box:
    box.files.write("site/index.html", "Open on weekdays")
    box.files.write("site/prices.html", "Coffee: 3")
    box.start("exec python3 -m http.server 8000 --directory site")
    box.run("until curl -fso /dev/null localhost:8000; do sleep 0.1; done", timeout=30, check=True)
    before = box.checkpoints.create("before the agent")

    # In a real application, an agent would do its work here.
    box.run("echo 'Open every day' > site/index.html && rm site/prices.html", check=True)
    site = box.files.stat("site").path
    box.suspend()

    # The review may take hours. Another process can take over with Sandbox.connect(box.id).
    for record in box.history():
        if record.started_at > before.created_at:
            print(f"ran {record.command[-1]!r}, which ended with {record.exit_code}")
    for line in box.checkpoints.patch(before, site).decode(errors="replace").splitlines():
        print(line if line.isprintable() else repr(line))
    if input("Keep these changes? [y/N] ").strip().lower() in ("y", "yes"):
        box.wake()
    else:
        box.checkpoints.rollback(before)

    print("The server, never restarted, says:", box.ports.request(8000).text.strip())
