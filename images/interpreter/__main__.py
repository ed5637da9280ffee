"""Starts the default contexts, and then serves until told to stop."""

import asyncio
import gc
import logging
import signal

from aiohttp import web

from .api import make_app
from .contexts import Contexts
from .identity import own_variables

PORT = 49999


async def main() -> None:
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    contexts = Contexts(own_variables())
    # Cancellation is how a handler learns that its client has left. No idle connection is closed,
    # since the SDKs do not send a cell again.
    runner = web.AppRunner(
        make_app(contexts), handler_cancellation=True, access_log=None, keepalive_timeout=2**30
    )
    try:
        await runner.setup()
        await contexts.start_defaults()
        # After a restore, a collection would fault in every page that holds an object.
        gc.freeze()
        # Last, so that an open port means ready.
        await web.TCPSite(runner, "0.0.0.0", PORT).start()
        await stop.wait()
    finally:
        await contexts.close()


logging.basicConfig(format="interpreter: %(message)s")
asyncio.run(main())
