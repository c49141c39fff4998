import pytest

from autopu_optuna.errors import InputError
from autopu_optuna.evaluation import summaries
from autopu_optuna.evaluation.cells import scenarios
from autopu_optuna.evaluation.genes import gene_frequencies
from autopu_optuna.evaluation.grid import outer_folds
from autopu_optuna.evaluation.plots import mean_curve, plots
from autopu_optuna.evaluation.published import Published
from autopu_optuna.evaluation.records import Records
from autopu_optuna.evaluation.report import Report

METHODS = "a = { preset = 'bo-1' }\nb = { preset = 'ebo-1' }"
ROW = {
    **{"tp": 1, "fp": 1, "fn": 1, "tn": 1, "average_precision": 0.5, "cpu_seconds": 2},
    **{"share_of_positives": 0.3, "hidden_positives": 10, "trials": 9, "curve": [[1, 0.5]]},
    "genes": {"iteration_count_1a": 3, "flag_1b": False},
}


@pytest.fixture
def recorded(experiment):
    """An experiment on absent files, with the rows that `cells(method, table, fold)` gives."""

    def record(cells, tables=1, methods=METHODS):
        files = "\n".join(f"d{n} = {{ file = 'd{n}.csv' }}" for n in range(tables))
        trial = experiment(methods, files)
        for fold in outer_folds(trial, {f"d{n}": f"key{n}" for n in range(tables)}):
            for method in trial.methods:
                if (own := cells(method.name, int(fold.dataset[1:]), fold.fold)) is not None:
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
