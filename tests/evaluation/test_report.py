from dataclasses import replace

import pytest

from autopu_optuna.errors import InputError
from autopu_optuna.evaluation import summaries
from autopu_optuna.evaluation.cells import scenarios
from autopu_optuna.evaluation.gene_frequencies import gene_frequencies
from autopu_optuna.evaluation.grid import outer_folds
from autopu_optuna.evaluation.plots import mean_curve, plots, share_plots
from autopu_optuna.evaluation.published import Published
from autopu_optuna.evaluation.records import Records
from autopu_optuna.evaluation.report import Report
from autopu_optuna.evaluation.shares import share_series
from tests.browser import browser_page, chromium
from tests.programs import need

METHODS = "a = { preset = 'bo-1' }\nb = { preset = 'ebo-1' }"
ROW = {
    **{"tp": 1, "fp": 1, "fn": 1, "tn": 1, "average_precision": 0.5, "cpu_seconds": 2},
    **{"share_of_positives": 0.3, "hidden_positives": 10, "trials": 9, "curve": [[1, 0.5]]},
    "genes": {"iteration_count_1a": 3, "flag_1b": False},
}


@pytest.fixture
def recorded(experiment):
    """An experiment on absent files, with the rows that `cells(method, table, fold)` gives.

    With `hidden`, a list of shares, `cells` gets the share in place of the fold.
    """

    def record(cells, tables=1, methods=METHODS, hidden=None):
        files = "\n".join(f"d{n} = {{ file = 'd{n}.csv' }}" for n in range(tables))
        trial = experiment(methods, files, head=f"folds = 2\nhidden = {hidden or 0.4}")
        for fold in outer_folds(trial, {f"d{n}": f"key{n}" for n in range(tables)}):
            for method in trial.methods:
                place = fold.hidden if hidden else fold.fold
                if (own := cells(method.name, int(fold.dataset[1:]), place)) is not None:
                    Records(trial.results).append(
                        ROW | vars(fold) | own | {"key": fold.key(method)}
                    )
        return trial

    return record


def test_f_measure_is_pooled_over_folds(recorded):
    folds = [{"tp": 1, "fp": 0, "fn": 0}, {"tp": 2, "fp": 6, "fn": 1}]
    (scenario,) = scenarios(recorded(lambda method, table, fold: folds[fold]))
    assert summaries.means(scenario).rows[0] == [
        *("a", "1", "0.462", "0.333", "0.750", "0.500", "2.00")
    ]


def test_an_incomplete_cell_is_not_scored(recorded):
    (scenario,) = scenarios(recorded(lambda m, table, fold: {} if (m, fold) == ("a", 0) else None))
    assert summaries.by_dataset(scenario, Published()).rows == [["d0", "1 of 2 folds", "not run"]]
    assert summaries.means(scenario).rows == []


def test_a_mean_over_fewer_datasets_is_marked_and_not_plotted(recorded):
    (scenario,) = scenarios(
        recorded(lambda m, table, fold: None if (m, table) == ("a", 1) else {}, 2)
    )
    assert [row[1] for row in summaries.means(scenario).rows] == ["only 1 of 2", "2"]
    assert [dot.name for dot in plots(scenario)["F-measure against CPU time"].data] == ["b"]


def test_methods_on_different_datasets_are_not_plotted_together(recorded):
    (scenario,) = scenarios(
        recorded(lambda m, table, fold: {} if (m, table) in [("a", 0), ("b", 1)] else None, 2)
    )
    assert [row[1] for row in summaries.means(scenario).rows] == ["only 1 of 2"] * 2
    assert "F-measure against CPU time" not in plots(scenario)


def test_each_objective_has_its_own_learning_curves(recorded):
    methods = "a = { preset = 'bo-1' }\nb = { preset = 'auto' }"
    (scenario,) = scenarios(recorded(lambda *place: {}, methods=methods))
    curves = [plot for title, plot in plots(scenario).items() if title.startswith("Learning")]
    assert [[line.name for line in plot.data] for plot in curves] == [["a"], ["b"]]


def test_published_figures_that_match_nothing_draw_a_warning(recorded, tmp_path):
    trial, file = recorded(lambda *place: {}), tmp_path / "printed.csv"
    for delta, count in ((0.4, 1), (40, 0)):
        file.write_text(f"dataset,method,delta,f_measure,suspect\nd0,a,{delta},0.612,False\n")
        assert len((report := Report.of(trial, Published([file]))).warnings()) == count
    assert "(0.612)" in report.html()


def test_six_wins_of_six_are_significant(recorded):
    (scenario,) = scenarios(
        recorded(lambda m, table, fold: {"tp": 1 + (m == "b") * (table + 1)}, 6)
    )
    assert summaries.ranks(scenario).rows == [
        ["b", "1.00", "", "", ""],
        ["a", "2.00", "0.0312", "0.0312", "yes"],
    ]


def test_precision_and_recall_have_their_own_ranks_and_figures(recorded, tmp_path):
    def cells(method, table, fold):
        return {"fp": 0, "fn": table + 1} if method == "a" else {"fp": table + 1, "fn": 0}

    (file := tmp_path / "printed.csv").write_text("dataset,method,delta,recall\nd2,a,40,0.612\n")
    (scenario,) = scenarios(recorded(cells, 6))
    rows = {table.title: table.rows for table in summaries.tables(scenario, Published([file]))}
    assert rows["F-measure ranks"][1] == ["b", "1.50", "1", "1", "no"]
    assert rows["Precision ranks"][1] == ["b", "2.00", "0.0312", "0.0312", "yes"]
    assert rows["Recall ranks"][1] == ["a", "2.00", "0.0312", "0.0312", "yes"]
    assert rows["Precision by dataset"][2] == ["d2", "1.000", "0.250"]
    assert rows["Recall by dataset"][2] == ["d2", "0.250 (0.612)", "1.000"]


def test_shares_are_compared_on_the_same_datasets(recorded):
    def cells(method, table, share):
        if share == 0.8 or (table, share) == (2, 0.6) or (method, table, share) == ("b", 1, 0.2):
            return None
        return {"tp": {0.2: 3, 0.6: 1}[share] if table < 2 else 0}

    report = Report.of(recorded(cells, 3, hidden=[0.6, 0.8, 0.2]), Published())
    (series,) = share_series(report.scenarios)
    lines = share_plots(series)["F-measure against the share hidden"].data
    assert [(line.name, line.x, line.y) for line in lines] == [
        ("a", (0.2, 0.6), (0.75, 0.5)),
        ("b", (0.2, 0.6), (None, 0.5)),
    ]
    assert "| a | 0.750 | 0.500 |\n| b | incomplete | 0.500 |" in report.markdown()
    assert "Means over the 2 datasets with results at every share" in report.html()


def test_shares_without_a_common_dataset_are_not_compared(recorded):
    def cells(method, table, share):
        return {} if (table, share) in [(0, 0.2), (1, 0.6)] else None

    report = Report.of(recorded(cells, 2, hidden=[0.2, 0.6]), Published())
    assert "F-measure by share hidden" not in report.html()


def test_only_shares_of_one_collection_and_hiding_form_a_series(recorded):
    low, high = scenarios(recorded(lambda *place: {}, hidden=[0.2, 0.6]))
    assert len(share_series([low, high])) == 1
    assert share_series([low, replace(high, hiding="biased")]) == []
    [by_feature] = share_series([replace(each, hiding="feature") for each in (low, high)])
    assert by_feature.title.endswith("hidden by one feature")
    assert share_series([low, replace(high, collection="other")]) == []


def test_genes_are_pooled_over_the_shares(recorded):
    def cells(method, table, share):
        return {"genes": {"flag_1b": share > 0.3}} if method == "a" or share == 0.2 else None

    (series,) = share_series(scenarios(recorded(cells, hidden=[0.2, 0.4, 0.6])))
    assert summaries.share_tables(series)[-1].rows == [
        ["flag_1b", "True: 67% of 6 (50%)", "False: 100% of 2 (50%)"]
    ]


@pytest.mark.slow
def test_the_menu_shows_each_datasets_learning_curves(recorded, tmp_path):
    def cells(method, table, fold):
        return None if (method, table) == ("b", 0) else {"curve": [[1, (table + 1) / 4]]}

    need(chromium(), "Chromium")
    (file := tmp_path / "page.html").write_text(
        Report.of(recorded(cells, 2), Published()).html(), encoding="utf-8"
    )
    shown = "plot => plot._fullData.filter(t => t.visible).map(t => [t.name, t.y[0]])"
    with browser_page() as (page, errors):
        page.goto(file.as_uri())
        plot = page.locator("h3:has-text('Learning curves') + div .js-plotly-plot")
        assert plot.evaluate(shown) == [["a", 0.375]]
        plot.locator(".updatemenu-header").click()
        plot.locator(".updatemenu-dropdown-button", has_text="d1").click()
        page.wait_for_function("plot => !plot.data[0].visible", arg=plot.element_handle())
        assert plot.evaluate(shown) == [["a", 0.5], ["b", 0.5]]
    assert not errors


def test_both_correlations_are_against_the_share_of_positives(recorded):
    def cells(method, table, fold):
        counts = {"tp": table + 1, "fp": 9 - table, "fn": 9 - table}
        genes = {"iteration_count_1a": 9 - table}
        return counts | {"share_of_positives": (table + 1) / 10, "genes": genes}

    (scenario,) = scenarios(recorded(cells, 3))
    assert summaries.correlations(scenario).rows[0][1:] == [
        *("+1.00 (very strong)", "-1.00 (very strong)")
    ]


def test_estimates_get_their_error_and_coverage(recorded):
    folds = [
        {"share_of_positives": [0.4, 0.2, 0.5], "f_measure": [0.7, 0.6, 0.8]},
        {"share_of_positives": [0.6, 0.5, 0.7]},
    ]
    (scenario,) = scenarios(recorded(lambda method, table, fold: {"estimates": folds[fold]}))
    assert summaries.estimates(scenario).rows[:2] == [
        ["a", "share_of_positives", "2 of 2", "0.200", "50%"],
        ["a", "f_measure", "1 of 2", "0.200", "0%"],
    ]


def test_a_gene_counts_only_where_it_is_used(recorded):
    folds = [{"flag_1b": False}, {"flag_1b": True, "threshold_1b": 0.15}]
    (scenario,) = scenarios(recorded(lambda method, table, fold: {"genes": folds[fold]}))
    flag, threshold, *_ = gene_frequencies(scenario)
    assert flag.shares == {False: 0.5, True: 0.5}
    assert (threshold.winners, threshold.shares[0.15], threshold.chance) == (1, 1, 0.1)


def test_the_mean_curve_holds_each_best_until_the_last_trial():
    curves = [[[1, 0.2], [4, 0.6]], [[2, 0.4]]]
    counts, best = mean_curve([{"curve": curve, "trials": 9} for curve in curves])
    assert counts.tolist() == [2, 4, 9]
    assert best == pytest.approx([0.3, 0.5, 0.5])


def test_published_figures_stand_beside_ours_but_not_in_markdown(recorded, tmp_path):
    file = tmp_path / "printed.csv"
    file.write_text("dataset,method,delta,f_measure,suspect\nd0,A,40,0.612,why\nd0,A,20,0.9,\n")
    report = Report.of(recorded(lambda *place: {}, 2), Published([file]))
    assert summaries.against_published(report.scenarios[0], report.published).rows == [
        ["a", "F-measure", "1", "0.612", "0.500", "-0.112"]
    ]
    assert "0.500 (0.612?)" in report.html()
    assert "0.612" not in report.markdown()


@pytest.mark.parametrize(
    ("text", "named"),
    [("a,b\n", "lacks columns"), ("dataset,method,delta,recall\nd,m,40,high\n", "line 2")],
)
def test_a_bad_file_of_published_figures_is_named(tmp_path, text, named):
    (file := tmp_path / "printed.csv").write_text(text)
    with pytest.raises(InputError, match=named):
        Published([file])


def test_names_stay_text(recorded):
    trial = recorded(lambda *place: {}, methods="'</script><b>x|y' = { preset = 'bo-1' }")
    report = Report.of(trial, Published())
    assert "<b>x|y" not in report.html()
    assert r"| \</script\>\<b\>x\|y |" in report.markdown()
    names = [figure.data[0].name for figure in plots(report.scenarios[0]).values()]
    assert names == ["&lt;/script&gt;&lt;b&gt;x|y"] * 4


def test_report_only_runs_nothing(command, define, tmp_path):
    status, _, said = command("evaluate", define(), "--report-only")
    assert (status, "holds no result" in said) == (0, True)
    assert (tmp_path / "results" / "trial.md").read_text().endswith("Not run.\n")
    assert not (tmp_path / "results" / "trial.csv").exists()
