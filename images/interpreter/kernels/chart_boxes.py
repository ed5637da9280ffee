"""Recognises box plots, of which matplotlib keeps nothing but the lines.

For each box it draws the outline, two whiskers that start at the quartiles, their caps, the median,
perhaps the mean, and the outliers, in that order.
"""

from itertools import pairwise
from typing import Any

import numpy

from .chart_axes import category_at

MEAN_MARKER = "^"


def find_boxes(axes: Any, *, horizontal: bool) -> list[dict[str, Any]]:
    lines = [line for line in axes.lines if line.get_transform() == axes.transData]
    # Each line's points as (position, value), whichever way the plot is oriented.
    shapes = [line.get_xydata()[:, :: -1 if horizontal else 1] for line in lines]
    starts = [n for n, pair in enumerate(pairwise(shapes)) if are_whiskers(*pair)]
    boxes = []
    for start, end in pairwise([*starts, len(shapes)]):
        (position, first), (_, lowest) = shapes[start]
        (_, third), (_, highest) = shapes[start + 1]
        rest = range(start + 2, end)
        levels = [shapes[n][0, 1] for n in rest if crosses(shapes[n], position)]
        if not levels:
            return []
        has_caps = len(levels) >= 3
        markers = [
            value
            for n in rest
            if lines[n].get_linestyle() == "None" and lines[n].get_marker() != MEAN_MARKER
            for value in shapes[n][:, 1].tolist()
        ]
        boxes.append(
            {
                "label": category_at(axes.yaxis if horizontal else axes.xaxis, position),
                "min": lowest,
                "first_quartile": first,
                "median": levels[2 if has_caps else 0],
                "third_quartile": third,
                "max": highest,
                "outliers": [value for value in markers if not lowest <= value <= highest],
            }
        )
    return boxes


def are_whiskers(lower: Any, upper: Any) -> bool:
    if len(lower) != 2 or len(upper) != 2:
        return False
    upright = len({*lower[:, 0], *upper[:, 0]}) == 1
    return upright and bool(lower[1, 1] <= lower[0, 1] <= upper[0, 1] <= upper[1, 1])


def crosses(shape: Any, position: float) -> bool:
    """Returns whether `shape` is a line of constant value across the box at `position`."""
    return len(shape) == 2 and bool(
        shape[0, 1] == shape[1, 1]
        and shape[0, 0] != shape[1, 0]
        and numpy.isclose(shape[:, 0].mean(), position)
    )
