"""Converts Python values to the API's JSON, and back."""

import dataclasses
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, TypeVar
from urllib.parse import quote

Duration = float | timedelta | str
Model = TypeVar("Model")


def duration(value: Duration | None) -> str | None:
    """Formats a duration. A number means seconds, and a string such as "10m" is passed through."""
    if value is None or isinstance(value, str):
        return value
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    return f"{seconds:.3f}".rstrip("0").rstrip(".") + "s"


def as_bytes(data: str | bytes) -> bytes:
    return data.encode() if isinstance(data, str) else data


def strings(values: Sequence[str]) -> list[str]:
    """Returns `values` as a list. A single string becomes one item, not a list of its letters."""
    return [values] if isinstance(values, str) else list(values)


def present(**fields: Any) -> dict[str, Any]:
    """Returns the fields that are not None, so that the server's defaults apply to the others."""
    return {
        name: dict(value) if isinstance(value, Mapping) else value
        for name, value in fields.items()
        if value is not None
    }


def segment(identifier: str) -> str:
    """Escapes an id as one URL path segment, so that "/" or ".." in it cannot change the route."""
    return quote(identifier, safe="").replace(".", "%2E") or "%20"


def parse(model: type[Model], answer: Mapping[str, Any]) -> Model:
    """Builds a model from a response. Unknown fields, as from a newer server, are ignored."""
    values = {}
    for field in dataclasses.fields(model):  # type: ignore[arg-type]
        value = answer.get(field.metadata.get("key", field.name))
        is_time = value is not None and field.type in (datetime, datetime | None)
        values[field.name] = datetime.fromisoformat(str(value)) if is_time else value
    return model(**values)
