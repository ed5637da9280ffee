"""Gives the TypeScript SDK the face of the Python one. bridge.mjs is the other end.

Names change case, keyword arguments become an object of options, and errors become the Python
classes of the same name. The few methods that differ by design are in ADAPTERS.
"""

import base64
import contextlib
import functools
import json
import os
import re
import subprocess
import urllib.request
from types import SimpleNamespace

import space

from harness import TIMEOUT


def camel(name):
    return re.sub("_(.)", lambda found: found[1].upper(), name)


def options(**fields):
    return {camel(name): value for name, value in fields.items()}


class Record(dict):
    def __getattr__(self, name):
        return self[name if name in self else camel(name)]


class Remote:
    """An object in the Node process."""

    def __init__(self, url, number):
        self._url, self._number = url, number

    def __getattr__(self, name):
        if name in ADAPTERS:
            return functools.partial(ADAPTERS[name], self)
        member = self._ask(name=camel(name))
        return functools.partial(self._call, name) if member == {"$method": True} else member

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._call("dispose")

    def __iter__(self):
        return self

    def __next__(self):
        step = self._call("next")
        if step.done:
            raise StopIteration
        return step.value

    def _call(self, name, /, *given, **named):
        return self._ask(name=camel(name), given=[*given, *([options(**named)] if named else [])])

    def _ask(self, **question):
        body = json.dumps({"target": self, **question}, default=_encode).encode()
        with urllib.request.urlopen(self._url, body, TIMEOUT) as response:
            answer = json.load(response, object_hook=self._decode)
        if error := answer.get("error"):
            assert error.get("name") in space.__all__, error.stack
            if error.name == "CommandError":
                raise space.CommandError(error.result)
            raise getattr(space, error.name)(error.message, code=error.code, details=error.details)
        return answer.value

    def _decode(self, fields):
        if "$bytes" in fields:
            return base64.b64decode(fields["$bytes"])
        return Remote(self._url, fields["$object"]) if "$object" in fields else Record(fields)


def _encode(value):
    if isinstance(value, Remote):
        return {"$object": value._number}
    if isinstance(value, bytes):
        return {"$bytes": base64.b64encode(value).decode()}
    return os.fspath(value)


def _of_module(name):
    return lambda near, *given: Remote(near._url, 0)._call(name, near, *given)


def _request(ports, port, method="GET", path="/", content=None):
    response = ports._call("fetch", port, path, method=method, body=content)
    return SimpleNamespace(status_code=response.status, text=response.text())


def _build(templates, *given, context=None, **named):
    if context:
        named["context"] = Remote(templates._url, 0).pack_folder(context)
    return templates._call("build", *given, **named)


ADAPTERS = {
    "NetworkPolicy": lambda _, **fields: options(**fields),
    "Mount": lambda _, **fields: options(**fields),
    "upload": _of_module("upload"),
    "download": _of_module("download"),
    "download_archive": _of_module("download_archive"),
    "request": _request,
    "build": _build,
}


@contextlib.contextmanager
def typescript_sdk(folder, variables):
    """Yields the module that is installed in `folder`, which also holds bridge.mjs."""
    with subprocess.Popen(
        ["node", folder / "bridge.mjs"], env=os.environ | variables, stdout=subprocess.PIPE
    ) as node:
        try:
            yield Remote(f"http://127.0.0.1:{int(node.stdout.readline())}", 0)
        finally:
            node.kill()
