"""E2B's Python SDKs, unmodified, with no setting but what `space env` prints."""

import asyncio
import inspect
import os
import threading

import pytest

from harness import internet
from harness.server import Server


@pytest.fixture(scope="session", autouse=True)
def server():
    """A server in an isolated network, so that a misconfigured SDK cannot reach the real E2B."""
    with internet.inside():
        internet.ip("link set lo up")
        server = Server("gvisor")
        try:
            server.start()
            for name in list(os.environ):
                if name.startswith("E2B_") or name.lower().endswith("_proxy"):
                    del os.environ[name]
            os.environ.update(server.variables)
            yield server
        finally:
            server.close()


class Awaiting:
    """Makes an async object look like its sync twin, so that one test serves both."""

    def __init__(self, target, loop):
        self._target, self._loop = target, loop

    def __getattr__(self, name):
        return self._wrap(getattr(self._target, name))

    def __call__(self, *arguments, **options):
        async def call():
            result = self._target(*arguments, **options)
            return await result if inspect.isawaitable(result) else result

        return self._wrap(asyncio.run_coroutine_threadsafe(call(), self._loop).result())

    def _wrap(self, value):
        if isinstance(value, list):
            return list(map(self._wrap, value))
        is_async = callable(value) or "async" in type(value).__module__
        return Awaiting(value, self._loop) if is_async else value


@pytest.fixture(scope="session", params=["sync", "async"])
def sdk(request, server):
    """Gives a function that looks up an SDK class, in its sync or async variant."""
    import e2b

    if request.param == "sync":
        yield lambda name, module=e2b: getattr(module, name)
        return
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    yield lambda name, module=e2b: Awaiting(getattr(module, f"Async{name}"), loop)
    loop.call_soon_threadsafe(loop.stop)


@pytest.fixture
def create(sdk):
    made = []

    def create(*arguments, kind=None, **options):
        made.append((kind or sdk("Sandbox")).create(*arguments, **options))
        return made[-1]

    yield create
    for sandbox in made:
        sandbox.kill()
