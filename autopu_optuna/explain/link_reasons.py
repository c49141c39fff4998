"""Which of a row's links raise its score."""

import numpy as np

from autopu_optuna.arrays import Flags, Indices
from autopu_optuna.explain.probe import Probe
from autopu_optuna.features.links import Walk
from autopu_optuna.tables.contents import places
from autopu_optuna.tables.network import Network

_NAMED = 3


def raising_links(
    probe: Probe, rows: Indices, column: int, known: np.ndarray
) -> list[tuple[tuple[str, ...], bool]]:
    """For each row: some neighbours' ids, and whether their keys are among those `known`.

    A row with no known neighbour gets the known ones with which it shares an id outside the
    table, such as a device, or else the neighbours that the walk from the positives visits most.
    """
    network = probe.contents[column]
    visits = np.zeros(len(network.keys))
    for walk in probe.model.encoders_of(Walk):
        if walk.source == column:
            at = walk.nodes.searchsorted(network.keys).clip(max=len(walk.nodes) - 1)
            visits += walk.visits[at] * (walk.nodes[at] == network.keys)
    is_known = np.isin(network.keys, known)
    is_shared = network.links @ is_known > 0
    nodes = places(probe.values[:, column])
    is_shared[nodes[nodes >= 0]] = False
    found = []
    for node in nodes[rows].tolist():
        own = slice(*network.links.indptr[node : node + 2])
        ends, weights = network.links.indices[own], network.links.data[own]
        if has_known := bool(is_known[ends].any()):
            ends, weights = ends[is_known[ends]], weights[is_known[ends]]
        ends = ends[np.argsort(-weights * (visits[ends] + 1e-9), kind="stable")]
        through = (
            () if has_known else _known_through(network, node, ends[is_shared[ends]], is_known)
        )
        names = through or tuple(network.names[end] for end in ends[:_NAMED].tolist())
        found.append((names, has_known or bool(through)))
    return found


def _known_through(
    network: Network, node: int, shared: Indices, is_known: Flags
) -> tuple[str, ...]:
    """Other known nodes at the first of `shared` that has any, as ("A1", "A2 through D7")."""
    for middle in shared.tolist():
        ends = network.links.indices[slice(*network.links.indptr[middle : middle + 2])]
        known = ends[is_known[ends] & (ends != node)][:_NAMED]
        if names := [network.names[end] for end in known.tolist()]:
            return (*names[:-1], f"{names[-1]} through {network.names[middle]}")
    return ()
