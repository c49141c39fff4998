"""All that the estimates rest on: held-out scores, labels and checks."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from autopu_optuna.arrays import Flags, Floats, Indices
from autopu_optuna.data.task import Label, Labels
from autopu_optuna.inference.aims import Aims
from autopu_optuna.metrics.scores import ranks


@dataclass(frozen=True, eq=False)
class Evidence:
    """
    Attributes
    ----------
    scores : (rows,), each from a fit that saw neither its row's label nor its result. NaN for a
        positive that could not be held out, as it is the only one.
    labels : (rows,) of `Label`. A checked row is unlabelled here, whatever its result.
    checked, results : The checked rows in the order of checking, and whether each was positive.
    exposure : (rows,) from 0 to 1: how likely a positive was to be labelled there, compared with
        the likeliest. None if no column says so.
    groups : (rows,) of codes. Rows with the same one may be one case, seen several times.
    """

    scores: Floats
    labels: Labels
    checked: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    results: Flags = field(default_factory=lambda: np.empty(0, bool))
    aims: Aims = field(default_factory=Aims)
    exposure: Floats | None = None
    groups: Indices | None = None
    seed: int = 0

    @cached_property
    def labelled(self) -> Flags:
        return self.labels == Label.POSITIVE

    @cached_property
    def unchecked(self) -> Flags:
        """The rows whose class is unknown."""
        rows = self.labels == Label.UNLABELLED
        rows[self.checked] = False
        return rows

    @cached_property
    def found(self) -> Flags:
        """The rows that checks found to be positive."""
        rows = np.zeros(len(self.labels), bool)
        rows[self.checked[self.results]] = True
        return rows

    @cached_property
    def population(self) -> Flags:
        """The rows that the figures are about. Case-control positives are a sample apart."""
        return ~self.labelled if self.aims.case_control else np.ones(len(self.labels), bool)

    @cached_property
    def known_positives(self) -> int:
        """Labelled or found, in the population."""
        return int(((self.labelled | self.found) & self.population).sum())

    @cached_property
    def hidden_by_prior(self) -> float | None:
        """The number of positives among the unchecked rows that the user's prior implies."""
        if self.aims.prior is None:
            return None
        hidden = self.aims.prior * self.population.sum() - self.known_positives
        return float(np.clip(hidden, 0, self.unchecked.sum()))

    @cached_property
    def positions(self) -> Floats:
        """(rows,): the normal score of each row's rank. Rows that tie share their middle rank."""
        has_score = ~np.isnan(self.scores)
        positions = np.full(len(self.scores), np.nan)
        positions[has_score] = ndtri((ranks(self.scores[has_score]) + 0.5) / has_score.sum())
        return positions

    def rng(self, purpose: str) -> np.random.Generator:
        """A random stream for each purpose, so that no figure depends on those asked before it."""
        return np.random.default_rng([self.seed, *purpose.encode()])


def rank_edges(rows: int, bins: int) -> Indices:
    """The edges of up to twice `bins` runs of a ranking, from 0 to `rows`. The first are short."""
    growing, even = np.geomspace(1, max(rows, 1), bins), np.linspace(0, rows, bins)
    return np.unique(np.concatenate([growing, even]).round().clip(max=rows)).astype(np.intp)


def as_proposed(scores: Floats, rows: Indices, checked: Indices, places: Indices) -> Floats:
    """The scores, dealt out anew among `rows`, so that `checked` stand at `places` from the top.

    Checks change the ranking, and the ranking chooses the checks. So a checked row is fair evidence
    only on the place that it had when it was proposed. The other rows keep their order.
    """
    by_score = rows[np.argsort(-scores[rows], kind="stable")]
    by_place, steps = np.argsort(places, kind="stable"), np.arange(len(places))
    # Rows that were proposed from one place, by different rankings, follow one another.
    taken = np.maximum.accumulate(places[by_place] - steps).clip(max=len(rows) - len(steps)) + steps
    order = np.full(len(rows), -1)
    order[taken] = checked[by_place]
    order[order < 0] = by_score[~np.isin(by_score, checked)]
    dealt = scores.copy()
    dealt[order] = scores[by_score]
    return dealt
