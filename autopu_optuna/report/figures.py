"""Plotly figures as plain dicts, of a size that does not grow with the table.

Plotly reads markup in its labels, so no text of the user's is ever put in one.
"""

from typing import Any

import numpy as np

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.search.trials import StoredTrial

Figure = dict[str, Any]

_MAIN, _BAND, _OTHER, _GREY = "#0f6e72", "rgba(15,110,114,0.15)", "#c26a1b", "#8a949b"
_BINS, _MOST_DOTS = 30, 1_000


def distributions(scores: Floats, labelled: Flags, title: str) -> Figure:
    low = np.floor(4 * scores.min()) / 4
    edges = np.linspace(low, max(np.ceil(4 * scores.max()) / 4, low + 0.25), _BINS + 1)
    centres = _rounded((edges[1:] + edges[:-1]) / 2)
    bars = {"type": "bar", "marker": {"color": _GREY}, "opacity": 0.7}
    outline = {"color": _MAIN, "width": 2, "shape": "hvh"}
    area = {"mode": "lines", "line": outline, "fill": "tozeroy", "fillcolor": _BAND}
    groups = (
        ("Unlabelled rows", scores[~labelled], bars),
        ("Known positives", scores[labelled], area),
    )
    traces: list[Figure] = [
        {"name": name, "x": centres, "y": _rounded(np.histogram(own, edges)[0] / len(own)), **look}
        for name, own, look in groups
        if len(own)  # The only known positive has no held-out score.
    ]
    y = _axis("Share of the group", tickformat=".0%", hoverformat=".1%")
    return _figure(traces, _axis(title, hoverformat=".2f"), y, bargap=0.08)


def recall(tops: list[dict[str, Any]], unlabelled: int) -> Figure:
    lengths = [top["length"] for top in tops]
    plain = [top["baseline_recall"]["estimate"] for top in tops]
    traces = [
        *_with_band("This model", lengths, [top["recall"] for top in tops]),
        _line("Plain baseline", lengths, plain, _OTHER),
        _line("Chance", lengths, [length / unlabelled for length in lengths], _GREY, "dot"),
    ]
    y = _axis("Known positives recalled", tickformat=".0%", range=[0, 1.03])
    return _figure(traces, _length_axis(lengths), y)


def hits(tops: list[dict[str, Any]], hidden_share: float) -> Figure:
    lengths = [top["length"] for top in tops]
    traces = [
        *_with_band("This model", lengths, [top["hits"] for top in tops]),
        _line("Chance", lengths, [length * hidden_share for length in lengths], _GREY, "dot"),
    ]
    y = _axis("Estimated positives in the list", rangemode="tozero", hoverformat=",.0f")
    return _figure(traces, _length_axis(lengths), y)


def progress(trials: list[StoredTrial], objective: str) -> Figure:
    """`trials` have scores, and are in order."""
    numbers = np.array([trial.number for trial in trials])
    values = np.array([trial.value for trial in trials], dtype=float)
    best = np.maximum.accumulate(values)
    steps = np.append(np.flatnonzero(np.diff(best, prepend=-np.inf)), len(best) - 1)
    shown = slice(None, None, -(-len(trials) // _MOST_DOTS))
    dots = {
        "name": "A trial" if shown.step == 1 else f"One trial in {shown.step}",
        "mode": "markers",
        "x": numbers[shown].tolist(),
        "y": _rounded(values[shown]),
        "marker": {"color": _GREY, "size": 5, "opacity": 0.55},
    }
    record = _line("Best so far", numbers[steps].tolist(), best[steps], _MAIN)
    record["mode"] = "lines"
    record["line"]["shape"] = "hv"
    y = _axis(objective, hoverformat=".3f")
    return _figure([dots, record], _axis("Trial"), y, hovermode="closest")


def table(figure: Figure) -> list[list[Any]]:
    """A heading, and a row for each point. A line that has a band gets the band's ends."""
    titles = [figure["layout"][axis]["title"]["text"] for axis in ("xaxis", "yaxis")]
    rows, band = [], []
    for trace in figure["data"]:
        if "name" not in trace:
            band = trace["y"]  # Along the high ends, and back along the low ones.
            continue
        for at, point in enumerate(zip(trace["x"], trace["y"], strict=True)):
            ends = [band[-1 - at], band[at]] if band else [None, None]
            rows.append([trace["name"], *point, *ends])
        band = []
    width = 5 if any(row[3] is not None for row in rows) else 3
    return [row[:width] for row in [["Series", *titles, "Low", "High"], *rows]]


def _rounded(values: Any) -> list[float]:
    return np.round(values, 5).tolist()


def _line(name: str, x: list[int], y: Any, colour: str, dash: str = "solid") -> Figure:
    return {
        "name": name,
        "mode": "lines+markers",
        "x": x,
        "y": _rounded(y),
        "line": {"color": colour, "width": 2, "dash": dash},
        "marker": {"size": 5},
    }


def _with_band(name: str, x: list[int], intervals: list[dict[str, float]]) -> list[Figure]:
    low, middle, high = ([each[key] for each in intervals] for key in ("low", "estimate", "high"))
    band = {
        "mode": "none",
        "x": x + x[::-1],
        "y": _rounded(high + low[::-1]),
        "fill": "toself",
        "fillcolor": _BAND,
        "hoverinfo": "skip",
        "showlegend": False,
    }
    return [band, _line(name, x, middle, _MAIN)]


def _axis(title: str, **options: Any) -> Figure:
    plain = {"gridcolor": "#eceeed", "zeroline": False, "fixedrange": True, "automargin": True}
    return {"title": {"text": title, "standoff": 8}, **plain, **options}


def _length_axis(lengths: list[int]) -> Figure:
    return _axis("Length of the list", type="log", tickvals=lengths, tickformat=",d")


def _figure(traces: list[Figure], x: Figure, y: Figure, **options: Any) -> Figure:
    layout = {
        "xaxis": x | {"showgrid": False},
        "yaxis": y,
        "font": {"family": "system-ui, 'Liberation Sans', sans-serif", "color": "#4a565e"},
        "margin": {"l": 50, "r": 8, "t": 30, "b": 42},
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
        "hovermode": "x unified",
    }
    return {"data": traces, "layout": layout | options}
