"""Extracts the labels, units, scales and ticks of a chart's axes."""

import math
import re
from typing import Any

import numpy
from matplotlib import category, dates, ticker

UNIT = re.compile(r"\(([^()]+)\)|\[([^\[\]]+)\]")


def axis_labels(axes: Any, *, swap: bool = False) -> dict[str, str | None]:
    """Returns the axes' labels and units.

    `swap` exchanges x and y for horizontal charts, so that x always names the categories.
    """
    labels = (axes.get_xlabel(), axes.get_ylabel())
    fields: dict[str, str | None] = {}
    for name, label in zip("yx" if swap else "xy", labels, strict=True):
        units = UNIT.findall(label)
        fields[f"{name}_label"] = label or None
        fields[f"{name}_unit"] = "".join(units[-1]) if units else None
    return fields


def axis_ticks(axes: Any) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        fields[f"{name}_scale"] = scale_of(axis)
        fields[f"{name}_ticks"] = values_on(axis, axis.get_majorticklocs())
        fields[f"{name}_tick_labels"] = tick_labels(axis)
    return fields


def tick_labels(axis: Any) -> list[str]:
    return list(map(str, axis.get_major_formatter().format_ticks(axis.get_majorticklocs())))


def counts_periods(axis: Any) -> bool:
    """Returns whether the axis counts periods (such as days or months) since 1970.

    pandas plots a regular time series that way.
    """
    return type(axis.get_converter()).__name__ == "PeriodConverter"


def scale_of(axis: Any) -> str:
    converter = axis.get_converter()
    if isinstance(converter, category.StrCategoryConverter):
        return "categorical"
    # Match by class name, because matplotlib's date converter is private and does not derive from
    # the public one.
    if counts_periods(axis) or "Date" in type(converter).__name__:
        return "datetime"
    return str(axis.get_scale())


def values_on(axis: Any, positions: Any) -> list[Any]:
    """Converts positions on an axis back to the values that were plotted there."""
    numbers = numpy.ma.filled(numpy.ma.asarray(positions, dtype=float), math.nan).tolist()
    match scale_of(axis):
        case "datetime":
            return [moment_at(axis, n) if math.isfinite(n) else None for n in numbers]
        case "categorical":
            return list(axis.get_major_formatter().format_ticks(numbers))
    return list(numbers)


def moment_at(axis: Any, position: float) -> Any:
    if counts_periods(axis):
        import pandas

        return pandas.Period(ordinal=int(position), freq=axis.axes.freq).to_timestamp()
    return dates.num2date(position).replace(tzinfo=None)


def category_at(axis: Any, position: float) -> str:
    """Returns the category of the bar or box at `position`.

    Grouped bars stand beside their tick, so the position need not match a tick exactly.
    """
    ticks = axis.get_majorticklocs()
    named = isinstance(axis.get_major_locator(), ticker.FixedLocator | category.StrCategoryLocator)
    if named and len(ticks):
        return tick_labels(axis)[int(numpy.abs(ticks - position).argmin())]
    if scale_of(axis) == "datetime":
        return str(moment_at(axis, position).isoformat())
    return f"{position:.12g}"
