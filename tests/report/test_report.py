import re
from dataclasses import replace

import numpy as np
import optuna
import pytest
from hypothesis import given
from hypothesis import strategies as st

from autopu_optuna.classifiers.linear import Linear
from autopu_optuna.data.preparer import Preparer
from autopu_optuna.data.sample import Sample
from autopu_optuna.learners.registry import describe
from autopu_optuna.model.model import Branch, Model
from autopu_optuna.recipes.spaces import SPACES
from autopu_optuna.report import figures
from autopu_optuna.report.advice import headline_top, span
from autopu_optuna.report.export import write_results
from autopu_optuna.report.features import cell
from autopu_optuna.report.influence import influence, typical_values
from autopu_optuna.report.page import write_report
from autopu_optuna.search.distributions import suggest
from autopu_optuna.search.trials import StoredTrial
from autopu_optuna.tables import Dataset, Schema, read_dataset
from autopu_optuna.tables.schema import Column
from tests.browser import browser_page, chromium
from tests.made_up import dataset, fit_result, frame
from tests.programs import need

pytestmark = pytest.mark.xdist_group("report")
MARKUP = "</script></title><img src=x onerror=alert(1)>{{7*7}}&amp;"
COLUMN, CATEGORY, STUDY = (f"<u>{kind}</u>{MARKUP}" for kind in ("Column", "Category", "Study"))


def marked_up_table(path):
    table = frame(rows=150, positives=60, hidden=20, gap=1.5).rename(columns={"x0": COLUMN})
    table["tissue"] = np.where(table.index < 60, CATEGORY, "plain")
    table["name"] = MARKUP + table["name"]
    table.to_csv(path, index=False)
    return replace(read_dataset(path, label="known", id_column="name"), warnings=(MARKUP,))


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """By kind of study: its folder, and what its report was written from."""
    root, made = tmp_path_factory.mktemp("reports"), {}
    studies = {
        "auto": (marked_up_table(root / "table.csv"), "auto", 4),
        "noise": (dataset(gap=0.0), "auto", 1),
        "published": (dataset(), "ebo-1", 3),
    }
    for kind, (table, preset, trials) in studies.items():
        result = fit_result(table, preset, STUDY, trials=trials)
        made[kind] = root / kind, (write_results(result, root / kind)[0], result)
    return made


@pytest.fixture(scope="module")
def browser():
    need(chromium(), "Chromium")
    with browser_page() as (page, faults):
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda sent: sent.is_navigation_request() or faults.append(sent.url))
        yield page, faults


@pytest.fixture
def visit(results, browser):
    """Open a report, which must cause no error and no request."""
    page, faults = browser

    def opened(kind):
        if page.url != (address := (results[kind][0] / "report.html").as_uri()):
            page.goto(address)
            page.wait_for_selector("#progress .point")
        return page

    faults.clear()
    yield opened
    assert not faults


def drawn(page):
    return page.eval_on_selector_all(".chart:has(.trace path)", "plots => plots.map(p => p.id)")


def test_auto_shows_the_answer_every_plot_and_the_baseline(visit, results):
    page, summary = visit("auto"), results["auto"][1][0]
    assert drawn(page) == ["recall", "hits", "scores", "progress"]
    assert f"An estimated {summary['hidden_positives']['estimate']} (" in page.inner_text("header")
    assert summary["assumption"] in page.inner_text("header")
    recall = span(headline_top(summary)["recall"], ".0%")
    assert page.inner_text("header").count(recall) >= 2  # In the tile as in the sentence.
    assert "The plain baseline" in page.inner_text("#leaderboard")


def test_users_text_stays_text(visit, results):
    page, (_, result) = visit("auto"), results["auto"][1]
    assert page.locator("img, u").count() == 0
    assert page.title().startswith(STUDY)
    assert page.locator(".id").first.inner_text() == result.dataset.ids[result.shortlist[0]]
    assert CATEGORY in page.inner_text("#shortlist")
    assert COLUMN in page.inner_text(".importance")
    assert MARKUP in page.inner_text(".caution")
    assert "onerror" not in page.text_content("#figures")


def test_the_policy_stops_a_script_that_is_not_ours(visit, browser):
    page = visit("auto")
    with page.expect_console_message(lambda message: "Content Security Policy" in message.text):
        page.evaluate(
            "document.body.append(Object.assign(document.createElement('script'), "
            "{text: 'window.ran = true'})); null"
        )
    assert page.evaluate("window.ran") is None
    browser[1].clear()


def test_a_phone_needs_no_sideways_scrolling(visit):
    page = visit("auto")
    page.set_viewport_size({"width": 360, "height": 740})
    page.reload()
    page.wait_for_selector("#progress .point")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_no_signal_is_the_headline_and_no_count_is_given(visit):
    page = visit("noise")
    assert page.inner_text("h1").startswith("No signal")
    assert "better than chance" in page.inner_text(".caution")
    assert drawn(page) == ["recall", "scores", "progress"]
    assert not re.search("positives estimated|estimated positives", page.inner_text("main"), re.I)


def test_a_published_preset_says_that_its_scores_are_in_sample(visit):
    page = visit("published")
    assert "in-sample" in page.inner_text(".caution")
    assert drawn(page) == ["scores", "progress"]
    assert "Two steps" in page.inner_text("#model")


def test_the_same_result_gives_the_same_bytes(results, tmp_path):
    folder, parts = results["auto"]
    write_report(tmp_path / "again.html", *parts)
    assert (tmp_path / "again.html").read_bytes() == (folder / "report.html").read_bytes()


def test_a_given_prior_is_not_called_an_estimate(results, tmp_path):
    summary, *parts = results["auto"][1]
    summary = summary | {"aims": summary["aims"] | {"prior": 0.4}}
    write_report(tmp_path / "prior.html", summary, *parts)
    html = (tmp_path / "prior.html").read_text("utf-8")
    assert "By the given prior of 0.4" in html
    assert "estimated among all" not in html


def linear_influence(table, used, rows):
    """For a model with a branch for each of `used`, which reads that column alone."""
    preparer = Preparer.fit(table.schema, table.values, table.labelled)
    branches = tuple(
        Branch(preparer, (Linear(1.0 * (preparer.sources == column), 0.0),)) for column in used
    )
    everyone = np.arange(len(table.labelled))
    sample = Sample(everyone, (everyone % 5).astype(np.int8))
    return influence(Model(table.schema, branches), table, sample, np.array(rows))


def test_a_row_is_explained_by_the_branch_that_held_it_out():
    found = linear_influence(dataset(gap=6.0), used=[0, 1, 0, 1, 0], rows=[30, 31])
    assert np.sign(found.falls).tolist() == [[1, 0, 0, 0], [0, 1, 0, 0]]
    assert np.sign(found.importance).tolist() == [1, 1, 0, 0]


def test_a_wide_table_is_explained_within_the_budget(monkeypatch):
    scored, score = [], Model.score
    monkeypatch.setattr(Model, "score", lambda m, X: scored.append(X.size) or score(m, X))
    table = dataset(features=20_000, gap=6.0)
    table = replace(table, values=table.values[:, ::-1].copy())
    found = linear_influence(table, used=[19_999], rows=range(25, 40))
    assert sum(scored) < 25_000_000
    assert found.fewest_tried < 100
    assert found.averaged_rows >= 40
    assert {*found.falls.argmax(axis=1), found.importance.argmax()} == {19_999}


def test_a_sparse_wide_table_has_its_importances_averaged_over_more_rows():
    table = dataset(features=20_000, gap=6.0)
    ticks = replace(table, values=(table.values > 2.5).astype(float))
    dense, sparse = (linear_influence(t, used=[0], rows=range(25, 40)) for t in (table, ticks))
    assert (dense.averaged_rows, sparse.averaged_rows) == (40, 75)  # All 25 known, and 50.
    assert sparse.importance.argmax() == 0


def test_typical_is_the_median_the_commonest_category_or_a_blank():
    columns = (Column("size"), Column("kind", "category", ("a", "b", "c", "d")), Column("tick"))
    values = np.array([[1, 2, 3, 90, np.nan], [0, 1, 2, 3, 3], [1, *[np.nan] * 4]]).T
    table = Dataset(Schema(columns, ()), values, np.zeros(5, bool))
    assert list(map(cell, columns, typical_values(table, np.arange(5)))) == ["2", "d", "blank"]


@pytest.mark.parametrize(("days", "shown"), [(-1, "1969-12-31"), (1.5, "1970-01-02 12:00:00")])
def test_a_date_is_shown_as_a_date(days, shown):
    assert cell(Column("seen", "date"), days) == shown


@pytest.mark.parametrize("space", SPACES)
@given(seed=st.integers(0, 2**31))
def test_every_learner_is_one_sentence_without_gene_names(space, seed):
    trial = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed)).ask()
    sentence = describe(suggest(SPACES[space], trial))
    assert re.fullmatch(r"[A-Z][^_{}]{30,}\.", sentence)
    assert "family" not in sentence


def test_a_long_search_is_thinned_but_keeps_its_best():
    values = np.random.default_rng(0).random(5_050).round(5)
    trials = [StoredTrial(number, value=value) for number, value in enumerate(values)]
    dots, best = figures.progress(trials, "AUC")["data"]
    assert len(dots["x"]) + len(best["x"]) <= 1_000
    assert (best["x"][-2:], best["y"][-1]) == ([values.argmax(), 5_049], values.max())


@given(st.lists(st.floats(-50, 50), min_size=2, max_size=30))
def test_every_score_falls_in_a_bin(scores):
    figure = figures.distributions(np.array(scores), np.arange(len(scores)) == 0, "Score")
    assert [sum(trace["y"]) for trace in figure["data"]] == pytest.approx([1, 1], abs=1e-3)
