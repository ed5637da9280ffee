"""Adds JSON, tables, charts and saved images to what IPython displays."""

import contextlib
import functools
import os
import sys
from typing import Any

from IPython.display import display
from PIL import Image

from .. import mime
from .plain import plain


def is_a(value: object, module: str, name: str) -> bool:
    """Like isinstance, but does not import a library that the user has not loaded."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def further_formats(value: Any) -> dict[str, Any]:
    if isinstance(value, list | dict):
        return {"application/json": plain(value)}
    if is_a(value, "pandas", "DataFrame"):
        return {mime.TABLE: {str(name): plain(list(cells), str) for name, cells in value.items()}}
    if is_a(value, "matplotlib.figure", "Figure"):
        from .charts import describe_figure

        return {mime.CHART: plain(describe_figure(value), str)}
    return {}


def extend_formatter(formatter: Any) -> None:
    original = formatter.format

    @functools.wraps(original)
    def format_more(value: object, include: Any = None, exclude: Any = None) -> Any:
        bundle, metadata = original(value, include=include, exclude=exclude)
        # An empty bundle means that the value has displayed itself.
        if bundle and not include:
            # The extra formats are optional. If they fail, the value is still shown in the usual
            # ones.
            with contextlib.suppress(Exception):
                bundle = further_formats(value) | bundle
        return bundle, metadata

    formatter.format = format_more


def display_saved_images() -> None:
    original = Image.Image.save

    @functools.wraps(original)
    def save(image: Any, fp: Any, *args: Any, **kwargs: Any) -> None:
        original(image, fp, *args, **kwargs)
        # Show only images saved to a path. display() itself calls save() with a buffer, and would
        # recurse.
        if isinstance(fp, str | os.PathLike):
            display(image)

    Image.Image.save = save


def install(shell: Any) -> None:
    extend_formatter(shell.display_formatter)
    display_saved_images()
