from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from autopu_optuna import AutoPUClassifier, InputError
from autopu_optuna.classifiers.linear import Linear
from autopu_optuna.data.sample import Sample
from autopu_optuna.ensemble.column_stats import ColumnStats
from autopu_optuna.ensemble.model import Branch, Model
from autopu_optuna.ensemble.model_file import load_model, save_model
from autopu_optuna.explain.influence import influence
from autopu_optuna.explain.probe import Probe
from autopu_optuna.explain.rank_ranges import rank_ranges
from autopu_optuna.explain.reasons import Reason, affordable_scorings, reasons_within
from autopu_optuna.features.preparer import Preparer
from autopu_optuna.report.cells import cell, new_row_reasons, reason_parts
from autopu_optuna.report.novelty import novelty_warnings
from autopu_optuna.tables import Dataset, Schema
from autopu_optuna.tables.schema import Column
from tests.made_up import autopu, dataset

pytestmark = pytest.mark.xdist_group("reasons")


def payments(seed, rows=1_200):
    """A frame, its labels, and the rows raised by their amount and by a rare merchant."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 12)).round(3), columns=[f"x{i}" for i in range(12)])
    X["amount"] = rng.lognormal(3, 0.7, rows).round(2)
    X["merchant"] = rng.choice([f"M{i}" for i in range(12)], rows)
    by_amount, by_merchant = np.arange(60), np.arange(60, 100)
    X.loc[by_amount, "amount"] += 200
    X.loc[by_merchant, "merchant"] = "Shady Ltd"
    return X, (np.arange(rows) < 100) & (np.arange(rows) % 3 > 0), by_amount, by_merchant


@pytest.fixture(scope="module")
def fitted():
    X, s, *_ = payments(0)
    return AutoPUClassifier(n_trials=4).fit(X, s.astype(int))


def linear_model(table, used):
    """A branch for each of `used`, which reads that column alone."""
    preparer = Preparer.fit(table.schema, table.values, table.labelled)
    branches = tuple(
        Branch((preparer,), (Linear(1.0 * (preparer.sources == column), 0.0),)) for column in used
    )
    return Model(table.schema, branches, column_stats=ColumnStats.of(table))


def linear_probe(table, used):
    everyone = np.arange(len(table.labelled))
    sample = Sample(everyone, (everyone % 5).astype(np.int8))
    return Probe.for_fitted_rows(linear_model(table, used), table, sample)


def test_planted_causes_come_first_in_held_out_and_in_new_rows(fitted):
    assert "reasons" not in vars(fitted._result)  # Fitting has not paid for them.
    new, _, by_amount, by_merchant = payments(1)
    for first in (fitted.scores_.reason_1, fitted.explain(new[:100]).reason_1):
        assert first[by_amount].str.startswith("amount = ").mean() >= 0.9
        assert (first[by_merchant] == "merchant = Shady Ltd (in 3% of rows)").mean() >= 0.9


def test_every_reason_moves_the_rows_own_score(fitted):
    result = fitted._result
    for row in result.shortlist[:30]:
        branch = result.model.branches[result.search.sample.folds[row]]
        for reason in result.reasons.by_row[row]:
            changed = result.dataset.values[[row]]
            changed[0, reason.column] = reason.typical
            assert branch.score(result.dataset.values[[row]])[0] - branch.score(changed)[
                0
            ] == pytest.approx(reason.fall, 1e-3)
            assert reason.fall > 0.01


def test_explain_keeps_the_index_and_survives_saving(fitted, tmp_path):
    new = payments(1)[0].iloc[[70, 3]]
    explained = fitted.explain(new)
    assert explained.index.tolist() == [70, 3]
    assert explained.probability.tolist() == fitted.predict_proba(new)[:, 1].tolist()
    assert fitted.explain(new[:1]).reason_1[70] == explained.reason_1[70]
    fitted.save(tmp_path / "m")
    loaded = AutoPUClassifier.load(tmp_path / "m")
    assert loaded.explain(new).equals(explained)
    assert not hasattr(loaded, "scores_")
    with pytest.raises(InputError, match="no table"):
        loaded.report(tmp_path / "r.html")


def test_the_report_and_the_notebook_give_the_advice(fitted, tmp_path):
    fitted.report(tmp_path / "r.html")
    assert "<h1>Check the" in (tmp_path / "r.html").read_text("utf-8")
    assert "<h3>Check the 30 rows" in fitted._repr_mimebundle_()["text/html"]
    assert "Check the top" not in AutoPUClassifier()._repr_html_()
    with pytest.raises(InputError, match="cannot write"):
        fitted.report(tmp_path / "missing" / "r.html")


def test_predict_gives_reasons_and_names_the_column_whose_unit_changed(fitted, tmp_path):
    new = payments(1)[0][:200].assign(reason_1="mine")
    new["amount"] *= 100
    new.to_csv(data := tmp_path / "new.csv", index=False)
    fitted.save(model := tmp_path / "m")
    done = autopu("predict", model, data, "--reasons", "--keep", "reason_1")
    header, first = done.stdout.splitlines()[:2]
    assert header == "row,probability,predicted,kept reason_1,reason_1,reason_2,reason_3"
    assert f"mine,amount = {cell(Column(''), new.amount[0])} (typically " in first
    [warning] = done.stderr.splitlines()
    assert "Column 'amount': 200 of 200 rows lie outside the range" in warning
    with pytest.warns(UserWarning, match="Column 'amount'"):
        fitted.predict(new)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda x: x, None),
        (lambda x: x / 100, "lie outside the range"),
        (lambda x: np.append(x[1:], 1e9), "1 of 300 rows lies outside"),
        (lambda x: x * 0 + 400, "outside the usual range"),
        (lambda x: np.where(x > 20, np.nan, x), "are blank"),
    ],
)
def test_new_rows_draw_a_warning_only_if_they_differ(change, expected):
    old, new = np.random.default_rng(0).lognormal(3, 1, (2, 1_000, 3))
    old[0, 1] = 900
    model = linear_model(Dataset.from_arrays(old, np.arange(1_000) < 50), [0])
    new = new[:300]
    new[:, 1] = change(new[:, 1])
    warnings = novelty_warnings(model, new)
    assert [expected in warning for warning in warnings] == [True] * bool(expected)


def test_a_model_that_kept_no_ranges_gives_no_warning_and_says_how_to_get_reasons(tmp_path):
    table = dataset()
    save_model(replace(linear_model(table, [0]), column_stats=None), tmp_path / "m")
    model = load_model(tmp_path / "m")
    assert novelty_warnings(model, table.values * 100) == []
    with pytest.raises(InputError, match="autopu export"):
        new_row_reasons(model, table)


def test_ranges_of_the_wrong_shape_are_damage(tmp_path):
    model = linear_model(dataset(), [0])
    save_model(replace(model, column_stats=ColumnStats.of(dataset(features=5))), tmp_path / "m")
    with pytest.raises(InputError, match="damaged"):
        load_model(tmp_path / "m")


def test_a_row_is_explained_by_the_branch_that_held_it_out():
    table = dataset(gap=6.0)
    probe = linear_probe(table, used=[0, 1, 0, 1, 0])
    found = reasons_within(probe, np.array([30]), np.array([31]), 1_000).by_row
    assert {row: [r.column for r in found[row]] for row in found} == {30: [0], 31: [1]}
    overall = influence(probe, table, 1_000)
    assert np.sign(overall.importance).tolist() == [1, 1, 0, 0]
    assert [(np.diff(each.probabilities) > 0).all() for each in overall.responses] == [True] * 2


def test_a_rare_category_is_not_blamed_when_any_would_do():
    merchants = [f"M{i % 100}" if i < 200 else "Usual" for i in range(600)]
    X = pd.DataFrame({"merchant": merchants})
    table = Dataset.from_arrays(X, np.arange(600) < 50, categorical="merchant")
    model = linear_model(table, [0])
    [branch] = model.branches
    usual = branch.encoders[0].transform(table.values[-1:])[0] > 0
    model = replace(model, branches=(replace(branch, predictors=(Linear(-1.0 * usual, 0.0),)),))
    assert new_row_reasons(model, table.take([99, 599]))["reason_1"] == [
        "merchant = M99 (any rare value scores the same)",
        "",
    ]


def test_a_wide_table_is_explained_within_the_budget(monkeypatch):
    scored, score = [], Branch.score
    monkeypatch.setattr(
        Branch, "score", lambda b, X, *rest: scored.append(len(X)) or score(b, X, *rest)
    )
    table = dataset(features=10_000, gap=6.0)
    table = replace(table, values=table.values[:, ::-1].copy())
    probe, budget = linear_probe(table, used=[9_999]), affordable_scorings(98, 120, 10_000)
    found = reasons_within(probe, np.arange(25, 120), np.arange(25), budget)
    assert sum(scored) <= 1.2 * budget
    assert {found.by_row[row][0].column for row in range(40)} == {9_999}
    assert influence(probe, table, budget // 3).importance.argmax() == 9_999


def test_ranks_are_sure_only_as_far_as_the_folds_agree():
    table, rows = dataset(), np.arange(120)

    def widths(used, scale=1.0):
        probe = linear_probe(table, used)
        scores = probe.scores(rows)
        low, high = rank_ranges(probe, np.argsort(-scores), scores, scale * scores)
        return high - low

    assert widths([0] * 5).max() <= 1
    assert np.median(widths([0, 1, 2, 3, 0])) > 50
    assert widths([0, 1, 0, 0, 0], 7.0) == pytest.approx(widths([0, 1, 0, 0, 0]), abs=1)
    assert np.isnan(widths([0])).all()


def test_typical_is_the_median_the_commonest_category_or_a_blank():
    columns = (Column("size"), Column("kind", "category", ("a", "b", "c", "d")), Column("tick"))
    values = np.array([[1, 2, 3, 90, np.nan, 9], [0, 1, 2, 3, 3, 0], [1, *[np.nan] * 4, 1]]).T
    table = Dataset(Schema(columns, ()), values, np.arange(6) == 5)
    assert list(map(cell, columns, ColumnStats.of(table).typical)) == ["2", "d", "blank"]


def test_yes_and_no_are_shown_as_typed_after_storing():
    X = pd.DataFrame({"htn": ["Yes", "Yes", "No"] * 10, "x": np.arange(30) % 7})
    schema = Dataset.from_bytes(Dataset.from_arrays(X, X.x < 2).to_bytes()).schema
    assert reason_parts(schema, Reason(0, 0.0, 1.0, 1.0)) == ("htn", "No", "typically Yes")


@given(st.floats(allow_nan=False, allow_infinity=False), st.sampled_from([1e-15, 1e-5, 0.5]))
def test_a_number_keeps_its_digits_and_never_looks_like_its_typical_value(value, gap):
    typical = value * (1 - gap)
    _, shown, remark = reason_parts(Schema((Column("x"),), ()), Reason(0, value, typical, 1.0))
    assert float(shown) == value
    assert float(remark.removeprefix("typically ")) != value or typical == value


@pytest.mark.parametrize(("days", "shown"), [(-1, "1969-12-31"), (1.5, "1970-01-02 12:00:00")])
def test_a_date_is_shown_as_a_date(days, shown):
    assert cell(Column("seen", "date"), days) == shown
