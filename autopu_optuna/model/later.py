"""With a time column: how well a model of the earlier rows does on the later ones."""

from dataclasses import replace

import numpy as np

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.data.sample import FOLDS
from autopu_optuna.ensemble.candidates import Blend, Candidates
from autopu_optuna.ensemble.model import Branch, Model
from autopu_optuna.ensemble.refit import refit_where_possible
from autopu_optuna.ensemble.resources import Resources
from autopu_optuna.metrics.class_posterior import Quality, later_quality
from autopu_optuna.model.evidence import Evidence
from autopu_optuna.search.problem import Problem

_LATER_SHARE = 0.3  # Of the labelled positives.


def quality_on_later_rows(
    evidence: Evidence,
    problem: Problem,
    candidates: Candidates,
    blend: Blend,
    model: Model,
    cut: float,
    resources: Resources,
) -> Quality | None:
    """None without times, or if either side of the split has too few rows."""
    dataset, rounds, task = evidence.dataset, evidence.rounds, problem.task
    if dataset.times is None or task.times is None:
        return None
    starts = np.unique(dataset.times[dataset.labelled])
    shares = (
        1
        - np.searchsorted(np.sort(dataset.times[dataset.labelled]), starts) / dataset.labelled.sum()
    )
    start = starts[np.abs(shares - _LATER_SHARE).argmin()]
    later, earlier = dataset.times >= start, task.times < start
    sides = (dataset.labelled & later, task.labelled & earlier, ~task.labelled & earlier)
    if min(side.sum() for side in sides) < FOLDS:
        return None

    # As a problem whose fold 0 holds out all the later rows.
    split = Problem(task, earlier.astype(np.int8), problem.recipe, problem.plugins)
    members = np.flatnonzero(blend.shares.any(axis=0))
    fits = refit_where_possible(
        split, [(0, candidates.trials[at].params) for at in members], resources
    )
    if fits is None:
        return None
    branch = Branch.of(fits, blend.weights.mean(axis=0)[members], blend.offsets.mean(), blend.link)
    called = np.zeros(len(later), bool)
    earlier_model = replace(model, branches=(branch,))
    called[later] = earlier_model.score(dataset.values[later], dataset.contents, resources) > cut

    def positives_among(rows: Flags) -> Floats:
        """Draws of how many of these rows are positive, leaving out the labelled ones."""
        others, sizes = evidence.binned(evidence.unchecked & rows)
        hidden = evidence.posterior.hidden_among(evidence.keys[others], sizes).sum(axis=1)
        return hidden + rows[rounds.rows[rounds.results]].sum()

    known = dataset.labelled & later
    population = later & ~known if evidence.aims.case_control else later
    above, below = positives_among(later & called), positives_among(later & ~called)
    # Without checks, the hidden positives are inferred from the known ones and measure nothing.
    hits = (known & called).sum() + above * bool(rounds)
    total = known.sum() + (above + below) * bool(rounds)
    positives = (known & population).sum() + above + below
    return later_quality(hits, total, int((called & population).sum()), positives, evidence.seed)
