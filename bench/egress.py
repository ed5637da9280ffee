#!/usr/bin/env python3
"""Compares the gateway with socat, mitmproxy and nginx, in a network namespace. Run as root.

The client runs at the host's end of a sandbox's network link, so that the guest's speed does not
affect the result.
"""

import argparse
import contextlib
import itertools
import json
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import rig

SITE = "203.0.113.10"
FILES = {"16 KiB": 16 << 10, "1 MiB": 1 << 20, "64 MiB": 64 << 20}

NGINX = """
daemon off; master_process off; pid nginx.pid; events {}
http {
  access_log off; keepalive_requests 1000000;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
  uwsgi_temp_path .; scgi_temp_path .;
  server {
    listen 443 ssl http2; ssl_protocols TLSv1.3;
    ssl_certificate site.pem; ssl_certificate_key site.key;
    location = / { if ($http_authorization !~ a-long-secret) { return 401; } return 200 ok; }
    location /files/ { root .; expires 1d; }
  }
}
"""
ZEROS = """
import socket
block, listener = bytes(1 << 20), socket.create_server(("", 9000))
while True:
    with listener.accept()[0] as peer:
        for _ in range(int(peer.recv(8, socket.MSG_WAITALL) or 0)):
            peer.sendall(block)
"""
DOWNLOAD = """
import socket, sys, time
block, mib, got = bytearray(1 << 20), 1024, 0
start, peer = time.perf_counter(), socket.create_connection((sys.argv[1], int(sys.argv[2])))
peer.sendall(b"%8d" % mib)
while count := peer.recv_into(block):
    got += count
assert got == mib << 20
print(mib / (time.perf_counter() - start))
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


def download_rate(link: list[str], port: int) -> float:
    return float(subprocess.check_output([*link, sys.executable, "-c", DOWNLOAD, SITE, str(port)]))


def request_rate(link: list[str], port: int, url: str, flags: str) -> float:
    """Returns the requests that four clients complete in a second."""
    command = [*link, "h2load", "-c4", "-D2", f"--connect-to={SITE}:{port}", *flags.split(), url]
    report = subprocess.check_output(command, text=True, timeout=30)
    if " 0 failed" not in report or " 0 3xx, 0 4xx, 0 5xx" not in report:
        raise RuntimeError(report)
    return float(re.findall(r"([\d.]+) req/s", report)[0])


def connection_rate(link: list[str], port: int) -> float:
    """Returns the same for requests that each have a connection and a handshake of their own."""
    flags = ["-q", "-c4", "-t2", "-n1000000", "-HHost: bench.test"]
    command = [*link, "ab", *flags, f"https://{SITE}:{port}/"]
    report = subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)
    # mitmproxy ends TLS without notice, which ab counts as a failure. So this counts the bodies.
    done, body_bytes = map(
        int, re.findall(r"(?:Complete requests|HTML transferred): +(\d+)", report)
    )
    if "Non-2xx" in report or body_bytes < done * len("ok"):
        raise RuntimeError(report)
    return float(re.findall(r"Requests per second: +([\d.]+)", report)[0])


def compare(
    title: str, rounds: int, ours: Callable[[], float], other: str, theirs: Callable[[], float]
) -> None:
    pairs = [(ours(), theirs()) for _ in range(rounds)]
    mine, baseline = (statistics.median(side) for side in zip(*pairs, strict=True))
    print(f"{title:<38} {mine:7.0f}   {other:<10} {baseline:7.0f}   ratio {mine / baseline:.2f}")


def prepare_site(home: Path) -> None:
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=bench"
    names = f"subjectAltName=DNS:bench.test,DNS:files.test,IP:{SITE}"
    command = [*make.split(), "-addext", names, "-keyout", "site.key", "-out", "site.pem"]
    subprocess.run(command, cwd=home, check=True, capture_output=True)
    (home / "nginx.conf").write_text(NGINX)
    (home / "files").mkdir()
    for size in FILES.values():
        (home / f"files/{size}").write_bytes(os.urandom(size))
    os.environ["SSL_CERT_FILE"] = str(home / "site.pem")
    # All sides use OpenSSL's defaults. A host's own choice of curve can hide every other cost.
    os.environ["OPENSSL_CONF"] = os.devnull


def measure(home: Path, rounds: int) -> None:
    prepare_site(home)
    mitmproxy = ["mitmdump", "-q", "-p9443", f"-mreverse:https://{SITE}", f"--set=confdir={home}"]
    mitmproxy += [f"--set=ssl_verify_upstream_trusted_ca={home}/site.pem"]
    mitmproxy += ["-H/~q/authorization/a-long-secret"]
    with (
        listening(443, "nginx", "-p", str(home), "-c", "nginx.conf", "-e", "stderr"),
        listening(9000, sys.executable, "-c", ZEROS),
        listening(9001, "socat", "-b262144", "TCP-LISTEN:9001,fork", f"TCP:{SITE}:9000"),
        listening(9443, *mitmproxy),
        rig.server("gvisor", "--egress-allow-private", f"{SITE}/32") as server,
    ):
        plain, link = link_of(server, {}), link_of(server, injection(server))
        relayed, direct = partial(download_rate, plain, 9000), partial(download_rate, [], 9001)
        compare("relayed MiB/s", rounds, relayed, "socat", direct)
        requests = partial(request_rate, url="https://bench.test/")
        for title, rate in {
            "kept connections": partial(requests, flags="--h1"),
            "new connections": partial(connection_rate),
            "HTTP/2": partial(requests, flags="-m16"),
        }.items():
            ours, theirs = partial(rate, link, 443), partial(rate, [], 9443)
            compare(f"requests/s, {title}", rounds, ours, "mitmproxy", theirs)
        for (protocol, flags), (title, size) in itertools.product(
            {"HTTP/1.1": "--h1", "HTTP/2": ""}.items(), FILES.items()
        ):
            rate = partial(
                request_rate, port=443, url=f"https://files.test/files/{size}", flags=flags
            )
            ours, theirs = partial(rate, link), partial(rate, [])
            compare(f"cached files/s, {title}, {protocol}", rounds, ours, "nginx", theirs)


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
