"""Simulated workers. They speak the real protocol but run nothing: every call succeeds at once."""

import asyncio
import json
import ssl
import sys
import tempfile
from typing import Any

CONTROL = "control.space.internal"
SEED = {"template_name": "seed", "digest": "sha256:" + "5" * 64, "file_digest": "5" * 64}
REPLIES: dict[str, Any] = {
    "Create": SEED["digest"],
    "Inspect": {"is_running": True},
    "Collect": True,
}


async def read_message(reader: asyncio.StreamReader) -> tuple[list[str], Any]:
    """Reads one HTTP message. Returns the words of its first line, and its body."""
    head = (await reader.readuntil(b"\r\n\r\n")).decode()
    length = int(head.lower().partition("content-length:")[2].split()[0])
    return head.partition("\r\n")[0].split(), json.loads(await reader.readexactly(length))


def write_message(writer: asyncio.StreamWriter, start: str, body: Any) -> None:
    text = json.dumps(body).encode()
    writer.write(f"{start}\r\ncontent-length: {len(text)}\r\n\r\n".encode() + text)


class Caller:
    """An RPC client with one connection, which makes one call at a time."""

    def __init__(self, port: int, tls: ssl.SSLContext | None = None) -> None:
        self.port, self.tls, self.turn = port, tls, asyncio.Lock()
        self.streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def post(self, path: str, body: Any, headers: str = "") -> Any:
        async with self.turn:
            self.streams = self.streams or await asyncio.open_connection(
                "127.0.0.1", self.port, ssl=self.tls, server_hostname=CONTROL if self.tls else None
            )
            write_message(self.streams[1], f"POST {path} HTTP/1.1\r\nhost: space{headers}", body)
            words, reply = await read_message(self.streams[0])
        if int(words[1]) >= 300:
            raise RuntimeError(reply)
        return reply


def trusting(authority: str, purpose: int, certificate: str = "") -> ssl.SSLContext:
    context = ssl.SSLContext(purpose)
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_verify_locations(cadata=authority)
    if certificate:
        with tempfile.NamedTemporaryFile("w") as file:
            print(certificate, file=file, flush=True)
            context.load_cert_chain(file.name)
    return context


async def simulate(
    name: str, unauthenticated: Caller, token: str, authority: str, ready: list[str]
) -> None:
    certificate = (await unauthenticated.post("/Join", {"token": token}))["certificate_pem"]
    controller = Caller(
        unauthenticated.port, trusting(authority, ssl.PROTOCOL_TLS_CLIENT, certificate)
    )
    report = {"memory_mib": 262144, "free_mib": 262144, "overcommit": 10, "system_releases": [SEED]}
    committed = 0

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        nonlocal committed
        try:
            while True:
                words, request = await read_message(reader)
                if words[1] == "/Create":
                    committed += request["tenant"]["size"]["memory_mib"]
                    # A real worker also fetches the egress rules during a create.
                    await controller.post("/AskRules", {"id": request["machine"]})
                write_message(writer, "HTTP/1.1 200 OK", REPLIES.get(words[1][1:], {}))
        except (OSError, asyncio.IncompleteReadError):
            writer.close()

    server = await asyncio.start_server(
        serve, "127.0.0.1", 0, ssl=trusting(authority, ssl.PROTOCOL_TLS_SERVER, certificate)
    )
    host = {"engine": "gvisor", "title": "simulated"}
    beat = {
        "name": name,
        "address": f"127.0.0.1:{server.sockets[0].getsockname()[1]}",
        "host": host,
    }
    await controller.post("/Heartbeat", beat | {"report": report, "residents": []})
    ready.append(name)
    while True:
        await asyncio.sleep(5)
        await controller.post(
            "/Heartbeat", beat | {"report": report | {"committed_mib": committed}}
        )


async def main(port: int, token: str, count: int) -> None:
    authority = (await Caller(port).post("/AskAuthority", {"nonce": ""}))["authority_pem"]
    unauthenticated = Caller(port, trusting(authority, ssl.PROTOCOL_TLS_CLIENT))
    ready: list[str] = []
    workers = asyncio.gather(
        *(
            simulate(f"simulated-{n}", unauthenticated, token, authority, ready)
            for n in range(count)
        )
    )
    while len(ready) < count and not workers.done():
        await asyncio.sleep(0.1)
    print("ready", flush=True)
    await workers


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]), sys.argv[2], int(sys.argv[3])))
