import uuid
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

from .._wire import parse, present, segment, strings
from ..errors import NotFoundError
from ..models import Credential
from .api import AsyncApi

_PATH = "/credential-references"


class AsyncCredentials:
    """Secrets that the server adds to a sandbox's requests, and that the sandbox never sees."""

    def __init__(self, api: AsyncApi) -> None:
        self._api = api

    async def add(
        self,
        secret: str,
        *,
        hosts: Sequence[str],
        name: str | None = None,
        header_name: str = "Authorization",
        scheme: Literal["bearer", "basic", "raw"] | None = None,
        username: str | None = None,
    ) -> Credential:
        """Stores a secret that may be sent only to `hosts`.

        The default scheme is basic if there is a `username`, bearer if the header is Authorization,
        and raw otherwise.
        """
        usual = "bearer" if header_name.lower() == "authorization" else "raw"
        body = present(
            provider="inline",
            request_id=str(uuid.uuid4()),  # This route's idempotency key.
            secret=secret,
            hosts=strings(hosts),
            name=name,
            header_name=header_name,
            scheme=scheme or ("basic" if username else usual),
            username=username,
        )
        return parse(Credential, body | await self._api.call("POST", _PATH, body))

    async def get(self, name: str) -> Credential:
        """Finds a credential by its name or id."""
        for credential in await self.list():
            if name in (credential.name, credential.id):
                return credential
        raise NotFoundError(f"there is no credential {name!r}", code="not_found")

    async def rotate(self, credential: Credential, secret: str) -> None:
        """Replaces the secret. Running sandboxes use the new one once this returns."""
        await self._api.call("POST", f"{_PATH}/{segment(credential.id)}:rotate", {"secret": secret})

    async def delete(self, credential: Credential) -> None:
        """Deletes a credential. The server refuses while a sandbox's policy uses it."""
        with suppress(NotFoundError):
            await self._api.call("DELETE", f"{_PATH}/{segment(credential.id)}")

    async def list(self) -> list[Credential]:
        return [parse(Credential, item) for item in await self._api.collect(_PATH)]
