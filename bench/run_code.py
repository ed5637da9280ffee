#!/usr/bin/env python3
"""Times Sandbox.create() up to a cell's result, against a new Jupyter kernel on the host.

Run as root, with a Python that has e2b-code-interpreter, ipykernel and pandas.
"""

import importlib
import json
import os
import subprocess
import time

import rig

CELL = "import pandas; 1+1"


def in_a_sandbox() -> float:
    sdk = importlib.import_module("e2b_code_interpreter")
    start = time.perf_counter()
    sandbox = sdk.Sandbox.create()
    answer = sandbox.run_code(CELL).text
    elapsed = time.perf_counter() - start
    sandbox.kill()
    if answer != "2":
        raise RuntimeError(answer)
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
    with rig.server("gvisor") as server:
        os.environ |= json.loads(
            subprocess.check_output([rig.SPACE, "env", "--json", "--data-dir", server.data_dir])
        )
        rig.compare("create to first result", 9, in_a_sandbox, "host kernel", on_the_host)
