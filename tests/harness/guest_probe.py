"""Network helpers that run inside a sandbox. harness.egress.probe appends a test's expression."""

import socket
import ssl
import struct


def ask(name, kind=1, server="169.254.0.22", tcp=False):
    """Sends a DNS query. Returns the response code and the number of records."""
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    query = struct.pack(">6H", 7, 0x100, 1, 0, 0, 0) + labels + struct.pack(">xHH", kind, 1)
    with socket.socket(type=socket.SOCK_STREAM if tcp else socket.SOCK_DGRAM) as peer:
        peer.connect((server, 53))
        peer.send(struct.pack(">H", len(query)) * tcp + query)
        answer = peer.recv(4096)[2 * tcp :]
    return (answer[3] & 15, answer[7]) if not answer[2] & 2 else "truncated"


def dial(address, port, sni=None, verify=True, alpn=None):
    peer = socket.create_connection((address, port))
    if sni is None:
        return peer
    context = ssl.create_default_context()
    context.set_alpn_protocols([alpn] if alpn else [])
    context.check_hostname = verify
    context.verify_mode = ssl.CERT_REQUIRED if verify else ssl.CERT_NONE
    return context.wrap_socket(peer, server_hostname=sni or None)


def say(address, port, data, **options):
    """Sends `data`, and returns the whole response, or "cut" if the connection fails."""
    try:
        with dial(address, port, **options) as peer:
            peer.sendall(data)
            return b"".join(iter(lambda: peer.recv(65536), b"")).decode()
    except OSError:
        return "cut"


def get(host, path="/", more="Connection: close\r\n"):
    return f"GET {path} HTTP/1.1\r\nHost: {host}\r\n{more}\r\n".encode()
