"""The plots of a report, each of one scenario."""

from html import escape

import numpy as np
import plotly.graph_objects as go
from plotly.colors import qualitative

from autopu_optuna.arrays import Floats
from autopu_optuna.evaluation.cells import Scenario, rows_of
from autopu_optuna.evaluation.genes import gene_frequencies
from autopu_optuna.evaluation.records import Row
from autopu_optuna.evaluation.searching import Search
from autopu_optuna.evaluation.summaries import MEASURES, cpu_seconds, mean_of
from autopu_optuna.search.settings import OBJECTIVES

_PALETTE = [*qualitative.D3, *qualitative.Dark24]


def plots(scenario: Scenario) -> dict[str, go.Figure]:
    """By title, those that have something to show."""
    drawn = {
        "Scores, with a point for each dataset": _scores(scenario),
        "F-measure against CPU time": _cost(scenario),
        **{f"Learning curves: {text}": _curves(scenario, key) for key, text in OBJECTIVES.items()},
        "Winning gene values against chance": _genes(scenario),
    }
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


def _curves(scenario: Scenario, objective: str) -> go.Figure:
    learners = {method.name: method.learner for method in scenario.methods}
    figure = go.Figure(layout={"showlegend": True})
    for method, cells in scenario.complete().items():
        search, rows = learners[method], [row for row in rows_of(cells) if row["curve"]]
        if rows and isinstance(search, Search) and search.request.settings.objective == objective:
            x, y = mean_curve(rows)
            figure.add_scatter(x=x, y=y, mode="lines", line_shape="hv", **_look(scenario, method))
    figure.update_xaxes(type="log", title="Trials")
    return figure.update_yaxes(title="Mean best score")


def _genes(scenario: Scenario) -> go.Figure:
    figure, frequencies = go.Figure(layout={"showlegend": True}), gene_frequencies(scenario)
    genes = list(dict.fromkeys(found.gene for found in frequencies))
    for found in frequencies:
        figure.add_bar(
            x=[str(value) for value in found.shares],
            y=[share / found.chance for share in found.shares.values()],
            text=[f"{share:.0%} of {found.winners}" for share in found.shares.values()],
            textposition="none",
            visible=found.gene == genes[0],
            **_look(scenario, found.method),
        )
    buttons = [
        {"label": gene, "args": [{"visible": [found.gene == gene for found in frequencies]}]}
        for gene in genes
    ]
    menu = {"buttons": buttons, "x": 0, "xanchor": "left", "y": 1.02, "yanchor": "bottom"}
    figure.add_hline(1, line_dash="dash", line_width=1, exclude_empty_subplots=False)
    figure.update_layout(updatemenus=[menu]).update_xaxes(type="category")
    return figure.update_yaxes(title="Wins, as a multiple of chance")
