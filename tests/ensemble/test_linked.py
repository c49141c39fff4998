"""Learning from links, gathered rows and vectors, without letting a label reach its own row."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from autopu_optuna import AutoPUClassifier, InputError
from autopu_optuna.tables import Dataset
from tests.made_up import fit_result, network

pytestmark = pytest.mark.xdist_group("linked")


@pytest.fixture(scope="module")
def fitted():
    X, links, terms, y = network()
    X, s = X[:380], y[:380] & (np.arange(380) % 20 == 0)
    return AutoPUClassifier().fit(X, s, links=links, gather=terms)


def test_ids_links_and_terms_alone_find_the_module_and_say_why(fitted):
    _, _, _, y = network()
    assert y[fitted.shortlist_[:15]].mean() > 0.8
    reasons = fitted.scores_.nsmallest(15, "rank").filter(like="reason").to_numpy().ravel()
    assert any("linked to known G" in str(reason) for reason in reasons)
    assert any("has GO:0006281" in str(reason) for reason in reasons)
    [links] = fitted.summary_["links"]
    assert (links["rows_without_link"], links["link_count_explains"]) == (0, False)


def test_a_saved_model_scores_new_rows_from_their_own_links_and_terms(fitted, tmp_path):
    X, links, terms, y = network()
    new = X[380:]
    own_links = links[links.source.isin(new.index) | links.target.isin(new.index)]
    fitted.save(tmp_path / "model")
    model = AutoPUClassifier.load(tmp_path / "model")
    scores = model.predict_proba(new, terms[terms.gene.isin(new.index)], own_links)[:, 1]
    assert roc_auc_score(y[380:], scores) > 0.9
    np.testing.assert_allclose(scores, fitted.predict_proba(new, terms, links)[:, 1], rtol=1e-5)
    with pytest.raises(InputError, match="fitted with the links in"):
        model.predict(new, gather=terms)
    with pytest.raises(InputError, match="fitted with rows gathered from"):
        model.predict(new, links=links)


@pytest.mark.parametrize("seed", [0, 1])
def test_random_labels_on_a_network_show_no_signal(seed):
    X, links, terms, _ = network(seed=seed)
    s = np.random.default_rng(seed + 100).random(len(X)) < 0.12
    result = fit_result(Dataset.from_arrays(X, s, links=links, gather=terms))
    assert result.signal is not True
    assert roc_auc_score(s, result.scores) < 0.62


def test_labels_that_follow_the_number_of_links_draw_a_caution():
    rng, X = np.random.default_rng(0), network()[0]
    fame = rng.lognormal(0, 1, len(X))
    ends = rng.choice(X.index, (3000, 2), p=fame / fame.sum())
    s = (fame > np.quantile(fame, 0.8)) & (rng.random(len(X)) < 0.4)
    model = AutoPUClassifier().fit(X, s, links=pd.DataFrame(ends, columns=["source", "target"]))
    assert "link_count" in model.summary_["cautions"]


def test_checks_feed_the_walk():
    X, links, _, y = network()
    other = np.arange(len(X)) % 10 == 5
    result = fit_result(Dataset.from_arrays(X, y & (np.arange(len(X)) < 30), links=links))
    found = np.flatnonzero(other)[:8]
    after = result.with_results(found, np.ones(8, bool))
    rest = other & (after.status == "unlabelled")
    assert rest[after.shortlist[:70]].sum() > 15 + rest[result.shortlist[:70]].sum()


def test_a_few_positives_are_found_among_vectors_whose_lengths_mislead():
    rng, y = np.random.default_rng(0), np.arange(500) < 40
    topics = rng.normal(size=(12, 96))
    vectors = topics[np.where(y, 0, rng.integers(1, 12, 500))] + 2 * rng.normal(size=(500, 96))
    X = pd.DataFrame({"embedding": list(vectors * rng.lognormal(size=(500, 1)))})
    model = AutoPUClassifier().fit(X, np.arange(500) < 6)
    assert average_precision_score(y[model.shortlist_], -np.arange(494)) > 0.7


def test_a_reason_names_the_known_accounts_that_share_a_device():
    X, n = pd.DataFrame(index=[f"A{n}" for n in range(200)]), np.arange(200)
    links = pd.DataFrame({"account": X.index, "device": [f"D{at % 20}" for at in n]})
    scores = AutoPUClassifier().fit(X, (n % 20 < 3) & (n < 100), links=links).scores_
    for reason in scores.nsmallest(5, "rank")["reason_1"]:
        assert re.search(r"linked to known A\d+, A\d+ and A\d+ through D[012]$", reason)
