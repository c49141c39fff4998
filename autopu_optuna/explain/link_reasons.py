"""Which of a row's links raise its score."""

import numpy as np

from autopu_optuna.arrays import Indices
from autopu_optuna.explain.probe import Probe
from autopu_optuna.features.links import Walk
from autopu_optuna.tables.contents import places

_NAMED = 3


def raising_links(
    probe: Probe, rows: Indices, column: int, known: np.ndarray
) -> list[tuple[tuple[str, ...], bool]]:
    """For each row: some neighbours' ids, and whether their keys are among those `known`.

    A row with no known neighbour gets those that the walk from the positives visits most.
    """
    network = probe.contents[column]
    visits = np.zeros(len(network.keys))
    for walk in probe.model.encoders_of(Walk):
        if walk.source == column:
            at = walk.nodes.searchsorted(network.keys).clip(max=len(walk.nodes) - 1)
            visits += walk.visits[at] * (walk.nodes[at] == network.keys)
    is_known = np.isin(network.keys, known)
    found = []
    for node in places(probe.values[rows, column]).tolist():
        own = slice(*network.links.indptr[node : node + 2])
        ends, weights = network.links.indices[own], network.links.data[own]
        if has_known := bool(is_known[ends].any()):
            ends, weights = ends[is_known[ends]], weights[is_known[ends]]
        best = ends[np.argsort(-weights * (visits[ends] + 1e-9), kind="stable")[:_NAMED]]
        found.append((tuple(network.names[end] for end in best.tolist()), has_known))
    return found
