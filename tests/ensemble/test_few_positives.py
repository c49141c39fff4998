"""From one known positive upward, and learning from every check."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

from autopu_optuna import AutoPUClassifier, InputError
from autopu_optuna.cli.wording import summary_lines
from autopu_optuna.report.advice import advice
from autopu_optuna.tables import Dataset
from tests.made_up import WORDS, blobs, fit_result


def papers(rows=600, seed=0):
    """Abstracts, of which 10% are on a topic that has words of its own."""
    rng, y = np.random.default_rng(seed), np.arange(rows) < rows // 10
    common, own = [a + b for a in WORDS for b in WORDS], [f"sleep{word}" for word in WORDS[:12]]
    texts = [" ".join([*rng.choice(common, 25), *rng.choice(own, 5 * topic)]) for topic in y]
    return pd.DataFrame({"abstract": texts}), y


@pytest.mark.parametrize("known", [1, 2, 4])
@pytest.mark.parametrize("kind", ["text", "numbers"])
def test_under_five_positives_give_a_ranking_rows_to_check_and_a_model(known, kind, tmp_path):
    X, y = papers() if kind == "text" else blobs(rows=600, positives=60, gap=3.0)[::2]
    model = AutoPUClassifier().fit(X, np.arange(600) < known)
    summary = model.summary_
    assert y[model.shortlist_[:30]].mean() > 0.6
    assert (summary["trials"], summary["best"], len(model.to_check_)) == (0, None, 30)
    assert summary["signal"] is not False
    assert summary["hidden_positives"]["low"] <= 60 - known <= summary["hidden_positives"]["high"]
    said = ", and perhaps up to" if summary["signal"] else "unknown until some are checked"
    assert said in advice(summary).paragraphs["What to expect"]
    assert len(summary_lines(summary)) < 12
    model.save(tmp_path / "model")
    model.report(tmp_path / "report.html")
    scores = AutoPUClassifier.load(tmp_path / "model").predict_proba(X)[:, 1]
    assert average_precision_score(y, scores) > 0.4
    assert (np.diff(model.scores_.probability.to_numpy()[model.shortlist_]) <= 1e-12).all()


def test_one_positive_is_too_few_to_tell_signal_until_rows_are_checked():
    X, y = papers()
    model = AutoPUClassifier(check_for="hits").fit(X, s := np.arange(600) < 1)
    assert model.summary_["signal"] is None
    assert model.to_check_["rank"].tolist() == list(range(1, 31))
    checked = np.full(600, np.nan)
    checked[model.shortlist_[:100]] = y[model.shortlist_[:100]]
    model = pickle.loads(pickle.dumps(model))
    assert model.fit(X, s, checked=checked).summary_["signal"] is True


def test_a_search_that_is_asked_for_by_name_still_needs_five_positives():
    X, s, _ = blobs(positives=4, hidden=0)
    for model in (AutoPUClassifier("bo-1"), AutoPUClassifier(only={"classifier": ["svm"]})):
        with pytest.raises(InputError, match="there are 4; give at least 5"):
            model.fit(X, s)


def test_the_ranking_learns_from_a_no_as_from_a_yes():
    X, y = papers()
    lookalikes = np.arange(600) // 60 == 1
    X.loc[lookalikes, "abstract"] = X.abstract[y].to_numpy() + " mice mouse rodent"
    result = fit_result(Dataset.from_arrays(X, np.arange(600) < 3))
    some = np.flatnonzero(lookalikes)[-20:]
    after = result.with_results(some, y[some])
    # Each of these lookalikes has the words of the positive 60 rows above it, and three more.
    gaps = [(each.scores[3:40] - each.scores[63:100]).mean() for each in (result, after)]
    assert gaps[1] > gaps[0] + 0.1


def test_a_checked_rows_own_result_never_raises_its_score():
    rng = np.random.default_rng(0)
    result = fit_result(Dataset.from_arrays(rng.normal(size=(400, 150)), np.arange(400) < 3))
    rows, results = np.arange(100, 400), rng.random(300) < 0.3
    scores = result.with_results(rows, results).scores[rows]
    assert average_precision_score(results, scores) < 0.4


def test_one_paper_finds_its_topic_also_where_a_paper_shares_none_of_its_words():
    X, y = papers()
    model = AutoPUClassifier().fit(X, np.arange(600) < 1)
    own = {word for word in X.abstract[0].split() if word.startswith("sleep")}
    unlike = [row for row in range(60) if not own & set(X.abstract[row].split())]
    ranks = np.flatnonzero(np.isin(model.shortlist_, unlike))
    assert len(ranks) >= 3
    assert np.median(ranks) < len(y) / 4  # Chance would put them halfway down.


@pytest.mark.filterwarnings("ignore:Column .* outside the range")
def test_a_short_list_without_positives_does_not_mislead_the_model():
    X, _, y = blobs(rows=600, features=10, positives=300, gap=3.0)
    precisions = []
    for start in (0, 20, 40):
        rows = np.append(np.flatnonzero(y)[start:][:3], np.flatnonzero(~y)[start:][:9])
        model = AutoPUClassifier().fit(X[rows], y[rows])
        precisions.append(average_precision_score(y, model.predict_proba(X)[:, 1]))
    assert np.mean(precisions) > 0.75


def test_calling_three_positives_a_random_sample_narrows_nothing():
    X, _, _ = blobs(rows=300, positives=60)
    default, told = (
        AutoPUClassifier(random_labels=is_told).fit(X, np.arange(300) < 3).summary_
        for is_told in (False, True)
    )
    assert told["hidden_positives"] == default["hidden_positives"]


def test_with_three_positives_no_bias_column_is_said_to_be_allowed_for():
    X = pd.DataFrame(blobs(rows=300, positives=60)[0], columns=["a", "b", "c", "effort"])
    summary = AutoPUClassifier(bias="effort").fit(X, np.arange(300) < 3).summary_
    assert "apart from" not in summary["assumption"] + summary["methods"]["text"]
    assert any("bias or time column, which is left out" in line for line in summary_lines(summary))
