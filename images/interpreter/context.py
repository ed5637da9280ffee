"""A context: a kernel that is replaced when it dies, and the cells that wait for it."""

import asyncio
import logging
import uuid

from . import limits
from .errors import KernelDiedError, ServiceError
from .events import error_event
from .execution import Execution
from .identity import Identity, current_identity
from .kernel import Kernel, start_kernel
from .languages import Language
from .wire import Json, Message


class Context:
    def __init__(self, language: Language, cwd: str, base_variables: dict[str, str]) -> None:
        self.id = str(uuid.uuid4())
        self.language = language
        self.cwd = cwd
        self._base_variables = base_variables
        self._kernel: Kernel | None = None
        self._seen = Identity("", {})
        self._count = 0
        self._closed = False
        # A cell holds this lock from start to end. The lock is fair, so cells run in order of
        # arrival.
        self._turn = asyncio.Lock()
        # Held while the kernel is replaced. It is a separate lock, so that a restart need not wait
        # for the running cell.
        self._replacing = asyncio.Lock()
        self._queue: set[asyncio.Task[None]] = set()

    def describe(self) -> Json:
        return {"id": self.id, "language": self.language.name, "cwd": self.cwd}

    async def start(self, *, preload: bool = False) -> None:
        try:
            kernel = await self._live_kernel()
            if preload:
                # Reseeding is what a restored sandbox does before its first cell. Running it once
                # here warms that code path.
                await self._adjust(kernel, self.language.preload, self.language.reseed)
        except KernelDiedError as error:
            raise ServiceError(500, f"The {self.language.name} kernel {error}") from None

    async def restart(self) -> None:
        await self._kill("was restarted")
        await self.start()

    async def close(self) -> None:
        self._closed = True
        await self._kill("was removed")

    def submit(self, execution: Execution) -> None:
        if len(self._queue) >= limits.QUEUED_EXECUTIONS:
            raise ServiceError(
                429, f"This context has {limits.QUEUED_EXECUTIONS} executions waiting already."
            )
        task = asyncio.create_task(self._serve(execution))
        self._queue.add(task)
        task.add_done_callback(self._queue.discard)

    async def _serve(self, execution: Execution) -> None:
        # If the cell is abandoned while it is queued, it leaves the queue at once.
        task = asyncio.current_task()
        assert task
        waiting = True
        execution.abandoned.add_done_callback(lambda _: waiting and task.cancel())
        try:
            async with self._turn:
                waiting = False
                await self._run(execution)
        except KernelDiedError as error:
            reason = f"The context's state is lost: its kernel {error}"
            execution.emit(error_event("ContextRestarting", reason))
        except Exception as error:
            logging.exception("an execution failed")
            execution.emit(error_event("InternalError", repr(error)))
        finally:
            execution.finish()

    async def _run(self, execution: Execution) -> None:
        language = self.language
        kernel = await self._live_kernel()
        setup = self._catch_up()
        if execution.variables:
            setup.append(language.override(execution.variables))
        await self._adjust(kernel, *setup)
        if not execution.abandoned.done():
            self._count += 1
            execution.emit({"type": "number_of_executions", "execution_count": self._count})
            await self._run_cell(kernel, execution)
        if execution.variables:
            await self._adjust(kernel, language.restore)

    @staticmethod
    async def _run_cell(kernel: Kernel, execution: Execution) -> None:
        task = asyncio.create_task(kernel.execute(execution.code, execution.hear))
        await asyncio.wait([task, execution.abandoned], return_when=asyncio.FIRST_COMPLETED)
        # Interrupt repeatedly, because a kernel ignores an interrupt that arrives just before the
        # cell starts.
        for timeout in limits.INTERRUPT_WAITS_SECS:
            if not task.done():
                kernel.interrupt()
                await asyncio.wait([task], timeout=timeout)
        if not task.done():
            await kernel.kill("ignored every interrupt")
        await task

    def _catch_up(self) -> list[str]:
        """Returns the code that updates the kernel if the sandbox's identity has changed.

        After a restore or fork, the kernel needs the new sandbox's variables and new random seeds.
        """
        seen, now = self._seen, current_identity()
        self._seen = now
        if now == seen:
            return []
        gone = {name: self._base_variables.get(name) for name in seen.variables}
        setup = [self.language.assign(gone | now.variables)]
        if now.host_name != seen.host_name:
            setup.append(self.language.reseed)
        return setup

    async def _adjust(self, kernel: Kernel, *code: str) -> None:
        """Runs the service's own code in the kernel.

        Clients do not see it, and it is not counted as an execution.
        """

        def log_error(message: Message) -> None:
            # Log only the error's name, because its message may quote a variable's value.
            if message.type == "error":
                logging.error("%s setup failed: %s", self.language.name, message.content["ename"])

        if any(code):
            await kernel.execute("\n".join(code), log_error, silent=True)

    async def _live_kernel(self) -> Kernel:
        async with self._replacing:
            if self._closed:
                raise KernelDiedError("was removed")
            if not (self._kernel and self._kernel.alive):
                self._count = 0
                self._seen = current_identity()
                variables = self._base_variables | self._seen.variables
                try:
                    self._kernel = await start_kernel(self.language, self.cwd, variables)
                except OSError as error:
                    raise KernelDiedError(f"could not start: {error}") from None
                # Set the variables in code too, because Java's system properties do not come from
                # the environment.
                await self._adjust(self._kernel, self.language.assign(self._seen.variables))
            return self._kernel

    async def _kill(self, reason: str) -> None:
        async with self._replacing:
            if self._kernel:
                await self._kernel.kill(reason)
