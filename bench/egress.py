#!/usr/bin/env python3
"""Compares the gateway with socat and mitmproxy, in an isolated network namespace. Run as root.

The client runs at the host's end of a sandbox's network link, so that the guest's speed does not
affect the result.
"""

import argparse
import contextlib
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import rig

SITE = "203.0.113.10"

SITE_SERVER = """
import socket, ssl, sys, threading
def zeros():
    block, listener = bytes(1 << 20), socket.create_server(("", 9000))
    while True:
        with listener.accept()[0] as peer:
            for _ in range(int(peer.recv(8, socket.MSG_WAITALL) or 0)):
                peer.sendall(block)
def answer(peer):
    with tls.wrap_socket(peer, server_side=True) as secure:
        while request := secure.recv(65536):
            status = b"200 OK" if b"a-long-secret" in request else b"401 No"
            secure.sendall(b"HTTP/1.1 " + status + b"\\r\\ncontent-length: 2\\r\\n\\r\\nok")
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(*sys.argv[1:])
threading.Thread(target=zeros).start()
listener = socket.create_server(("", 443))
while True:
    peer = listener.accept()[0]
    peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    threading.Thread(target=answer, args=(peer,)).start()
"""
# Client programs, each of which prints the rate that it achieved.
DOWNLOAD = """
import socket, sys, time
block, mib, got = bytearray(1 << 20), int(sys.argv[3]), 0
start, peer = time.perf_counter(), socket.create_connection((sys.argv[1], int(sys.argv[2])))
peer.sendall(b"%8d" % mib)
while count := peer.recv_into(block):
    got += count
assert got == mib << 20
print(mib / (time.perf_counter() - start))
"""
REQUESTS = """
import socket, ssl, sys, time
tls, count, each = ssl._create_unverified_context(), 0, int(sys.argv[3])
start = time.perf_counter()
while time.perf_counter() - start < 2:
    peer = socket.create_connection((sys.argv[1], int(sys.argv[2])))
    peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with tls.wrap_socket(peer, server_hostname="bench.test") as secure:
        for _ in range(each):
            secure.sendall(b"GET / HTTP/1.1\\r\\nhost: bench.test\\r\\n\\r\\n")
            answer = secure.recv(65536)
            assert answer.startswith(b"HTTP/1.1 200"), answer
            while not answer.endswith(b"ok"):
                answer += secure.recv(65536)
            count += 1
print(count / (time.perf_counter() - start))
"""


@contextlib.contextmanager
def listening(port: int, *command: str) -> Iterator[None]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while True:
                with socket.socket() as probe:
                    if probe.connect_ex((SITE, port)) == 0:
                        break
                if process.poll() is not None:
                    raise RuntimeError(f"{command[0]} did not start")
                time.sleep(0.1)
            yield
        finally:
            process.kill()


def link_of(server: rig.Server, policy: dict[str, object]) -> list[str]:
    """Returns a command prefix that runs a program behind the gateway, under `policy`."""
    sandbox = server.create(
        network_policy={"egress": {"default_action": "deny", "allow": [{"ip": SITE}]}} | policy
    )
    pid = rig.engine_pid(server, sandbox)
    return ["nsenter", f"--net=/proc/{pid}/ns/net"]


def injection(server: rig.Server) -> dict[str, object]:
    body = {"provider": "inline", "request_id": "bench", "secret": "a-long-secret"}
    binding = json.load(server.open("POST", "/credential-references", body))
    rule = {
        "rule_id": "bench",
        "destination": {"exact_host": "bench.test"},
        "supported_http_methods": ["GET"],
        "credential_header_bindings": [binding | {"header_name": "authorization"}],
    }
    return {"tls_interception": "on", "network_credential_rules": [rule]}


def measure(home: Path, rounds: int) -> None:
    certificate, key = str(home / "site.pem"), str(home / "site.key")
    subprocess.run(
        [
            "openssl",
            "req",
            "-x509",
            "-newkey",
            "ec",
            "-pkeyopt",
            "ec_paramgen_curve:P-256",
            "-nodes",
            "-subj",
            "/CN=bench",
            "-addext",
            f"subjectAltName=DNS:bench.test,IP:{SITE}",
            "-keyout",
            key,
            "-out",
            certificate,
        ],
        check=True,
        capture_output=True,
    )
    os.environ["SSL_CERT_FILE"] = certificate
    mitmproxy = [
        "mitmdump",
        "-q",
        "-p",
        "9443",
        "-m",
        f"reverse:https://{SITE}",
        "--set",
        f"confdir={home}",
        "--set",
        f"ssl_verify_upstream_trusted_ca={certificate}",
        "-H",
        "/~q/authorization/a-long-secret",
    ]
    with (
        listening(443, sys.executable, "-c", SITE_SERVER, certificate, key),
        listening(9001, "socat", "-b262144", "TCP-LISTEN:9001,fork", f"TCP:{SITE}:9000"),
        listening(9443, *mitmproxy),
        rig.server("gvisor", "--egress-allow-private", f"{SITE}/32") as server,
    ):
        plain, intercepted = link_of(server, {}), link_of(server, injection(server))
        for title, client, amount, link, port, other, other_port in [
            ("relayed MiB/s", DOWNLOAD, 1024, plain, 9000, "socat", 9001),
            ("requests/s, 100 a connection", REQUESTS, 100, intercepted, 443, "mitmproxy", 9443),
            ("requests/s, 1 a connection", REQUESTS, 1, intercepted, 443, "mitmproxy", 9443),
        ]:
            run = [sys.executable, "-c", client, SITE]
            commands = [*link, *run, str(port), str(amount)], [*run, str(other_port), str(amount)]
            pairs = [
                [float(subprocess.check_output(each)) for each in commands] for _ in range(rounds)
            ]
            ours, theirs = (statistics.median(side) for side in zip(*pairs, strict=True))
            print(
                f"{title:<30} {ours:6.0f}   {other:<10} {theirs:6.0f}   ratio {ours / theirs:.2f}"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not arguments.inside:
        os.execvp("unshare", ["unshare", "--net", sys.executable, "-B", *sys.argv, "--inside"])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    subprocess.run(["ip", "address", "add", f"{SITE}/32", "dev", "lo"], check=True)
    with tempfile.TemporaryDirectory(prefix="space-bench.", dir="/var/tmp") as folder:
        measure(Path(folder), arguments.rounds)
