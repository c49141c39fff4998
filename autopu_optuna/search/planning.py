"""Fit the `encoded` space to a table: its genes, its portfolio, its samples and its trials.

All of it follows from the table's shape, and none from a clock.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from autopu_optuna.data.sample import Sampling
from autopu_optuna.errors import InputError
from autopu_optuna.features.encoders import Encoding
from autopu_optuna.features.numbers import MOST_NUMBERS
from autopu_optuna.features.shape import Shape
from autopu_optuna.genes import Gene, OneOf, Params, Range
from autopu_optuna.learners.registry import FAMILIES, predicted_seconds
from autopu_optuna.search.narrowing import narrowed
from autopu_optuna.search.portfolio import (
    ENCODED_MIXTURE,
    MANY_VIEWS,
    PORTFOLIO,
    encoded_portfolio,
    with_default_encoding,
)
from autopu_optuna.search.space import Space

_MOST_CHARACTERS = 1_500_000  # For runs of letters, of which a text has ten times as many as words.
_SEARCH_CELLS, _FINAL_CELLS = 1_200_000, 25_000_000
_FEWEST_ROWS, _MOST_ROWS = 6_000, 24_000
_FEWEST_TO_SEARCH = 100  # On fewer positives, a search finds only luck.
_BATCH, _MOST_BATCHES, _MOST_SEARCH_SECONDS = 11, 2, 10.0
_FEWEST_FOR_MIXTURE = 500  # Positives, which must show the shape of each of their clusters.
# A mixture is slow, so one that joins unasked is searched only by its number of clusters.
_UNASKED_MIXTURE = {
    "clusters": Range(2, 5, whole=True),
    "compress": OneOf((ENCODED_MIXTURE["compress"],)),
    **{name: OneOf((ENCODED_MIXTURE[name],)) for name in ("components", "mixture_shrinkage")},
}


def planned_space(
    space: Space, shape: Shape, wanted: Mapping[str, OneOf | Range], start: Sequence[Params]
) -> Space:
    """`wanted` is what the user narrowed genes to. The `start` params must stay possible.

    So must the portfolio of `space`, which has a learner for each plugin.
    """
    counts = shape.counts
    idle = {name: not counts[name] for name in ("pairs", "triples", "repeats")}
    idle["sees"] = len(shape.views) == 1
    idle["steps"] = not counts["numbers"]
    idle["terms"] = not 0 < counts["characters"] <= _MOST_CHARACTERS
    genes = tuple(gene for gene in space.genes if gene.name in wanted or not idle.get(gene.name))
    added = [with_default_encoding(params) for params in space.portfolio]
    mixtures = [ENCODED_MIXTURE] if _suits_a_mixture(shape) else []
    baseline, *others = Space(genes).nearest(
        [*encoded_portfolio(shape.positives, shape.views), *mixtures]
    )
    others.sort(key=lambda params: search_seconds(params, shape))
    limits = _limits(genes, wanted, [*added, *start], mixtures)
    if any(gene.name == "sees" for gene in genes):
        limits = {**limits, "sees": _views_within(shape, wanted.get("sees"))}
    planned = narrowed(Space(genes, (baseline, *added, *others)), limits)
    if any(FAMILIES[params["family"]].encodes for params in planned.portfolio):
        return planned
    older = map(with_default_encoding, PORTFOLIO)
    return replace(planned, portfolio=planned.nearest([*planned.portfolio, *older]))


def _views_within(shape: Shape, wanted: OneOf | Range | None) -> OneOf:
    offered = OneOf(("all", *shape.views))
    if not isinstance(wanted, OneOf):
        return offered
    if lacking := [view for view in wanted.choices if not offered.holds(view)]:
        raise InputError(f"this table has no {lacking[0]} to see: choose from {offered}")
    return wanted


def _limits(
    genes: tuple[Gene, ...],
    wanted: Mapping[str, OneOf | Range],
    asked: list[Params],
    mixtures: list[Params],
) -> Mapping[str, OneOf | Range]:
    """The families of the `wide` space are slow on such tables, so few join unasked.

    A user who narrows the families, or a gene that only the slow ones have, lifts that limit.
    """
    usual = _choices_for([*asked, *mixtures], genes)
    if mixtures and all(FAMILIES[params["family"]].encodes for params in asked):
        usual |= _UNASKED_MIXTURE
    usual_genes = {gene.name for gene in narrowed(Space(genes), usual).genes}
    keeps_limit = wanted.keys() <= usual_genes - {"family", "classifier"}
    return {**usual, **wanted} if keeps_limit else wanted


def _suits_a_mixture(shape: Shape) -> bool:
    """Gaussians describe a few numbers well, and categories and terms badly."""
    has_few_numbers = 0 < shape.counts["numbers"] <= ENCODED_MIXTURE["components"]
    has_more = shape.cost(Encoding()).width > shape.counts["numbers"]
    return has_few_numbers and not has_more and shape.positives >= _FEWEST_FOR_MIXTURE


def _choices_for(first: list[Params], genes: tuple[Gene, ...]) -> dict[str, Any]:
    """This space's own families, and the others that these params use, with their classifiers."""
    own = [name for name, family in FAMILIES.items() if family.encodes]
    families = dict.fromkeys([*own, *(each["family"] for each in first if "family" in each)])
    classifiers = dict.fromkeys(each["classifier"] for each in first if "classifier" in each)
    found = {"family": families, "classifier": classifiers}
    known = {gene.name: gene.values for gene in genes}
    kept = {name: tuple(filter(known[name].holds, values)) for name, values in found.items()}
    return {name: OneOf(values) for name, values in kept.items() if values}


def _rows_within(cells: int, shape: Shape) -> int:
    widest = shape.cost(Encoding(pairs=True, repeats=True))
    return int(cells / max(widest.width, widest.entries / 4, 1))


def search_sampling(shape: Shape) -> Sampling:
    rows = int(np.clip(_rows_within(_SEARCH_CELLS, shape), _FEWEST_ROWS, _MOST_ROWS))
    return Sampling(rows // 4, rows - min(shape.positives, rows // 4), features=MOST_NUMBERS)


def final_sampling(shape: Shape) -> Sampling:
    """All rows, unless their inputs would crowd the memory."""
    rows = max(_rows_within(_FINAL_CELLS, shape), _MOST_ROWS)
    return Sampling(rows // 4, rows - min(shape.positives, rows // 4), features=MOST_NUMBERS)


def search_seconds(params: Params, shape: Shape) -> float:
    return sample_seconds(params, shape, search_sampling(shape))


def sample_seconds(params: Params, shape: Shape, sampling: Sampling) -> float:
    """The predicted cost of a learner's five folds, on such a sample of the table."""
    positives = min(shape.positives, sampling.positives)
    rows = positives + min(shape.rows - shape.positives, sampling.unlabelled)
    return predicted_seconds(params, shape, rows, positives)


def final_seconds(shape: Shape) -> float:
    """What the final model may cost."""
    cells = shape.rows * shape.cost(Encoding(pairs=True)).width
    return float(max(np.clip(cells / 60_000, 4, 14), shape.rows / 20_000))


def planned_trials(space: Space, shape: Shape, population: int) -> int:
    """The portfolio, and where a search can pay, as many batches of it as the table affords."""
    if not space.portfolio:
        return population + _BATCH
    if shape.positives < _FEWEST_TO_SEARCH or len(shape.views) < MANY_VIEWS:
        return len(space.portfolio)
    each = fmean(search_seconds(params, shape) for params in space.portfolio)
    batches = round((_MOST_SEARCH_SECONDS / each - population) / _BATCH)
    return population + _BATCH * int(np.clip(batches, 0, _MOST_BATCHES))
