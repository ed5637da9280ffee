import os
import tempfile
from asyncio import to_thread
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any

from .._archives import digest_of, pack_folder
from .._settings import LONGEST_WAIT_SECONDS
from .._wire import parse, present, segment, strings
from ..errors import BuildError, NotFoundError
from ..models import Build, Login, Release, Template
from ..policy import AnyPolicy, document_of
from .api import AsyncApi
from .files import LocalPath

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
        context: IO[bytes] | LocalPath | None = None,
        tags: Sequence[str] | None = None,
        logins: Sequence[Login] = (),
        build_args: Mapping[str, str] | None = None,
        target: str | None = None,
        start: bool = False,
        force: bool = False,
        network: AnyPolicy | None = None,
        on_log: Callable[[str], object] | None = None,
    ) -> None:
        """Builds a release from the text of a Dockerfile, and its context: a folder or a tar file.

        With `start`, every sandbox runs its ENTRYPOINT and CMD. With `force`, nothing comes from
        the cache, and base images are fetched again. The build goes on if the caller gives up.
        """
        body = present(
            dockerfile=dockerfile,
            context_sha256=None if context is None else await self._upload(context),
            publish_tags=None if tags is None else strings(tags),
            logins=[asdict(login) for login in logins] or None,
            build_args=build_args,
            target=target,
            start=start,
            force=force,
            pull=force,
            network_policy=None if network is None else document_of(network),
        )
        await self._follow(await self._api.call("POST", f"{_path(name)}/builds", body), on_log)

    async def import_image(
        self,
        name: str,
        image: str,
        *,
        tags: Sequence[str] | None = None,
        logins: Sequence[Login] = (),
        start: bool = False,
        force: bool = False,
        on_log: Callable[[str], object] | None = None,
    ) -> None:
        """Makes a release of an image in a registry, such as "python:3.13-slim"."""
        body = {"import": image} | present(
            publish_tags=None if tags is None else strings(tags),
            logins=[asdict(login) for login in logins] or None,
            start=start,
            force=force,
        )
        await self._follow(await self._api.call("POST", f"{_path(name)}/builds", body), on_log)

    async def builds(self, name: str) -> list[Build]:
        """Lists a template's builds, newest first."""
        return [parse(Build, each) for each in await self._api.collect(f"{_path(name)}/builds")]

    async def cancel(self, build: Build) -> None:
        await self._api.call(
            "POST", f"{_path(build.template_name)}/builds/{segment(build.id)}:cancel"
        )

    async def tag(self, release: Release, tag: str) -> None:
        """Moves a tag to a release."""
        path = f"/template-releases/{segment(release.id or '')}/tag"
        await self._api.call("PUT", path, {"tag": tag})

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

    async def list(self) -> list[Template]:
        return [parse(Template, each) for each in await self._api.collect("/templates")]

    async def _upload(self, archive: IO[bytes] | LocalPath) -> str:
        if isinstance(archive, str | os.PathLike):
            with tempfile.TemporaryFile() as packed:
                await to_thread(pack_folder, Path(archive), packed)
                return await self._upload(packed)
        digest = await to_thread(digest_of, archive)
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
