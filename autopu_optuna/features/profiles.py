"""The features around each node of a network. They are found once, from all rows and no label."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array, hstack

from autopu_optuna.data.task import Task
from autopu_optuna.features.encoders import Encoding, fit_encoder
from autopu_optuna.features.factored import Factored
from autopu_optuna.features.links import PROFILE_WIDTH
from autopu_optuna.features.shape import Shape
from autopu_optuna.tables import Dataset
from autopu_optuna.tables.contents import places
from autopu_optuna.tables.network import Network

_MOST_NUMBERS, _SPARE_DIRECTIONS, _ROUNDS = 300, 8, 2


def with_profiles(table: Dataset) -> Dataset:
    """The same table, with the `profiles` of each of its networks."""
    if not (sources := table.schema.of_kind("links")):
        return table
    features, contents = _features(table), dict(table.contents)
    for at in sources:
        profiles = _profiles(contents[at], places(table.values[:, at]), features)
        contents[at] = replace(contents[at], profiles=profiles)
    return replace(table, contents=contents)


def _features(table: Dataset) -> Any:
    """A CSR matrix (rows, inputs), in which the columns and the sets vary equally.

    Where the table has only ids, the inputs are the rows' neighbours.
    """
    task, blocks = Task.of(table).without_labels(), []
    for view in [v for v in Shape.of(table).views if v in ("columns", "sets")] or ["neighbours"]:
        X: Factored = fit_encoder(task, Encoding(sparse=True, sees=view), _MOST_NUMBERS, 0)[1]
        shares = np.full(len(X), 1 / len(X))
        variance = (X.squared().sums(shares) - X.sums(shares) ** 2).sum()
        blocks.append((X.to_csr() / max(variance, 1e-9) ** 0.5).astype(np.float32))
    return csr_array(hstack(blocks))


def _profiles(network: Network, nodes: np.ndarray, features: Any) -> np.ndarray:
    """(nodes, `PROFILE_WIDTH`): the mean features of each node and its neighbours.

    They are centred and cut to their main directions, by subspace iteration.
    """
    count, rows = len(network.keys), np.flatnonzero(nodes >= 0)
    shares = (1 / np.bincount(nodes[rows]).clip(1)[nodes[rows]]).astype(np.float32)
    own = csr_array((shares, (nodes[rows], rows)), shape=(count, len(nodes)))
    weights = csr_array(network.links + eye_array(count, dtype=np.float32))
    near = diags_array((1 / (network.strengths + 1)).astype(np.float32)) @ weights
    step = diags_array((1 / network.strengths).astype(np.float32)) @ network.links

    def profiles_along(axes: np.ndarray) -> np.ndarray:
        along = features @ axes
        return near @ (own @ (along - along[rows].mean(axis=0)))

    size = features.shape[1], PROFILE_WIDTH + _SPARE_DIRECTIONS
    axes = np.random.default_rng(0).standard_normal(size, np.float32)
    for _ in range(_ROUNDS):
        back = own.T @ (near.T @ (step.T @ (step @ profiles_along(axes))))
        back[rows] -= back[rows].mean(axis=0)
        axes = np.linalg.qr(features.T @ back)[0]
    profiles = profiles_along(axes)
    means = (step @ profiles)[nodes[rows]]
    variances, turn = np.linalg.eigh((means.T @ means).astype(np.float64) / len(rows))
    length = max(variances[-PROFILE_WIDTH:].sum(), 1e-12) ** 0.5
    return profiles @ (turn[:, ::-1][:, :PROFILE_WIDTH] / length).astype(np.float32)
