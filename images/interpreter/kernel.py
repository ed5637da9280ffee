"""A client of one Jupyter kernel.

Only the end of its process counts as a kernel's death. There is no heartbeat, since the clock jumps
when a sandbox is restored.
"""

import asyncio
import contextlib
import itertools
import json
import logging
import secrets
import signal
import socket
import tempfile
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import zmq
import zmq.asyncio

from . import limits, wire
from .errors import KernelDiedError
from .languages import Language
from .process import Process

CHANNELS = ("shell", "iopub", "stdin", "control", "hb")

Listener = Callable[[wire.Message], None]


@contextlib.contextmanager
def reserved_ports() -> Iterator[dict[str, int]]:
    """Yields free ports for a kernel to listen on, and reserves them until the block ends."""
    with contextlib.ExitStack() as stack:
        ports = {}
        for channel in CHANNELS:
            holder = stack.enter_context(socket.socket())
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            holder.bind(("127.0.0.1", 0))
            ports[f"{channel}_port"] = holder.getsockname()[1]
        yield ports


class Kernel:
    """A connection to a kernel, which runs one request at a time. Create it with `start_kernel`."""

    def __init__(self, language: Language, process: Process, connection: wire.Json) -> None:
        self._language = language
        self._process = process
        self._key = connection["key"]
        self._shell = self._connect(zmq.DEALER, connection["shell_port"])
        self._control = self._connect(zmq.DEALER, connection["control_port"])
        self._iopub = self._connect(zmq.SUB, connection["iopub_port"])
        self._iopub.subscribe(b"")
        self._kill_reason = ""
        self._request = ""
        self._listener: Listener | None = None
        self._idle: asyncio.Future[None] = asyncio.Future()
        self._readers = [
            asyncio.create_task(self._read_output()),
            asyncio.create_task(self._discard_replies(self._shell)),
            asyncio.create_task(self._discard_replies(self._control)),
        ]
        process.ended.add_done_callback(self._disconnect)

    @property
    def alive(self) -> bool:
        return not self._process.ended.done()

    async def handshake(self) -> None:
        """Repeats a request until the kernel's output arrives.

        ZeroMQ drops whatever is published before our subscription takes effect.
        """
        timeout = 0.1
        while True:
            try:
                async with asyncio.timeout(timeout):
                    return await self._ask("kernel_info_request", {}, None)
            except TimeoutError:
                timeout *= 1.3

    async def execute(self, code: str, listener: Listener, *, silent: bool = False) -> None:
        request = {
            "code": code,
            "silent": silent,
            "store_history": not silent,
            "user_expressions": {},
            "allow_stdin": False,
            "stop_on_error": False,
        }
        await self._ask("execute_request", request, listener)

    def interrupt(self) -> None:
        if not self._language.interrupt_by_message:
            self._process.signal(signal.SIGINT)
        elif self.alive:
            self._control.send_multipart(wire.encode(self._key, "interrupt_request", {})[1])

    async def kill(self, reason: str = "") -> None:
        self._kill_reason = reason
        self._process.signal(signal.SIGKILL)
        await asyncio.shield(self._process.ended)

    async def _ask(self, kind: str, content: wire.Json, listener: Listener | None) -> None:
        ended = self._process.ended
        if self.alive:
            self._request, frames = wire.encode(self._key, kind, content)
            self._listener = listener
            self._idle = asyncio.Future()
            self._shell.send_multipart(frames)
            either: list[asyncio.Future[Any]] = [self._idle, ended]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            self._listener = None
            if self._idle.done():
                return
        raise KernelDiedError(self._kill_reason or ended.result())

    @staticmethod
    def _connect(kind: int, port: int) -> Any:
        channel = zmq.asyncio.Context.instance().socket(kind)
        channel.linger = 0
        channel.reconnect_ivl = 20
        channel.rcvhwm = limits.UNREAD_MESSAGES
        channel.connect(f"tcp://127.0.0.1:{port}")
        return channel

    def _disconnect(self, _: object) -> None:
        for reader in self._readers:
            reader.cancel()
        for channel in (self._shell, self._control, self._iopub):
            channel.close()

    async def _read_output(self) -> None:
        for count in itertools.count(1):
            frames = await self._iopub.recv_multipart()
            try:
                self._deliver(wire.decode(frames))
            except Exception:
                logging.exception("dropped a message of the %s kernel", self._language.name)
            # Receiving does not yield to the event loop while messages are queued, so yield
            # explicitly, or a flood of output would starve the service.
            if count % limits.MESSAGES_IN_A_ROW == 0:
                await asyncio.sleep(0)

    def _deliver(self, message: wire.Message) -> None:
        if message.parent != self._request or self._idle.done():
            return
        if message.type == "status" and message.content["execution_state"] == "idle":
            self._idle.set_result(None)
        elif self._listener:
            self._listener(message)

    @staticmethod
    async def _discard_replies(channel: Any) -> None:
        """Reads and drops the kernel's replies, which only repeat what its output messages say."""
        while True:
            await channel.recv_multipart()


async def start_kernel(language: Language, cwd: str, variables: Mapping[str, str]) -> Kernel:
    # Use TCP, because loopback connections survive a snapshot, and the R and Java kernels support
    # no other transport.
    with reserved_ports() as ports, tempfile.TemporaryDirectory(dir="/tmp") as folder:
        connection = {
            "transport": "tcp",
            "ip": "127.0.0.1",
            "signature_scheme": "hmac-sha256",
            "key": secrets.token_hex(16),
            **ports,
        }
        path = f"{folder}/kernel.json"
        with open(path, "w") as file:
            json.dump(connection, file)
        process = Process([*language.command, path], cwd, variables)
        kernel = Kernel(language, process, connection)
        try:
            async with asyncio.timeout(limits.START_SECS):
                await kernel.handshake()
        except (KernelDiedError, TimeoutError) as error:
            await kernel.kill()
            how = str(error) or f"gave no answer in {limits.START_SECS} s"
            said = process.diagnostics.decode(errors="replace")
            raise KernelDiedError(f"{how} while starting. {said}".strip()) from None
        return kernel
