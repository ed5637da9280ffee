#!/usr/bin/env python3
"""Runs a job once, and keeps all its output, however often this program is killed and restarted.

pip install ./sdk/python && eval "$(space env)"
python3 examples/resume_job.py NAME COMMAND    # the output goes to NAME.log
"""

import sys
from pathlib import Path

from space import NotFoundError, Sandbox

name, command = sys.argv[1:]
try:
    box = Sandbox.connect(name)
except NotFoundError:
    box = Sandbox.create(name=name)

# With the same key, a second start finds the first one's process.
process_id = box.start(command, idempotency_key=name).id
with Path(f"{name}.log").open("ab", buffering=0) as log:
    process = box.attach(process_id, offset=log.tell())
    for output in process:
        log.write(output.data)

print("The job ended with", process.wait().exit_code)
box.delete()
