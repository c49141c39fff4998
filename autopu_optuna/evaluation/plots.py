"""The plots of a report, each of one scenario or of several shares hidden."""

from collections import defaultdict
from html import escape
from itertools import product

import numpy as np
import plotly.graph_objects as go
from plotly.basedatatypes import BaseTraceType
from plotly.colors import qualitative

from autopu_optuna.arrays import Floats
from autopu_optuna.evaluation.cells import Scenario
from autopu_optuna.evaluation.gene_frequencies import gene_frequencies
from autopu_optuna.evaluation.records import Row
from autopu_optuna.evaluation.searching import Search
from autopu_optuna.evaluation.shares import ShareSeries
from autopu_optuna.evaluation.summaries import MEASURES, cpu_seconds, mean_of
from autopu_optuna.search.settings import OBJECTIVES

_PALETTE = [*qualitative.D3, *qualitative.Dark24]


def plots(scenario: Scenario) -> dict[str, go.Figure]:
    """Return the scenario's plots that have something to show, by title."""
    drawn = {
        "Scores, with a point for each dataset": _scores(scenario),
        "F-measure against CPU time": _cost(scenario),
        **{f"Learning curves: {text}": _curves(scenario, key) for key, text in OBJECTIVES.items()},
        "Winning gene values against chance": _genes(scenario),
    }
    return _styled(drawn)


def share_plots(series: ShareSeries) -> dict[str, go.Figure]:
    """Return the plots across the shares hidden that have something to show, by title."""
    drawn = {
        "F-measure against the share hidden": _by_share(series),
        "Winning gene values against chance, pooled over the shares": _genes(*series.scenarios),
    }
    return _styled(drawn)


def _styled(drawn: dict[str, go.Figure]) -> dict[str, go.Figure]:
    margin = {"t": 40, "r": 10, "b": 50, "l": 60}
    return {
        title: figure.update_layout(template="plotly_white", height=420, margin=margin)
        for title, figure in drawn.items()
        if figure.data
    }


def mean_curve(rows: list[Row]) -> tuple[Floats, Floats]:
    """The mean best score after each count of trials, from when every fold has a score."""
    curves = [np.array(row["curve"]) for row in rows]
    counts = np.unique([*(n for curve in curves for n in curve[:, 0]), rows[0]["trials"]])
    counts = counts[counts >= max(curve[0, 0] for curve in curves)]
    best = [curve[np.searchsorted(curve[:, 0], counts, "right") - 1, 1] for curve in curves]
    return counts, np.mean(best, axis=0)


def _text(name: str) -> str:
    """Plotly reads tags and links in labels."""
    return escape(name, quote=False)


def _look(scenario: Scenario, method: str) -> dict[str, str]:
    colour = _PALETTE[list(scenario.cells).index(method) % len(_PALETTE)]
    return {"name": _text(method), "marker_color": colour}


def _scores(scenario: Scenario) -> go.Figure:
    figure = go.Figure(layout={"boxmode": "group"})
    for method, cells in scenario.complete().items():
        figure.add_box(
            x=[title for title in MEASURES.values() for _ in cells],
            y=[cell.value(name) for name in MEASURES for cell in cells.values()],
            text=[_text(dataset) for _ in MEASURES for dataset in cells],
            boxpoints="all",
            pointpos=0,
            marker_size=4,
            line_width=1,
            **_look(scenario, method),
        )
    return figure


def _cost(scenario: Scenario) -> go.Figure:
    figure = go.Figure()
    for method, cells in scenario.comparable().items():
        seconds, is_partial = cpu_seconds(cells)
        figure.add_scatter(
            x=[max(seconds, 0.001)],
            y=[mean_of(cells, "f_measure")],
            mode="markers",
            marker_size=12,
            marker_symbol="circle-open-dot" if is_partial else "circle",
            **_look(scenario, method),
        )
    figure.update_xaxes(type="log", title="CPU seconds for one fold (hollow: too low, see †)")
    return figure.update_yaxes(title="Mean F-measure")


def _by_share(series: ShareSeries) -> go.Figure:
    figure = go.Figure(layout={"showlegend": True})
    shares = [scenario.hidden for scenario in series.scenarios]
    for method, means in series.f_measures().items():
        look = _look(series.scenarios[0], method)
        figure.add_scatter(x=shares, y=means, mode="lines+markers", **look)
    figure.update_xaxes(title="Positives hidden", tickvals=shares, ticktext=series.shares)
    return figure.update_yaxes(title="Mean F-measure")


def _curves(scenario: Scenario, objective: str) -> go.Figure:
    """Draw the mean curve over all datasets, with a menu for the curves of each dataset."""
    searches = [
        method.name
        for method in scenario.methods
        if isinstance(method.learner, Search)
        and method.learner.request.recipe.settings.objective == objective
    ]
    complete, datasets = scenario.complete(), scenario.scored_datasets()
    subsets = {name: [name] for name in datasets}
    if len(datasets) > 1:
        subsets = {f"All {len(datasets)} datasets": datasets} | subsets
    views: dict[str, list[BaseTraceType]] = defaultdict(list)
    for (label, names), method in product(subsets.items(), searches):
        cells = complete.get(method, {})
        if not all(name in cells for name in names):
            continue
        if rows := [row for name in names for row in cells[name].rows if row["curve"]]:
            x, y = mean_curve(rows)
            look = _look(scenario, method)
            views[label].append(go.Scatter(x=x, y=y, mode="lines", line_shape="hv", **look))
    figure = _with_menu(views).update_xaxes(type="log", title="Trials")
    return figure.update_yaxes(title="Mean best score")


def _genes(*scenarios: Scenario) -> go.Figure:
    views: dict[str, list[BaseTraceType]] = defaultdict(list)
    for found in gene_frequencies(*scenarios):
        bars = go.Bar(
            x=[str(value) for value in found.shares],
            y=[share / found.chance for share in found.shares.values()],
            text=[f"{share:.0%} of {found.winners}" for share in found.shares.values()],
            textposition="none",
            **_look(scenarios[0], found.method),
        )
        views[found.gene].append(bars)
    figure = _with_menu(views).update_xaxes(type="category")
    figure.add_hline(1, line_dash="dash", line_width=1, exclude_empty_subplots=False)
    return figure.update_yaxes(title="Wins, as a multiple of chance")


def _with_menu(views: dict[str, list[BaseTraceType]]) -> go.Figure:
    """Return a figure that shows the first view's traces, with a menu of the views' labels."""
    labels = [label for label, traces in views.items() for _ in traces]
    shown = [
        trace.update(visible=label == labels[0])
        for label, traces in views.items()
        for trace in traces
    ]
    buttons = [
        {"label": _text(label), "args": [{"visible": [each == label for each in labels]}]}
        for label in views
    ]
    menu = {"buttons": buttons, "x": 0, "xanchor": "left", "y": 1.02, "yanchor": "bottom"}
    return go.Figure(shown, layout={"showlegend": True, "updatemenus": [menu]})
