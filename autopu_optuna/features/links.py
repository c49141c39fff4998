"""A row's links as inputs, in three forms: a walk, its neighbours, and the features around it.

Each encoder keeps what it learned of every node. So a new row needs only its own links.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, eye_array

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.features.column_encoder import (
    INNER_FOLDS,
    ColumnEncoder,
    Cost,
    Encoding,
    Fitting,
    Inputs,
)
from autopu_optuna.features.terms import HASHES, TELLING_WORDS, Terms, referred_rows
from autopu_optuna.tables import Contents, Dataset, Schema
from autopu_optuna.tables.contents import places
from autopu_optuna.tables.network import Network

PROFILE_WIDTH = 32
# Set on Cora and the development diseases of `studies/linked.toml`.
_RESTART, _STEPS = 0.2, 8
_WALK_INPUTS = 3


@dataclass(frozen=True, eq=False)
class Walk(ColumnEncoder):
    """A random walk that starts again, now and then, from a known positive.

    Attributes
    ----------
    source : The column.
    nodes : (nodes,): the network's keys.
    visits : (nodes,): how many times as often the walk is there as a walk from anywhere would be.
    """

    example_counts: ClassVar[Mapping[str, int]] = {"walk": 1, "link ends": 10_000}
    view: ClassVar[str] = "walk"
    source: int
    nodes: NDArray[np.uint64]
    visits: NDArray[np.float32]

    def __post_init__(self) -> None:
        if self.visits.shape != self.nodes.shape:
            raise ValueError("an encoder's arrays differ in length")

    @classmethod
    def of(cls, source: int, network: Network, positives: Indices) -> "Walk":
        """`positives` are nodes, or -1 for a row without a link."""
        starts = np.unique(positives[positives >= 0])
        visits = _visits(network, (starts.tobytes(),))[:, 0]
        return cls(source, network.keys, visits)

    @classmethod
    def fit(cls, fitting: Fitting) -> Iterator[tuple["Walk", Inputs]]:
        """A training row gets the walk from the other inner folds, or it would find itself."""
        task, inner = fitting.task, fitting.inner_folds
        for source in task.schema.of_kind("links"):
            network, nodes = task.contents[source], places(task.values[:, source])
            fitted = cls.of(source, network, nodes[task.labelled])
            is_start = task.labelled & (nodes >= 0)
            starts = (np.unique(nodes[is_start & (inner != f)]) for f in range(INNER_FOLDS))
            visits = _visits(network, tuple(each.tobytes() for each in starts))
            shares, counts = _shares(fitted.nodes, task.values[:, source], network)
            own = _walk_inputs((shares @ visits)[np.arange(len(nodes)), inner], counts)
            yield fitted, Inputs([own]) if fitting.encoding.sparse else Inputs(unscaled=list(own.T))

    def dense(self, schema: Schema, values: Floats, contents: Contents) -> Inputs:
        return Inputs(unscaled=list(self.sparse(schema, values, contents).scaled[0].T))

    def sparse(self, schema: Schema, values: Floats, contents: Contents) -> Inputs:
        shares, counts = _shares(self.nodes, values[:, self.source], contents.get(self.source))
        return Inputs([_walk_inputs(shares @ self.visits, counts)])

    @staticmethod
    def count(dataset: Dataset) -> dict[str, int]:
        networks = [dataset.contents[at] for at in dataset.schema.of_kind("links")]
        return {"walk": len(networks), "link ends": sum(each.links.nnz for each in networks)}

    @staticmethod
    def cost(counts: Counter[str], rows: int, encoding: Encoding) -> Cost:
        return Cost(_WALK_INPUTS * counts["walk"], 8 * _STEPS * counts["link ends"] / rows)


@dataclass(frozen=True, eq=False)
class Neighbours(Terms):
    """A row's terms are the nodes that it is linked to, and its own."""

    example_counts: ClassVar[Mapping[str, int]] = {"neighbours": 1}
    view: ClassVar[str] = "neighbours"

    @staticmethod
    def sources(schema: Schema) -> list[int]:
        return schema.of_kind("links")

    @staticmethod
    def cells(
        schema: Schema, source: int, values: Floats, contents: Contents, by_letters: bool
    ) -> tuple[Indices, Any]:
        network = contents.get(source)
        return referred_rows(values[:, source], network and _as_terms(network))

    @staticmethod
    def count(dataset: Dataset) -> dict[str, int]:
        return {"neighbours": len(dataset.schema.of_kind("links"))}

    @staticmethod
    def cost(counts: Counter[str], rows: int, encoding: Encoding) -> Cost:
        terms = counts["link ends"] / rows
        dense_width = counts["neighbours"] * (2 + TELLING_WORDS)
        return Cost(terms if encoding.sparse else dense_width, 25 * terms, entries=terms)


@dataclass(frozen=True, eq=False)
class NeighbourMeans(ColumnEncoder):
    """The mean of the neighbours' `profiles` (nodes, any), which reach one step further."""

    example_counts: ClassVar[Mapping[str, int]] = {"neighbour_means": 1}
    view: ClassVar[str] = "neighbour_means"
    source: int
    nodes: NDArray[np.uint64]
    profiles: NDArray[np.float32]

    def __post_init__(self) -> None:
        if self.profiles.ndim != 2 or len(self.profiles) != len(self.nodes):
            raise ValueError("an encoder's arrays differ in length")

    @classmethod
    def fit(cls, fitting: Fitting) -> Iterator[tuple["NeighbourMeans", None]]:
        for source in fitting.task.schema.of_kind("links"):
            if (network := fitting.task.contents[source]).profiles is not None:
                yield cls(source, network.keys, network.profiles), None

    def dense(self, schema: Schema, values: Floats, contents: Contents) -> Inputs:
        [means] = self.sparse(schema, values, contents).scaled
        return Inputs([means * np.sqrt(means.shape[1])])

    def sparse(self, schema: Schema, values: Floats, contents: Contents) -> Inputs:
        shares, _ = _shares(self.nodes, values[:, self.source], contents.get(self.source))
        return Inputs([(shares @ self.profiles).astype(np.float64)])

    @staticmethod
    def count(dataset: Dataset) -> dict[str, int]:
        return {"neighbour_means": len(dataset.schema.of_kind("links"))}

    @staticmethod
    def cost(counts: Counter[str], rows: int, encoding: Encoding) -> Cost:
        nanoseconds = PROFILE_WIDTH * counts["link ends"] / rows
        return Cost(PROFILE_WIDTH * counts["neighbour_means"], nanoseconds)


def link_counts(column: Floats, network: Network) -> Indices:
    """(rows,): how many links each has."""
    return np.append(np.diff(network.links.indptr), 0)[places(column)]


def _shares(
    nodes: NDArray[np.uint64], column: Floats, network: Network | None
) -> tuple[Any, Indices]:
    """Each link's share of its row's weight as a CSR matrix (rows, `nodes`), and each row's links.

    `network` may be a new one. A link to a node that is not among `nodes` adds nothing.
    """
    if network is None or not len(network.keys):
        return csr_array((len(column), len(nodes)), dtype=np.float32), np.zeros(
            len(column), np.intp
        )
    own = places(column)
    links, counts = network.links[own.clip(0)], link_counts(column, network)
    scales = np.where(own >= 0, 1 / network.strengths[own], 0).astype(np.float32)
    shares, ends = links.data * np.repeat(scales, np.diff(links.indptr)), links.indices
    if network.keys is not nodes and not np.array_equal(network.keys, nodes):
        keys = network.keys[ends]
        ends = nodes.searchsorted(keys).clip(max=len(nodes) - 1)
        shares = shares * (nodes[ends] == keys)
    return csr_array((shares, ends, links.indptr), shape=(len(column), len(nodes))), counts


def _walk_inputs(visits: np.ndarray, counts: Indices) -> Floats:
    """(rows, 3): the visits for each link, those for all links, and the number of links."""
    return 0.5 * np.log1p(np.column_stack([visits, visits * counts, counts]).astype(np.float64))


@lru_cache(maxsize=16)  # All the learners of a fold share its walks.
def _visits(network: Network, starts: tuple[bytes, ...]) -> NDArray[np.float32]:
    """(nodes, walks). Each walk's starts are the bytes of an array of nodes."""
    strengths = network.strengths.astype(np.float32)[:, None]
    restarts = np.zeros((len(strengths), len(starts)), np.float32)
    for walk, each in enumerate(starts):
        nodes = np.frombuffer(each, np.intp)
        restarts[nodes, walk] = _RESTART * strengths.sum() / max(len(nodes), 1)
    visits = restarts / strengths
    for _ in range(_STEPS):
        visits = (restarts + np.float32(1 - _RESTART) * (network.links @ visits)) / strengths
    return visits


@lru_cache(maxsize=4)
def _as_terms(network: Network) -> Any:
    """(nodes, hashes): the weight of each node's links, and 1 for itself."""
    links = csr_array(network.links + eye_array(len(network.keys), dtype=np.float32))
    hashes = (network.keys % HASHES).astype(np.int32)[links.indices]
    terms = csr_array((links.data, hashes, links.indptr), shape=(len(network.keys), HASHES))
    terms.sum_duplicates()
    return terms
