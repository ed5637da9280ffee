"""Impersonates a guest's agent, and answers each call with one of the given byte strings.

It runs on the host's side of a sandbox's own isolated network namespace, and takes the guest's
address there. Each argument is HEX, or HEX* to repeat the bytes until the server disconnects.
"""

import contextlib
import fcntl
import socket
import struct
import sys

GUEST, SIOCSIFADDR, SIOCSIFNETMASK = "169.254.0.21", 0x8916, 0x891C

if __name__ == "__main__":
    listener = socket.socket()
    for request, address in ((SIOCSIFADDR, GUEST), (SIOCSIFNETMASK, "255.255.255.255")):
        setting = struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET, socket.inet_aton(address))
        fcntl.ioctl(listener, request, setting)
    listener.bind((GUEST, 997))
    listener.listen()
    print("listening", flush=True)
    for answer in sys.argv[1:]:
        with listener.accept()[0] as call, contextlib.suppress(ConnectionError):
            call.recv(65536)
            for _ in range(100_000 if answer.endswith("*") else 1):
                call.sendall(bytes.fromhex(answer.rstrip("*")))
            call.recv(1)
