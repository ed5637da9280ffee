"""Reads the data of a chart back from the artists of a drawn matplotlib figure."""

from typing import Any

from matplotlib.collections import PathCollection
from matplotlib.container import BarContainer
from matplotlib.patches import Wedge

from .chart_axes import axis_labels, axis_ticks, category_at, values_on
from .chart_boxes import find_boxes

Chart = dict[str, Any]


def describe_figure(figure: Any) -> Chart | None:
    charts = [describe_axes(axes) for axes in figure.axes if axes.get_label() != "<colorbar>"]
    title = figure.get_suptitle() or None
    if len(charts) > 1:
        return {"type": "superchart", "title": title, "elements": charts}
    return charts[0] | {"title": charts[0]["title"] or title} if charts else None


def describe_axes(axes: Any) -> Chart:
    titles = (axes.get_title(place) for place in ("center", "left", "right"))
    title = next(filter(None, titles), None)
    # Box plots and error bars are also drawn with lines, so try their readers before the line
    # reader.
    readers = (pie, box_and_whisker, bar, line, scatter) if axes.name == "rectilinear" else ()
    for reader in readers:
        chart = reader(axes)
        if chart["elements"]:
            return {"title": title, **chart}
    return {"type": "unknown", "title": title, "elements": []}


def name_of(artist: Any, fallback: str) -> str:
    """Returns the artist's label, or `fallback`. Labels that matplotlib invents start with "_"."""
    label = artist.get_label()
    return label if label and not label.startswith("_") else fallback


def pie(axes: Any) -> Chart:
    elements = [
        {
            "label": wedge.get_label(),
            # Rounded, because matplotlib computes the angles in single precision.
            "angle": round(abs(float(wedge.theta2 - wedge.theta1)), 4),
            "radius": wedge.r,
        }
        for wedge in axes.patches
        if isinstance(wedge, Wedge)
    ]
    return {"type": "pie", "elements": elements}


def box_and_whisker(axes: Any) -> Chart:
    for horizontal in (False, True):
        if elements := find_boxes(axes, horizontal=horizontal):
            break
    return {"type": "box_and_whisker", **axis_labels(axes, swap=horizontal), "elements": elements}


def bar(axes: Any) -> Chart:
    groups = [each for each in axes.containers if isinstance(each, BarContainer)]
    elements = []
    horizontal = False
    for number, group in enumerate(groups):
        horizontal = group.orientation == "horizontal"
        for patch, value in zip(group.patches, group.datavalues, strict=True):
            x, y = patch.get_center()
            label = category_at(axes.yaxis, y) if horizontal else category_at(axes.xaxis, x)
            elements.append(
                {"label": label, "group": name_of(group, f"Group {number}"), "value": value}
            )
    return {"type": "bar", **axis_labels(axes, swap=horizontal), "elements": elements}


def line(axes: Any) -> Chart:
    # Skip guide lines such as axhline's, which are placed relative to the frame and hold no data.
    lines = [each for each in axes.lines if each.get_transform() == axes.transData]
    series = [(name_of(each, f"Line {n}"), each.get_xydata()) for n, each in enumerate(lines)]
    return point_chart("line", axes, series)


def scatter(axes: Any) -> Chart:
    clouds = [each for each in axes.collections if isinstance(each, PathCollection)]
    series = [(name_of(each, f"Group {n}"), each.get_offsets()) for n, each in enumerate(clouds)]
    return point_chart("scatter", axes, series)


def point_chart(kind: str, axes: Any, series: list[tuple[str, Any]]) -> Chart:
    elements = []
    for label, points in series:
        if len(points):
            xs, ys = values_on(axes.xaxis, points[:, 0]), values_on(axes.yaxis, points[:, 1])
            elements.append({"label": label, "points": list(zip(xs, ys, strict=True))})
    return {"type": kind, **axis_labels(axes), **axis_ticks(axes), "elements": elements}
