import hashlib
from collections import deque
from collections.abc import Callable, Mapping
from typing import IO, Any

from .._settings import LONGEST_WAIT_SECONDS
from .._wire import parse, present, segment
from ..errors import BuildError, NotFoundError
from ..models import Release
from ..policy import AnyPolicy, document_of
from .api import AsyncApi

_ENDED = ("succeeded", "failed")
_LINES_IN_AN_ERROR = 30


class AsyncTemplates:
    """The images that sandboxes start from."""

    def __init__(self, api: AsyncApi) -> None:
        self._api = api

    async def releases(self, name: str) -> list[Release]:
        """Lists a template's releases, newest first. A template that does not exist has none."""
        try:
            found = await self._api.call("GET", _path(name))
        except NotFoundError:
            return []
        return [parse(Release, each) for each in found["variants"]]

    async def build(
        self,
        name: str,
        dockerfile: str,
        *,
        context: IO[bytes] | None = None,
        build_args: Mapping[str, str] | None = None,
        target: str | None = None,
        start: bool = False,
        force: bool = False,
        network: AnyPolicy | None = None,
        on_log: Callable[[str], object] | None = None,
    ) -> None:
        """Builds a release from the text of a Dockerfile, and a tar archive of its context.

        With `start`, every sandbox runs its ENTRYPOINT and CMD. With `force`, nothing comes from
        the cache, and base images are fetched again. The build goes on if the caller gives up.
        """
        body = present(
            dockerfile=dockerfile,
            context_sha256=None if context is None else await self._upload(context),
            build_args=build_args,
            target=target,
            start=start,
            force=force,
            pull=force,
            network_policy=None if network is None else document_of(network),
        )
        await self._follow(await self._api.call("POST", f"{_path(name)}/builds", body), on_log)

    async def wait(self, name: str, *, on_log: Callable[[str], object] | None = None) -> None:
        """Waits for the template's builds that are under way, whoever has started them."""
        try:
            builds = await self._api.collect(f"{_path(name)}/builds")
        except NotFoundError:
            return
        for build in builds:
            if build["state"] not in _ENDED:
                await self._follow(build, on_log)

    async def delete(self, name: str) -> None:
        """Deletes a template with all its releases. Its sandboxes stay."""
        await self._api.call("DELETE", _path(name))

    async def _upload(self, archive: IO[bytes]) -> str:
        archive.seek(0)
        digest = hashlib.file_digest(archive, "sha256").hexdigest()  # type: ignore[arg-type]
        await self._api.call("PUT", f"/uploads/{digest}", source=archive)
        return digest

    async def _follow(self, build: Any, on_log: Callable[[str], object] | None) -> None:
        path = f"{_path(build['template_name'])}/builds/{build['job_id']}/logs"
        wait, offset = {"Prefer": f"wait={LONGEST_WAIT_SECONDS}"}, 0
        last_lines: deque[str] = deque(maxlen=_LINES_IN_AN_ERROR)
        while True:
            page = await self._api.call("GET", path, query={"offset": offset}, headers=wait)
            if not page["lines"] and page["build"]["state"] in _ENDED:
                break
            offset += len(page["lines"])
            for line in page["lines"]:
                last_lines.append(line["text"])
                if on_log:
                    on_log(line["text"])
        if error := page["build"]["error"]:
            heading = f"the build of {build['template_name']} failed: {error}"
            raise BuildError("\n".join([heading, *last_lines]), code="build_failed")


def _path(name: str) -> str:
    return f"/templates/{segment(name)}"
