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
    # With handler_cancellation, a handler is cancelled when its client disconnects. Idle
    # connections are never closed, because the SDKs do not retry a cell that meets a closed one.
    runner = web.AppRunner(
        make_app(contexts), handler_cancellation=True, access_log=None, keepalive_timeout=2**30
    )
    try:
        await runner.setup()
        await contexts.start_defaults()
        # Exempt existing objects from garbage collection. After a snapshot is restored, a
        # collection would fault in every page that holds one.
        gc.freeze()
        # Listen last, so that an open port means that the service is ready.
        await web.TCPSite(runner, "0.0.0.0", PORT).start()
        await stop.wait()
    finally:
        await contexts.close()


logging.basicConfig(format="interpreter: %(message)s")
asyncio.run(main())
