"""Checks and bias columns, on scores whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.metrics import average_precision_score

from autopu_optuna.data.rounds import Rounds
from autopu_optuna.metrics.checking import rank_bins, ranks_to_check
from autopu_optuna.metrics.scores import retrieval
from autopu_optuna.model.checking import next_round, round_results
from autopu_optuna.model.evidence import Evidence
from autopu_optuna.search.settings import Aims
from autopu_optuna.tables import BiasColumns, Dataset, Schema
from autopu_optuna.tables.schema import Column

SCHEMA = Schema((Column("x"),), ("x",))


def world(how, rows=800, share=0.3, seed=0):
    """Evidence before any check, and the true classes."""
    rng = np.random.default_rng(seed)
    y, effort = rng.random(rows) < share, rng.normal(size=rows)
    raw = rng.normal(size=rows) + 3 * y
    rates = {"random": 0.6, "obvious": expit(3 * (raw - 2.8)), "effort": expit(2 * effort + 0.5)}
    bias = BiasColumns(SCHEMA, effort[:, None]) if how == "effort" else None
    dataset = Dataset(SCHEMA, raw[:, None], y & (rng.random(rows) < rates[how]), bias=bias)
    scores = (raw - raw.mean()) / raw.std()
    return Evidence(dataset, scores, np.arange(min(rows, 10_000)), Rounds(), Aims(), seed), y


def checked(evidence, y, rows=None, count=30):
    if rows is None:
        chances = evidence.posterior.calibration.for_unlabelled(evidence.keys)
        rows = next_round(evidence, chances, count)[1]
    results = {str(len(evidence.rounds)): dict(zip(rows.tolist(), y[rows].tolist(), strict=True))}
    return replace(evidence, rounds=evidence.rounds.with_results(results, None)[0])


def covers_count(evidence, y):
    count = evidence.posterior.hidden_positives()
    return count.low <= y[evidence.unchecked].sum() <= count.high


def f_measure(evidence, y):
    return retrieval(y, evidence.scores > evidence.posterior.best_cut(1.0)).f_measure


def test_thirty_checks_mend_the_count_and_the_cut_when_the_obvious_were_labelled():
    before = [world("obvious", seed=seed) for seed in range(10)]
    after = [(checked(evidence, y), y) for evidence, y in before]
    assert sum(covers_count(*each) for each in before) <= 2
    assert sum(covers_count(*each) for each in after) >= 8
    f_before, f_after = (np.mean([f_measure(*each) for each in runs]) for runs in (before, after))
    assert f_after > f_before + 0.04
    [first] = round_results(after[0][0])
    assert first.found > first.expected.high


def test_checks_do_no_harm_where_the_labels_are_random():
    after = [
        (checked(evidence, y), y) for evidence, y in (world("random", seed=s) for s in range(10))
    ]
    assert sum(covers_count(*each) for each in after) >= 8
    assert np.mean([f_measure(*each) for each in after]) > 0.88


def test_each_round_narrows_the_count_about_as_promised():
    evidence, y = world("obvious", rows=4000)
    for _ in range(3):
        chances = evidence.posterior.calibration.for_unlabelled(evidence.keys)
        promised, rows = next_round(evidence, chances, 60)
        assert evidence.unchecked[rows].all()
        evidence = checked(evidence, y, rows)
        count = evidence.posterior.hidden_positives()
        assert promised.width_after < promised.count_if_biased.high - promised.count_if_biased.low
    assert count.high - count.low == pytest.approx(promised.width_after, rel=0.4)


def test_checks_of_any_rows_count_on_a_table_larger_than_the_sample():
    evidence, y = world("obvious", rows=60_000, share=0.05)
    rows = evidence.ranked(evidence.unchecked)[:6000:20]
    assert rows.max() > evidence.sampled.max()
    assert covers_count(checked(evidence, y, rows), y)


def test_checking_rows_that_were_never_in_doubt_settles_nothing():
    evidence, y = world("obvious")
    idle = checked(evidence, y, evidence.ranked(evidence.unchecked)[-20:])
    assert (idle.checks_tell, checked(evidence, y).checks_tell) == (False, True)
    chances = idle.posterior.calibration.for_unlabelled(idle.keys[idle.unchecked])
    assert idle.posterior.hidden_positives().estimate == pytest.approx(chances.sum(), rel=0.05)


def test_a_blank_in_a_bias_column_is_a_value_of_its_own():
    evidence, y = world("effort", rows=3000)
    effort, labelled = evidence.dataset.bias.values, evidence.dataset.labelled
    visited = np.arange(3000) % 2 == 0
    bias = BiasColumns(SCHEMA, np.where(visited[:, None], effort, np.nan))
    dataset = replace(evidence.dataset, labelled=labelled & visited, bias=bias)
    count = replace(evidence, dataset=dataset).posterior.hidden_positives()
    assert count.estimate == pytest.approx((y & ~dataset.labelled).sum(), rel=0.15)


def test_a_prior_counts_the_positives_that_checks_found():
    evidence, y = world("random")
    after = checked(replace(evidence, aims=Aims(prior=0.3)), y)
    left = 240 - evidence.dataset.labelled.sum() - after.rounds.results.sum()
    assert after.posterior.hidden_positives().estimate == left
    chances = after.posterior.calibration.for_unlabelled(after.keys[after.unchecked])
    assert chances.sum() == pytest.approx(left, rel=0.001)


def test_negatives_that_came_with_the_labels_are_no_evidence_on_the_count():
    evidence, y = world("random", rows=3000)
    refuted = ~y & (evidence.scores > 0)
    told = replace(evidence, dataset=replace(evidence.dataset, negative=refuted))
    assert not told.unchecked[refuted].any()
    hidden = (y & told.unchecked).sum()
    assert told.posterior.hidden_positives().estimate == pytest.approx(hidden, rel=0.15)


def test_a_bias_column_lifts_overlooked_rows_and_keeps_the_count():
    evidence, y = world("effort", rows=3000)
    listed = evidence.unchecked
    plain, lifted = (
        average_precision_score(y[listed], k[listed]) for k in (evidence.scores, evidence.keys)
    )
    assert 1 - lifted < 0.9 * (1 - plain)
    assert covers_count(evidence, y)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=80), st.integers(1, 40))
def test_a_list_to_check_has_as_many_distinct_rows_as_it_can(chances, count):
    ranked = np.sort(chances)[::-1]
    ranks = ranks_to_check(ranked, ranked, count).tolist()
    assert ranks == sorted(set(ranks) & set(range(len(ranked))))
    assert len(ranks) == min(count, len(ranked))
    assert ranked[ranks].sum() >= 0.6 * ranked[:count].sum()


@given(st.integers(0, 10**6), st.integers(0, 50))
def test_bins_hold_every_row_once(rows, singles):
    middles, sizes = rank_bins(rows, singles, 20)
    assert sizes.sum() == rows
    assert ((sizes.cumsum() - sizes <= middles) & (middles < sizes.cumsum())).all()
    assert (sizes[:singles] == 1).all()
