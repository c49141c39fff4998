"""What checks and bias columns add, on scores whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.metrics import average_precision_score

from autopu_optuna.inference.estimates import hidden_counts
from autopu_optuna.inference.evidence import as_proposed
from autopu_optuna.inference.exposure import Covariates, label_rates
from autopu_optuna.inference.posterior import Posterior
from autopu_optuna.inference.proposals import expected_hits, ranks_for_count, width_after
from autopu_optuna.metrics.intervals import Interval
from tests.inference.worlds import covers_count, f_measure, hidden, with_checks, world


def width(figure):
    return figure.high - figure.low


def test_thirty_checks_narrow_the_count_and_mend_the_cut_when_the_obvious_were_labelled():
    before = [world("soft", rows=800, seed=seed) for seed in range(10)]
    after = [(with_checks(evidence, y), y) for evidence, y in before]
    assert sum(covers_count(*each) for each in after) >= 7
    widths = [np.mean([width(hidden(each)) for each, _ in runs]) for runs in (before, after)]
    assert widths[1] < 0.5 * widths[0]
    f_before, f_after = (np.mean([f_measure(*each) for each in runs]) for runs in (before, after))
    assert f_after > f_before + 0.03


def test_checks_do_no_harm_where_the_labels_are_random():
    worlds = [world(rows=800, rate=0.6, seed=seed) for seed in range(10)]
    after = [(with_checks(evidence, y), y) for evidence, y in worlds]
    assert sum(covers_count(*each) for each in after) >= 8
    assert np.mean([f_measure(*each) for each in after]) > 0.87


def test_a_round_narrows_the_count_about_as_promised():
    evidence, y = world("soft", rows=4000)
    posterior = Posterior(evidence)
    listed = posterior.ranked(evidence.unchecked)
    rows = listed[ranks_for_count(posterior, listed, 60)]
    promised = width_after(posterior, rows, hidden_counts(posterior, [])[:, -1])
    assert promised < width(hidden(evidence))
    assert width(hidden(with_checks(evidence, y, rows))) == pytest.approx(promised, rel=0.6)


def test_checks_narrow_the_count_less_while_most_rows_are_unchecked(monkeypatch):
    evidence, y = world(rows=2000, rate=0.02)
    few, most = (with_checks(evidence, y, np.flatnonzero(evidence.unchecked)[::n]) for n in (10, 2))
    early, late = hidden(few), hidden(most)
    monkeypatch.setattr("autopu_optuna.inference.posterior._CHECK_WEIGHTS", (1.0, 1.0))
    assert width(early) > 1.1 * width(hidden(few))
    assert late == hidden(most)


@pytest.mark.parametrize("seed", range(3))
def test_a_run_of_hits_may_be_about_to_end(seed):
    evidence, y = world(rows=600, share=0.1, rate=0, gap=8.0, seed=seed)
    order = np.argsort(-evidence.scores)
    evidence.labels[order[:3]] = 1
    checked = with_checks(evidence, y, order[3 : int(0.8 * y.sum())])
    assert checked.results.all()
    assert covers_count(checked, y)


def test_checking_rows_that_were_never_in_doubt_settles_little():
    evidence, y = world("soft", rows=800)
    idle = with_checks(evidence, y, np.argsort(evidence.scores)[:30])
    assert width(hidden(idle)) > 1.5 * width(hidden(with_checks(evidence, y)))


def test_a_prior_counts_the_positives_that_checks_found():
    after = with_checks(*world(rows=800, prior=0.3))
    assert hidden(after).estimate == 240 - after.labelled.sum() - after.results.sum()


def test_negatives_that_came_with_the_labels_are_no_evidence_on_the_count():
    evidence, y = world(rows=3000)
    refuted = ~y & (evidence.scores > 1)
    told = replace(evidence, labels=np.where(refuted, -1, evidence.labels).astype(np.int8))
    assert not told.unchecked[refuted].any()
    assert hidden(told).estimate == pytest.approx(y[told.unchecked].sum(), rel=0.25)


def test_a_bias_column_lifts_overlooked_rows_and_keeps_the_count():
    (evidence, y), rng = world(rows=3000, random_labels=True), np.random.default_rng(1)
    effort = rng.normal(size=3000)
    labels = (y & (rng.random(3000) < expit(2 * effort + 0.5))).astype(np.int8)
    standard = (evidence.scores - evidence.scores.mean()) / evidence.scores.std()
    rates = label_rates(Covariates(standard, effort[:, None], None), labels)
    evidence = replace(evidence, labels=labels, exposure=rates / rates.max())
    listed, chances = evidence.unchecked, Posterior(evidence).probabilities
    plain, lifted = (average_precision_score(y[listed], k[listed]) for k in (standard, chances))
    assert 1 - lifted < 0.9 * (1 - plain)
    assert covers_count(evidence, y)


@pytest.mark.parametrize("count", [1, 7, 30, 500, 2000])
def test_a_list_for_the_count_has_as_many_distinct_rows_as_it_can(count):
    evidence = world(rows=800)[0]
    posterior = Posterior(evidence)
    listed = posterior.ranked(evidence.unchecked)
    ranks, chances = ranks_for_count(posterior, listed, count), posterior.chances(listed).mean(0)
    assert ranks.tolist() == sorted(set(ranks.tolist()) & set(range(len(listed))))
    assert len(ranks) == min(count, len(listed))
    assert chances[ranks].sum() >= 0.5 * chances[:count].sum()


def test_the_hits_expected_are_binomial_where_the_chances_are_sure_and_wider_where_not():
    assert expected_hits([(0.5, 0.0)] * 100) == Interval(50, 42, 58)
    assert width(expected_hits([(0.5, 0.2)] * 100)) > 60


@given(st.data())
def test_checked_rows_take_their_places_and_the_others_keep_their_order(data):
    scores = np.array(data.draw(st.permutations(range(20))), float)
    checked = np.array(data.draw(st.lists(st.integers(2, 19), min_size=1, unique=True)))
    places = np.array(data.draw(st.permutations(range(18)))[: len(checked)])
    rows = np.arange(2, 20)
    dealt = as_proposed(scores, rows, checked, places)
    order = rows[np.argsort(-dealt[rows])]
    assert order[places].tolist() == checked.tolist()
    assert (np.diff(scores[order[~np.isin(order, checked)]]) < 0).all()
    assert (dealt[:2].tolist(), sorted(dealt)) == (scores[:2].tolist(), sorted(scores))


def test_rows_that_were_proposed_from_one_place_follow_one_another():
    dealt = as_proposed(np.arange(5.0), np.arange(5), np.array([0, 1, 2]), np.array([0, 0, 9]))
    assert np.argsort(-dealt).tolist() == [0, 1, 4, 3, 2]


def test_thirty_checks_without_a_hit_do_not_rule_out_positives_spread_thinly_down_the_list():
    covered = 0
    for seed in range(8):
        evidence, y = world(rows=4000, share=0.025, rate=1.0, gap=4.0, seed=seed)
        y |= np.random.default_rng([seed, 1]).random(4000) < 0.012  # They look like any other row.
        covered += covers_count(with_checks(evidence, y), y)
    assert covered >= 6
