"""`auto` on tables with text, many categories, dates, gaps, many rows, or sparse columns."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from optuna.distributions import IntDistribution
from scipy import sparse
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from autopu_optuna import AutoPUClassifier
from autopu_optuna.data.sample import Sampling
from autopu_optuna.errors import InputError
from autopu_optuna.features.shape import ANY_SHAPE, Shape
from autopu_optuna.learners import boosted, mixture
from autopu_optuna.learners.registry import learn
from autopu_optuna.learners.training import Training
from autopu_optuna.search import request
from autopu_optuna.search.plugins import plugins_of
from autopu_optuna.search.request import Request
from autopu_optuna.tables import Dataset
from tests.made_up import WORDS, autopu, blobs, claims, fit_result

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.xdist_group("real tables"),
]
FRAME, KNOWN, TRUTH = claims()


@pytest.fixture(scope="module")
def fitted():
    return AutoPUClassifier().fit(FRAME, KNOWN)


@pytest.fixture
def small_search(monkeypatch):
    monkeypatch.setattr(request, "search_sampling", lambda shape: Sampling(60, 300))


def test_the_shortlist_finds_a_word_and_rare_categories_and_counts_them(fitted):
    hidden = TRUTH & (KNOWN == 0)
    assert hidden[fitted.shortlist_[: hidden.sum()]].mean() > 0.9
    count = fitted.summary_["hidden_positives"]
    assert count["low"] <= hidden.sum() <= count["high"]
    assert fitted.summary_["features"] == 4  # The reference is an id.
    assert fitted.summary_["failed_trials"] == 0


def test_a_planted_word_is_the_first_reason_in_held_out_and_in_new_rows(fitted):
    new = claims(rows=400, seed=1)[0]
    for table, reasons in ((FRAME, fitted.scores_), (new, fitted.explain(new))):
        raised = reasons.reason_1[table.note.str.contains("Urgently")]
        assert raised.str.startswith('note = "Urgently"').mean() >= 0.9


def test_a_new_category_is_shown_as_typed():
    trades = FRAME.trade + np.where(FRAME.note.str.contains("Urgently"), " abroad", "")
    model = AutoPUClassifier(n_trials=1).fit(trades.to_frame("trade"), KNOWN)
    with pytest.warns(UserWarning, match="has not seen go by their words"):
        [reason] = model.explain(pd.DataFrame({"trade": ["Pilot abroad"]})).reason_1
    assert reason == "trade = Pilot abroad (a new value, scored by its words)"


def test_a_separator_is_never_named_as_a_word():
    notes = FRAME.note.str.replace("Urgently", "Urgently ;")
    reasons = AutoPUClassifier(n_trials=1).fit(notes.to_frame(), KNOWN).scores_.reason_1
    assert reasons.str.contains('"Urgently"').any()
    assert not reasons.str.contains('";"').any()


def test_a_reason_in_chinese_is_a_word_and_not_its_characters():
    letters = {word: chr(0x4E00 + at) for at, word in enumerate(WORDS)} | {"Urgently": "中奖"}
    notes = FRAME.note.map(lambda note: "".join(map(letters.get, note.split())))
    model = AutoPUClassifier(n_trials=1).fit(notes.to_frame(), KNOWN)
    reasons = model.explain(notes[notes.str.contains("中奖")].to_frame()).reason_1
    assert reasons.str.contains("中奖").mean() >= 0.9


def test_a_saved_model_reads_new_texts_from_a_file(fitted, tmp_path):
    new, _, truth = claims(rows=400, seed=1)
    fitted.save(tmp_path / "model.autopu")
    new.to_csv(tmp_path / "new.csv", index=False)
    done = autopu("predict", tmp_path, tmp_path / "new.csv", "--out", tmp_path / "out.csv")
    assert done.returncode == 0, done.stderr
    found = pd.read_csv(tmp_path / "out.csv").probability
    np.testing.assert_allclose(found, fitted.predict_proba(new)[:, 1], atol=1e-5)
    assert average_precision_score(truth, found) > 0.9


def test_a_weekday_and_a_gap_are_information():
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(3000, size=1200), "D")
    X = pd.DataFrame({"day": days, "x": np.where(rng.random(1200) < 0.1, np.nan, rng.random(1200))})
    y = ((days.day_of_week == 6) | X.x.isna()).to_numpy()
    model = AutoPUClassifier(n_trials=5).fit(X, y & (rng.random(1200) < 0.6))
    assert y[model.shortlist_[:80]].mean() > 0.9


def test_a_sparse_matrix_that_could_never_be_dense(tmp_path):
    rng = np.random.default_rng(0)
    y = rng.random(1_000) < 0.15
    noise = sparse.random_array((1_000, 5_000_000), density=2e-6, rng=0)
    X = sparse.hstack(
        [noise, sparse.csr_array(np.column_stack([y, rng.random(1_000) < 0.5]) * 2.0)]
    ).tocsr()
    model = AutoPUClassifier(n_trials=4).fit(X, y & (rng.random(1_000) < 0.5))
    model.save(tmp_path / "m")
    assert (AutoPUClassifier.load(tmp_path / "m").predict(X) == y).mean() > 0.97
    assert model.explain(X[y][:1]).reason_1[0].startswith("X = x5000000: 2")
    with pytest.raises(InputError, match=r"sparse matrix.*auto"):
        AutoPUClassifier("bo-1").fit(X, y)


def test_the_model_is_fitted_on_all_rows_and_none_scores_its_own_group(small_search):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(300), 8)
    X = pd.DataFrame(rng.normal(size=(300, 6))[groups]).assign(who=[f"p{g}" for g in groups])
    # Half of each chosen group is labelled, and nothing but the group tells which was chosen.
    chosen = (rng.random(300) < 0.3)[groups]
    table = Dataset.from_arrays(X, chosen & (np.arange(2400) % 2 == 0), groups)
    result = fit_result(table, trials=5)
    sample = result.search.final_sample
    assert (len(result.search.sample.rows), len(sample.rows)) == (360, 2400)
    assert (np.ptp(sample.folds.reshape(300, 8), axis=1) == 0).all()
    assert chosen[result.shortlist[:300]].mean() < 0.35
    # Without the groups, and with noise that hides the copies, the learners know them by heart.
    noisy = table.values + np.append(np.full(6, 1e-6), 0) * rng.normal(size=table.values.shape)
    loose = fit_result(replace(table, groups=None, values=noisy), trials=5)
    assert chosen[loose.shortlist[:300]].mean() > 0.7


def test_checks_join_a_table_with_text(fitted):
    checked = np.full(len(FRAME), np.nan)
    checked[fitted.to_check_.index] = TRUTH[fitted.to_check_.index]
    again = AutoPUClassifier(n_trials=3).fit(FRAME, KNOWN, checked=checked)
    assert again.summary_["checks"]["checked"] == 30
    count, left = again.summary_["hidden_positives"], TRUTH[again.shortlist_].sum()
    assert count["low"] <= left <= count["high"]


def families(shape=ANY_SHAPE, **options):
    space = Request.of("auto", **options).for_table(shape).recipe.space
    return {*space.genes[0].values.choices}, [params["family"] for params in space.portfolio]


def test_the_slow_families_join_only_when_asked_for():
    own = {"linear", "boosted", "forest", "network"}
    assert families()[0] == own
    allowed, portfolio = families(only={"classifier": ["svm"]})
    assert not allowed & own
    assert portfolio == ["weighted", "weighted"]
    tree = plugins_of({"tree": (DecisionTreeClassifier(), {"max_depth": IntDistribution(2, 5)})})
    allowed, portfolio = families(plugins=tree)
    assert (allowed, portfolio[:2]) == ({*own, "weighted"}, ["linear", "weighted"])
    earlier = Request.of("auto").recipe.space.portfolio[-1]
    assert families(start=[earlier])[0] == {*own, "mixture"}


NUMBERS = replace(
    ANY_SHAPE, counts=dict.fromkeys(ANY_SHAPE.counts, 0) | {"numbers": 5, "repeats": 1}
)


@pytest.mark.parametrize(
    ("change", "joins"),
    [
        ({}, True),
        ({"positives": 499}, False),
        ({"numbers": 33}, False),
        ({"categories": 1}, False),
        ({"texts": 1}, False),
    ],
)
def test_a_mixture_joins_unasked_on_a_few_numbers_with_many_positives(change, joins):
    allowed, portfolio = families(Shape.from_json(NUMBERS.to_json() | change))
    assert ("mixture" in allowed, "mixture" in portfolio) == (joins, joins)


def test_a_mixture_that_is_asked_for_is_searched_in_full():
    def clusters(**options):
        genes = Request.of("auto", **options).for_table(NUMBERS).recipe.space.genes
        return next(str(gene.values) for gene in genes if gene.name == "clusters")

    assert clusters() == "2 to 5"
    assert clusters(only={"clusters": 7}) == "7 to 7"
    assert clusters(only={"family": ["mixture"]}) == "1 to 8"
    assert clusters(start=[Request.of("auto").recipe.space.portfolio[-1]]) == "1 to 8"


def test_a_mixture_on_a_sample_of_the_rows_ranks_as_on_all(monkeypatch):
    X, s, y = blobs(rows=6000, positives=400, hidden=200, gap=2.0)
    params = {"family": "mixture", "clusters": 1, "components": 32, "mixture_shrinkage": 1.0}

    def scores():
        return learn(Training(X, s, seed=(0, 0)), params).predictor.probability(X)[s == 0]

    on_all = scores()
    monkeypatch.setattr(mixture, "_MOST_ROWS", 1500)
    on_some = scores()
    assert not np.array_equal(on_some, on_all)
    assert roc_auc_score(y[s == 0], on_some) > roc_auc_score(y[s == 0], on_all) - 0.01


def test_a_small_plain_table_keeps_the_wide_space_unless_asked():
    shape = Shape.of(Dataset.from_arrays(*blobs()[:2]))
    asked = [{}, {"only": {"family": ["boosted"]}}, {"space": "encoded"}]
    spaces = [Request.of("auto", **o).for_table(shape).recipe.settings.space for o in asked]
    assert spaces == ["wide", "encoded", "encoded"]


@pytest.mark.parametrize(
    "options",
    [{"only": {"classifier": ["knn"]}}, {"final_model": "best"}, {"final_model": "ensemble"}],
)
def test_other_learners_and_final_models_read_the_text_too(options):
    result = fit_result(Dataset.from_arrays(FRAME[["note"]], KNOWN), trials=2, **options)
    assert FRAME.note[result.shortlist[:40]].str.contains("Urgently").mean() > 0.9


def test_boosting_on_a_sample_of_the_unlabelled_rows_scores_as_on_all(monkeypatch):
    X, s, y = blobs(rows=6000, positives=160, hidden=80, gap=2.0)
    params = {"family": "boosted", "tree_leaves": 4, "tree_rate": 0.05}
    params |= {"tree_columns": 0.8, "label_rate": 0.5}

    def probabilities():
        return learn(Training(X, s, seed=(0, 0)), params).predictor.probability(X)

    on_all = probabilities()
    monkeypatch.setattr(boosted, "_ENOUGH_UNLABELLED", 1500)
    monkeypatch.setattr(boosted, "_ENOUGH_RATIO", 1)
    on_some = probabilities()
    assert (on_some != on_all).any()
    assert on_some[y].mean() == pytest.approx(on_all[y].mean(), abs=0.05)
    assert on_some[~y].mean() == pytest.approx(on_all[~y].mean(), abs=0.01)
