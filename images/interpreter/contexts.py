"""All contexts, in order of creation, and each language's default one."""

import asyncio
import os

from . import limits
from .context import Context
from .errors import ServiceError
from .languages import Language, find_language

HOME = "/home/user"


class Contexts:
    def __init__(self, base_variables: dict[str, str]) -> None:
        self._base_variables = base_variables
        self._all: dict[str, Context] = {}
        self._defaults: dict[Language, Context] = {}

    async def start_defaults(self) -> None:
        defaults = [self.default(find_language(name)) for name in ("python", "javascript")]
        await asyncio.gather(*(context.start(preload=True) for context in defaults))

    def all(self) -> list[Context]:
        return list(self._all.values())

    def get(self, context_id: str) -> Context:
        if context_id not in self._all:
            raise ServiceError(404, f"Context {context_id[:80]} not found.")
        return self._all[context_id]

    def default(self, language: Language) -> Context:
        """Returns the language's default context. A new one starts its kernel on first use."""
        if language not in self._defaults:
            self._defaults[language] = self._add(language, HOME)
        return self._defaults[language]

    async def create(self, language: Language, cwd: str) -> Context:
        if not os.path.isdir(os.path.join(HOME, cwd)):
            raise ServiceError(400, f"cwd {cwd[:200]!r} is not a directory.")
        context = self._add(language, os.path.join(HOME, cwd))
        try:
            await context.start()
        except ServiceError:
            await self.remove(context)
            raise
        return context

    async def remove(self, context: Context) -> None:
        self._all.pop(context.id, None)
        if self._defaults.get(context.language) is context:
            del self._defaults[context.language]
        await context.close()

    async def close(self) -> None:
        await asyncio.gather(*map(self.remove, self.all()))

    def _add(self, language: Language, cwd: str) -> Context:
        if len(self._all) >= limits.CONTEXTS:
            # The status is 409 because the SDKs would retry a 429.
            raise ServiceError(409, f"A sandbox holds {limits.CONTEXTS} contexts: remove one.")
        context = Context(language, cwd, self._base_variables)
        self._all[context.id] = context
        return context
