#!/usr/bin/env python3
"""Compares output and file transfers with raw TCP to a gVisor guest, and opens 1,000 streams.

Run as root.
"""

import argparse
import contextlib
import json
import socket
import statistics
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path

import rig

MIB = 2**20
# The baseline: a server in the guest that sends or receives zeros as fast as it can, with no file,
# pipe or framing. When asked to send -1 bytes, it writes what it receives to a file.
RAW_SERVER = """
import socket
block, listener = bytearray(1 << 20), socket.create_server(("", 9000))
print(flush=True)
while True:
    with listener.accept()[0] as peer:
        down = int(peer.recv(8, socket.MSG_WAITALL))
        for _ in range(down):
            peer.sendall(block)
        with open("big" if down < 0 else "/dev/null", "wb", 0) as file:
            while got := peer.recv_into(block):
                if down < 0:
                    file.write(memoryview(block)[:got])
"""
# Writes the same block of zeros as RAW_SERVER to stdout, so that only the transport differs.
WRITER = """
import sys
block = bytearray(1 << 20)
for _ in range(int(sys.argv[1])):
    sys.stdout.buffer.write(block)
"""
RAW_CLIENT = """
import socket, sys, time
block, down, up = bytearray(1 << 20), int(sys.argv[1]), int(sys.argv[2])
start, peer = time.perf_counter(), socket.create_connection(("169.254.0.21", 9000))
peer.sendall(b"%8d" % down)
for _ in range(up):
    peer.sendall(block)
peer.shutdown(socket.SHUT_WR)
while peer.recv_into(block):
    pass
print(time.perf_counter() - start)
"""


def raw_tcp(server: rig.Server, sandbox: str, down: int, up: int) -> float:
    """Times a raw transfer from the host's end of the sandbox's link, as the server connects."""
    pid = rig.engine_pid(server, sandbox)
    client = [
        "nsenter",
        f"--net=/proc/{pid}/ns/net",
        sys.executable,
        "-c",
        RAW_CLIENT,
        str(down),
        str(up),
    ]
    return float(subprocess.check_output(client))


def begin(
    server: rig.Server, method: str, path: str, length: int, accept: str = "*/*"
) -> socket.socket:
    host, port = server.address.split(":")
    peer = socket.create_connection((host, int(port)))
    headers = server.headers() | {
        "Content-Length": str(length),
        "Accept": accept,
        "Connection": "close",
    }
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    peer.sendall(f"{method} /v1{path} HTTP/1.1\r\n{lines}\r\n".encode())
    return peer


def transfer(
    server: rig.Server, method: str, path: str, body: list[bytes], least: int, accept: str = "*/*"
) -> None:
    """Makes a request and counts the response's bytes.

    Like the raw client, it does not parse them.
    """
    with begin(server, method, path, sum(map(len, body)), accept) as peer:
        for piece in body:
            peer.sendall(piece)
        status, block, total = peer.recv(12, socket.MSG_WAITALL), bytearray(MIB), 0
        while got := peer.recv_into(block):
            total += got
    if not status.startswith(b"HTTP/1.1 20") or total < least:
        raise RuntimeError(f"{method} {path}: {status!r} and {total} bytes")


def peak_mib(server: rig.Server, work: Callable[[], object]) -> float:
    peak, thread = 0.0, threading.Thread(target=work)
    thread.start()
    while thread.is_alive():
        peak = max(peak, rig.resident_mib(Path(f"/proc/{server.pid}/status").read_text()))
        thread.join(0.1)
    return peak


def throughput(server: rig.Server, size: int, rounds: int) -> None:
    sandbox = server.create()
    base = f"/sandboxes/{sandbox}"
    serving = server.output(sandbox, "python3", "-c", RAW_SERVER)
    next(serving)
    server.connection.close()
    file = f"{base}/files/content?path=big"
    zeros = json.dumps({"command": ["python3", "-c", WRITER, str(size)]}).encode()
    jobs: dict[str, tuple[Callable[[], None], int, int]] = {
        "upload": (lambda: transfer(server, "PUT", file, [bytes(MIB)] * size, 0), 0, size),
        "upload, raw TCP too into a file": (
            lambda: transfer(server, "PUT", file, [bytes(MIB)] * size, 0),
            -1,
            size,
        ),
        "download": (lambda: transfer(server, "GET", file, [], size * MIB), size, 0),
        "output": (
            lambda: transfer(
                server,
                "POST",
                f"{base}/commands",
                [zeros],
                size * MIB * 4 // 3,
                "text/event-stream",
            ),
            size,
            0,
        ),
    }
    idle = peak_mib(server, lambda: raw_tcp(server, sandbox, 1, 0))
    print(f"{size} MiB, medians of {rounds} rounds; the idle server has {idle:.1f} MiB")
    for name, (job, down, up) in jobs.items():
        pairs = []
        for _ in range(rounds):
            if up:
                list(server.output(sandbox, "rm", "-f", "big"))
            elapsed = rig.seconds(job)
            if down < 0:
                list(server.output(sandbox, "rm", "big"))
            pairs.append((elapsed, raw_tcp(server, sandbox, down, up)))
        ours, raw = (size / statistics.median(side) for side in zip(*pairs, strict=True))
        print(
            f"{name:<32} {ours:6.0f} MiB/s   raw TCP {raw:6.0f} MiB/s   ratio {ours / raw:.2f}"
            f"   server peak {peak_mib(server, job):.1f} MiB"
        )
    server.delete(sandbox)


def many_streams(server: rig.Server) -> None:
    """Opens 1,000 streams, 500 on each of two sandboxes, because one sandbox allows 512.

    Every stream follows a command that waits for a signal.
    """
    with contextlib.ExitStack() as stack:
        readers, kills = [], []
        for sandbox in (server.create(), server.create()):
            command = json.load(
                server.open(
                    "POST", f"/sandboxes/{sandbox}/commands", {"command": ["sleep", "1000"]}
                )
            )
            kills.append(f"/sandboxes/{sandbox}/processes/{command['process_id']}:kill")
            attach = command["attach"]
            request = f"GET {attach['events_url']} HTTP/1.0\r\n"
            request += f"Authorization: Bearer {attach['token']}\r\n\r\n"
            for _ in range(500):
                peer = stack.enter_context(socket.create_connection(server.data_plane))
                peer.sendall(request.encode())
                readers.append(stack.enter_context(peer.makefile("rb")))
        opened = sum(any(b"process_started" in line for line in reader) for reader in readers)
        memory = rig.resident_mib(Path(f"/proc/{server.pid}/status").read_text())
        for path in kills:
            server.open("POST", path).read()
        ended = sum(b"process_exited" in reader.read() for reader in readers)
        print(f"{opened} streams open at once, server {memory:.1f} MiB; {ended} saw the exit")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mib", type=int, default=1024)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with rig.server("gvisor") as running:
        throughput(running, arguments.mib, arguments.rounds)
        many_streams(running)
