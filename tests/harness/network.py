"""Hosts on one switch. Each is a network namespace, and none has a route out."""

import os

from harness import internet
from harness.internet import inside, ip


def new_namespace():
    with inside():
        return internet.current()


class Host:
    def __init__(self, network, number, more_addresses):
        self.network, self.address, self.port = network, f"10.77.0.{number}", f"port{number}"
        self.namespace, self.is_cut_off = new_namespace(), False
        network.configure(
            f"link add {self.port} type veth peer name eth0"
            f" netns /proc/{os.getpid()}/fd/{self.namespace}",
            f"link set {self.port} master switch up",
        )
        with self.inside():
            addresses = (self.address, *more_addresses)
            ip(*(f"address add {address}/24 dev eth0" for address in addresses))
            ip("link set eth0 up", "link set lo up")

    def inside(self):
        return inside(self.namespace)

    def partition(self):
        """Cuts the host off silently: its link stays up, but its packets are dropped."""
        self.network.configure(f"link set {self.port} nomaster")
        self.is_cut_off = True

    def heal(self):
        if self.is_cut_off:
            self.network.configure(f"link set {self.port} master switch")
            self.is_cut_off = False


class Network:
    def __init__(self):
        self.namespace, self.hosts = new_namespace(), []
        self.configure("link add switch type bridge", "link set switch up")

    def configure(self, *commands):
        with inside(self.namespace):
            ip(*commands)

    def add_host(self, *more_addresses):
        self.hosts.append(Host(self, len(self.hosts) + 1, more_addresses))
        return self.hosts[-1]

    def close(self):
        for owner in (*self.hosts, self):
            os.close(owner.namespace)
