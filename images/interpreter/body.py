"""Parses request bodies. A null field counts as absent, and unknown fields are ignored."""

import json

from aiohttp import web

from . import limits
from .errors import ServiceError
from .wire import Json


async def read_body(request: web.Request) -> Json:
    try:
        body = json.loads(await request.read() or b"{}")
    except web.HTTPRequestEntityTooLarge:
        raise ServiceError(413, f"The body is over {limits.REQUEST_BYTES >> 20} MiB.") from None
    except (ValueError, RecursionError) as error:
        raise ServiceError(400, f"The body is not JSON: {error}") from None
    if not isinstance(body, dict):
        raise ServiceError(400, "The body must be a JSON object.")
    return body


def checked_text(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise ServiceError(400, f"{what} must be a string.")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise ServiceError(400, f"{what} holds half of a surrogate pair.") from None
    return value


def optional_text(body: Json, field: str) -> str | None:
    return None if body.get(field) is None else checked_text(body[field], field)


def variables(body: Json, field: str) -> dict[str, str]:
    given = body.get(field)
    if given is None:
        return {}
    if not isinstance(given, dict):
        raise ServiceError(400, f"{field} must be an object.")
    for name, value in given.items():
        if not checked_text(name, f"A name in {field}") or "=" in name or "\0" in name:
            raise ServiceError(400, f"{name[:80]!r} cannot name a variable.")
        if "\0" in checked_text(value, f"The value of {name[:80]}"):
            raise ServiceError(400, f"The value of {name[:80]} holds a NUL.")
    return given
