#!/usr/bin/env python3
"""Times Sandbox.create() up to a cell's result, against a new Jupyter kernel on the host.

Run as root, with a Python that has e2b-code-interpreter, ipykernel and pandas.
"""

import functools
import importlib
import json
import os
import subprocess
import time

import rig

CELL = "import pandas; 1+1"


def in_a_sandbox(server: rig.Server, spares: int) -> float:
    sdk = importlib.import_module("e2b_code_interpreter")
    os.environ |= server.variables
    start = time.perf_counter()
    sandbox = sdk.Sandbox.create()
    answer = sandbox.run_code(CELL).text
    elapsed = time.perf_counter() - start
    sandbox.kill()
    if answer != "2":
        raise RuntimeError(answer)
    # Let the server finish its background work, which would also slow the host's kernel.
    while json.load(server.open("GET", "//admin/api/v1/capacity"))["spare_engines"] < spares:
        time.sleep(0.05)
    return elapsed


def on_the_host() -> float:
    jupyter = importlib.import_module("jupyter_client.manager")
    start = time.perf_counter()
    kernel, client = jupyter.start_new_kernel(stderr=subprocess.DEVNULL)
    reply = client.execute_interactive(CELL, output_hook=lambda _: None)
    elapsed = time.perf_counter() - start
    client.stop_channels()
    kernel.shutdown_kernel(now=True)
    if reply["content"]["status"] != "ok":
        raise RuntimeError(reply)
    return elapsed


if __name__ == "__main__":
    for title, flags, count in [("default", (), 2), ("nothing ahead", rig.NO_PREWARMING, 0)]:
        with rig.server("gvisor", *flags) as running:
            ours = functools.partial(in_a_sandbox, running, count)
            rig.compare(f"first result, {title}", 7, ours, "host kernel", on_the_host)
