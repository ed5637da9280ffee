"""The HTTP routes. They check no token, because SPACE guards access to this port."""

import asyncio
import contextlib

from aiohttp import web
from aiohttp.typedefs import Handler

from . import limits
from .body import checked_text, optional_text, read_body, variables
from .contexts import HOME, Contexts
from .errors import ServiceError
from .execution import Execution
from .languages import find_language


class Routes:
    """The request handlers.

    Changes to contexts are shielded from cancellation, so that a client that disconnects cannot
    leave one half done.
    """

    def __init__(self, contexts: Contexts) -> None:
        self._contexts = contexts

    async def health(self, _: web.Request) -> web.Response:
        return web.json_response("OK")

    async def execute(self, request: web.Request) -> web.StreamResponse:
        body = await read_body(request)
        execution = Execution(checked_text(body.get("code"), "code"), variables(body, "env_vars"))
        context_id, language = optional_text(body, "context_id"), optional_text(body, "language")
        if context_id and language:
            raise ServiceError(400, "Give context_id or language, not both.")
        if context_id:
            context = self._contexts.get(context_id)
        else:
            context = self._contexts.default(find_language(language or "python"))

        context.submit(execution)
        response = web.StreamResponse(headers={"Content-Type": "application/x-ndjson"})
        try:
            with contextlib.suppress(ConnectionError):
                await response.prepare(request)
                async for lines in execution.output():
                    await response.write(lines)
        finally:
            execution.abandon()
        return response

    async def list(self, _: web.Request) -> web.Response:
        return web.json_response([context.describe() for context in self._contexts.all()])

    async def create(self, request: web.Request) -> web.Response:
        body = await read_body(request)
        language = find_language(optional_text(body, "language") or "python")
        cwd = optional_text(body, "cwd") or HOME
        context = await asyncio.shield(self._contexts.create(language, cwd))
        return web.json_response(context.describe())

    async def restart(self, request: web.Request) -> web.Response:
        await asyncio.shield(self._contexts.get(request.match_info["id"]).restart())
        return web.json_response(None)

    async def remove(self, request: web.Request) -> web.Response:
        await asyncio.shield(self._contexts.remove(self._contexts.get(request.match_info["id"])))
        return web.json_response(None)


@web.middleware  # type: ignore[misc]
async def edge(request: web.Request, handler: Handler) -> web.StreamResponse:
    if request.method == "OPTIONS":
        return web.Response(status=204)
    try:
        return await handler(request)
    except ServiceError as error:
        return web.Response(status=error.status, text=str(error))


async def allow_any_origin(request: web.Request, response: web.StreamResponse) -> None:
    """Adds CORS headers, which the JavaScript SDK needs when it runs in a browser."""
    response.headers["Access-Control-Allow-Origin"] = "*"
    if request.method == "OPTIONS":
        asked = request.headers.get("Access-Control-Request-Headers", "*")
        response.headers["Access-Control-Allow-Headers"] = asked
        response.headers["Access-Control-Allow-Methods"] = "GET, POST, DELETE"


def make_app(contexts: Contexts) -> web.Application:
    routes = Routes(contexts)
    app = web.Application(middlewares=[edge], client_max_size=limits.REQUEST_BYTES)
    app.on_response_prepare.append(allow_any_origin)
    app.add_routes(
        [
            web.get("/health", routes.health),
            web.post("/execute", routes.execute),
            web.get("/contexts", routes.list),
            web.post("/contexts", routes.create),
            web.post("/contexts/{id}/restart", routes.restart),
            web.delete("/contexts/{id}", routes.remove),
        ]
    )
    return app
