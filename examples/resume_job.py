#!/usr/bin/env python3
"""Runs a job once, and logs its output, however often this program is killed and restarted.

pip install ./sdk/python && eval "$(space env)"
python3 examples/resume_job.py NAME COMMAND    # writes NAME.log, and at the end NAME.exit
"""

import sys
from contextlib import suppress
from pathlib import Path

from space import NotFoundError, Sandbox

name, command = sys.argv[1:]
log_file, exit_file = Path(f"{name}.log"), Path(f"{name}.exit")

if not exit_file.exists():
    try:
        box = Sandbox.connect(name)
    except NotFoundError:
        box = Sandbox.create(name=name)
    # With the same key, a second start finds the first one's process.
    process_id = box.start(command, idempotency_key=name).id
    log_file.touch()
    with log_file.open("r+b", buffering=0) as log:
        process = box.attach(process_id, offset=log_file.stat().st_size)
        for output in process:
            # Each piece goes where it belongs, so the log's length is always the place to go on.
            log.seek(output.end_offset - len(output.data))
            log.write(output.data)
    result = process.wait()
    if result.output_truncated:
        print("The log has a gap, where the job printed too much while no one was reading.")
    draft = exit_file.with_suffix(".draft")
    draft.write_text(str(result.exit_code))
    draft.replace(exit_file)

with suppress(NotFoundError):
    Sandbox.connect(name).delete()
print("The job ended with", exit_file.read_text())
