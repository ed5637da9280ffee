#!/usr/bin/env python3
"""Resident memory of a server with one idle sandbox, and of its agent. Run as root."""

from pathlib import Path

import rig

if __name__ == "__main__":
    with rig.server("gvisor") as server:
        sandbox = server.create()
        for _ in range(20):
            agent = b"".join(server.output(sandbox, "cat", "/proc/1/status")).decode()
        print(f"server {rig.resident_mib(Path(f'/proc/{server.pid}/status').read_text()):5.1f} MiB")
        print(f"agent  {rig.resident_mib(agent):5.1f} MiB")
