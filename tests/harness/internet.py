"""A private internet for tests: two linked network namespaces with no route to the outside.

The test and its server run in one. The mock sites, which are threads of the test, listen in the
other.
"""

import contextlib
import ctypes
import os
import subprocess

NODE, SHARED, OTHER, RESOLVER = (f"203.0.113.{host}" for host in (1, 10, 11, 53))
PRIVATE = "10.99.0.10"
CLONE_NEWNET = 0x40000000
LIBC = ctypes.CDLL(None, use_errno=True)


def current():
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


def enter(namespace):
    assert LIBC.setns(namespace, CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())


@contextlib.contextmanager
def inside(namespace=None):
    """Moves this thread, and what it starts, into `namespace` or a new network namespace."""
    home = current()
    if namespace is None:
        assert LIBC.unshare(CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
    else:
        enter(namespace)
    try:
        yield
    finally:
        enter(home)
        os.close(home)


def ip(*commands):
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


@contextlib.contextmanager
def internet():
    """Moves the caller into the node's namespace, and yields the mock sites' namespace."""
    with inside():
        sites = current()
    with inside():
        ip(
            f"link add node type veth peer name sites netns /proc/{os.getpid()}/fd/{sites}",
            f"address add {NODE}/24 dev node",
            "link set node up",
            "link set lo up",
            f"route add {PRIVATE} dev node",
        )
        with inside(sites):
            addresses = (
                f"address add {address}/24 dev sites"
                for address in (SHARED, OTHER, RESOLVER, PRIVATE)
            )
            ip(*addresses, "link set sites up", "link set lo up")
        try:
            yield sites
        finally:
            os.close(sites)


def make_certificate(folder, name, *hosts):
    """Makes a self-signed certificate. Returns its PEM file, which also holds the key."""
    file = folder / f"{name}.pem"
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
            f"/CN={name}",
            "-addext",
            "subjectAltName=" + ",".join(f"DNS:{host}" for host in hosts),
            "-keyout",
            file.with_suffix(".key"),
            "-out",
            file,
        ],
        check=True,
        capture_output=True,
    )
    file.write_text(file.read_text() + file.with_suffix(".key").read_text())
    return file
