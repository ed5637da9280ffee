"""Python's values to the API's JSON, and back."""

import dataclasses
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, TypeVar
from urllib.parse import quote

Duration = float | timedelta | str
Model = TypeVar("Model")


def duration(value: Duration | None) -> str | None:
    """A number is seconds. A string is the API's own form, such as "10m"."""
    if value is None or isinstance(value, str):
        return value
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    return f"{seconds:.3f}".rstrip("0").rstrip(".") + "s"


def strings(values: Sequence[str]) -> list[str]:
    """A lone string type-checks as a sequence of them, and must not become its letters."""
    return [values] if isinstance(values, str) else list(values)


def present(**fields: Any) -> dict[str, Any]:
    """Leaves out what is None, so that the server's defaults apply."""
    return {
        name: dict(value) if isinstance(value, Mapping) else value
        for name, value in fields.items()
        if value is not None
    }


def segment(identifier: str) -> str:
    """An id as one part of a path, which no id can then lead out of."""
    return quote(identifier, safe="").replace(".", "%2E") or "%20"


def parse(model: type[Model], answer: Mapping[str, Any]) -> Model:
    """Fields that a newer server adds are passed over."""
    values = {}
    for field in dataclasses.fields(model):  # type: ignore[arg-type]
        value = answer.get(field.metadata.get("key", field.name))
        is_time = value is not None and field.type in (datetime, datetime | None)
        values[field.name] = datetime.fromisoformat(str(value)) if is_time else value
    return model(**values)
