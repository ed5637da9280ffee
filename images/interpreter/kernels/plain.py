"""Converts Python, numpy and pandas values to values that JSON can represent."""

import datetime
import math
import sys
from collections.abc import Callable
from typing import Any


def refuse(value: object) -> Any:
    raise TypeError(f"JSON has no {type(value).__name__}")


def plain(value: Any, otherwise: Callable[[object], Any] = refuse) -> Any:
    """Returns `value` in JSON's types.

    Missing and infinite numbers become None. `otherwise` converts values that have no JSON
    equivalent.
    """
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, dict):
        return {str(key): plain(item, otherwise) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, otherwise) for item in value]
    pandas, numpy = sys.modules.get("pandas"), sys.modules.get("numpy")
    if pandas and (value is pandas.NaT or value is pandas.NA):
        return None
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if numpy and isinstance(value, numpy.generic | numpy.ndarray):
        if value.dtype.kind == "M":
            value = value.astype("datetime64[us]")  # Finer units would turn into integers.
        elif value.dtype.kind == "f":
            value = value.astype(float)
        if not isinstance(native := value.tolist(), numpy.generic):
            return plain(native, otherwise)
    return otherwise(value)
