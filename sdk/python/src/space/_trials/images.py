"""Turns a task's image into a template, once, however many trials want it."""

import asyncio
import hashlib
import logging
import re
import tarfile
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any, Self

from docker.utils.build import PatternMatcher

from .. import AsyncClient, BuildError, Release

_log = logging.getLogger("space")


@dataclass(frozen=True)
class Image:
    """How to build an image. A prebuilt one is a Dockerfile of one line."""

    label: str
    dockerfile: str
    context: Path | None = None
    build_args: tuple[tuple[str, str], ...] = ()
    target: str | None = None
    ignored: tuple[str, ...] = ()  # The rules of its .dockerignore.

    @classmethod
    def named(cls, reference: str) -> Self:
        return cls(reference.rpartition("/")[2], f"FROM {reference}")

    @classmethod
    def of_file(cls, dockerfile: Path, context: Path | None = None) -> Self:
        context = (context or dockerfile.parent).resolve()
        ignored = _rules_in(Path(f"{dockerfile}.dockerignore"), context / ".dockerignore")
        return cls(context.name, dockerfile.read_text("utf-8-sig"), context, ignored=ignored)

    @classmethod
    def of_service(cls, service: Mapping[str, Any], folder: Path) -> Self:
        """Returns the image of a Compose service, whose relative paths start at `folder`."""
        if "build" not in service and service.get("x-local"):
            raise BuildError(f"{service['image']} is only in your own Docker: give it a `build`")
        if "build" not in service:
            return cls.named(service["image"])
        build = service["build"]
        build = {"context": build} if isinstance(build, str) else build
        context = folder / build.get("context", ".")
        if inline := build.get("dockerfile_inline"):
            ignored = _rules_in(context / ".dockerignore")
            image = cls(context.name, inline, context.resolve(), ignored=ignored)
        else:
            image = cls.of_file(context / build.get("dockerfile", "Dockerfile"), context)
        arguments = tuple(sorted(variables(build.get("args")).items()))
        return replace(image, build_args=arguments, target=build.get("target"))

    def as_sandbox(self) -> Self:
        """Returns the image that behaves as a whole sandbox as this one does as a container."""
        stage = f"\n\nFROM {self.target}" if self.target else ""
        # Docker starts commands in / if the image has no WORKDIR, where we would choose the home.
        return replace(self, dockerfile=f"{self.dockerfile}{stage}\n\nWORKDIR .\n", target=None)


def _rules_in(*candidates: Path) -> tuple[str, ...]:
    text = next((file.read_text("utf-8-sig") for file in candidates if file.exists()), "")
    return tuple(rule for line in text.splitlines() if (rule := line.strip()) and line[0] != "#")


def variables(given: Mapping[str, object] | list[str] | None) -> dict[str, str]:
    """Reads Compose's two ways of writing variables. One without a value is left out."""
    if isinstance(given, list):
        given = dict(item.split("=", 1) for item in given if "=" in item)
    return {
        name: str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in (given or {}).items()
        if value is not None
    }


# A context may change during a run, as when logs are written into it. It is read only once.
_templates: dict[tuple[asyncio.AbstractEventLoop, Image], asyncio.Task[Release]] = {}


async def release_of(image: Image, *, force: bool = False) -> Release:
    """Returns the image's release. `force` rebuilds it once in each run."""
    key = asyncio.get_running_loop(), image
    if key not in _templates:
        _templates[key] = asyncio.create_task(_provide(image, force))
    try:
        # The other trials still want it if this one is cancelled.
        return await asyncio.shield(_templates[key])
    except Exception:
        _templates.pop(key, None)
        raise


def forget_templates() -> None:
    """Makes the next run in this process look at its files again."""
    _templates.clear()


async def _provide(image: Image, force: bool) -> Release:
    name = await asyncio.to_thread(_name_of, image)
    async with AsyncClient() as client:
        templates = client.templates
        await templates.wait(name, on_log=_log.debug)  # Another process may be building it.
        releases = [] if force else await templates.releases(name)
        if not releases:
            _log.info("building the template %s", name)
            with tempfile.TemporaryFile() as archive:
                if image.context:
                    await asyncio.to_thread(_pack, image, archive)
                await templates.build(
                    name,
                    image.dockerfile,
                    context=archive if image.context else None,
                    build_args=dict(image.build_args),
                    target=image.target,
                    force=force,
                    on_log=_log.debug,
                )
            releases = await templates.releases(name)
        return next(each for each in releases if "latest" in each.tags)


def _name_of(image: Image) -> str:
    """Names a template after its content, so that another run or checkout finds it again."""
    digest = hashlib.sha256(repr(replace(image, label="", context=None)).encode())
    for path, name in _files_in(image):
        digest.update(f"{name}\0{path.lstat().st_mode}\0".encode(errors="surrogateescape"))
        if path.is_symlink():
            digest.update(hashlib.sha256(bytes(path.readlink())).digest())
        elif path.is_file():
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    label = "-".join(re.findall("[a-z0-9]+", f"trial {image.label.lower()}"[:36]))
    return f"{label}-{digest.hexdigest()[:24]}"


def _files_in(image: Image) -> Iterator[tuple[Path, str]]:
    if image.context:
        for name in sorted(PatternMatcher(image.ignored).walk(str(image.context))):
            yield image.context / name, name


def _pack(image: Image, archive: IO[bytes]) -> None:
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for path, name in _files_in(image):
            tar.add(path, name, recursive=False)
