import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays
from sklearn.preprocessing import StandardScaler

from autopu_optuna.features import preparer
from autopu_optuna.features.preparer import Preparer
from autopu_optuna.tables import Schema
from autopu_optuna.tables.schema import Column


def schema_of(numbers, categories=0):
    columns = [Column(f"x{at}") for at in range(numbers)]
    if categories:
        columns.append(Column("c", "category", tuple(map(str, range(categories)))))
    return Schema(tuple(columns), tuple(column.name for column in columns))


def fit(values, categories=0, **options):
    values = np.array(values, dtype=float)
    schema = schema_of(values.shape[1] - bool(categories), categories)
    return Preparer.fit(schema, values, np.arange(len(values)) % 2 == 0, **options)


def test_clean_numbers_are_scaled_as_by_scikit_learn():
    values = np.random.default_rng(0).normal(50, [1, 1e-6, 1e9, 0], size=(80, 4))
    expected = StandardScaler().fit(values[:60]).transform(values)
    np.testing.assert_array_equal(fit(values[:60]).transform(values), expected)


@pytest.mark.filterwarnings("error")
@given(arrays(float, (6, 3)), arrays(float, (4, 3)))
def test_any_floats_give_finite_rows_that_ignore_their_batch(train, new):
    fitted = fit(train)
    out = fitted.transform(np.asfortranarray(new))
    assert np.isfinite(out).all()
    assert out.flags.c_contiguous
    np.testing.assert_array_equal(fitted.transform(new[2:3]), out[2:3])
    Preparer.from_state(fitted.to_state(), schema_of(3))


def test_huge_values_keep_their_spread():
    assert fit([[-1e300], [1e300]]).transform(np.array([[1e300]])).tolist() == [[1]]


def test_gaps_get_the_training_median():
    out = fit([[1], [2], [90], [np.nan]]).transform(np.array([[np.nan], [2]]))
    assert out[0] == out[1]


def test_ticks_differ_from_blanks():
    values = np.array([[1], [np.nan]])
    assert fit(values).transform(values).tolist() == [[1], [-1]]


def test_categories_outside_the_fold_set_no_indicator():
    fitted = fit([[0], [1], [np.nan]], categories=3)
    out = fitted.transform(np.array([[0], [1], [np.nan], [2], [-1]]))
    assert (out > 0).sum(axis=1).tolist() == [1, 1, 1, 0, 0]
    assert fitted.sources.tolist() == [0, 0, 0]


def test_only_the_commonest_categories_get_columns():
    fitted = fit([[code] for code in [*range(100), 99]], categories=100)
    assert fitted.width == preparer.MAX_CATEGORIES
    assert 99 in fitted.codes


def test_screening_keeps_the_columns_that_separate(monkeypatch):
    monkeypatch.setattr(preparer, "_BLOCK_CELLS", 700)
    values = np.random.default_rng(0).normal(size=(100, 50))
    values[::2, [7, 41]] += [2, -2]
    values[:, 3] *= 1e6
    fitted = fit(values, max_features=2)
    assert (fitted.sources.tolist(), fitted.screened) == ([7, 41], True)
    assert not fit(values, max_features=50).screened


def test_state_gives_the_same_output():
    values = np.array([[1, 0], [np.nan, 1], [4, np.nan]])
    fitted = fit(values, categories=2)
    again = Preparer.from_state(fitted.to_state(), schema_of(1, 2))
    np.testing.assert_array_equal(again.transform(values), fitted.transform(values))


@pytest.mark.parametrize(
    ("name", "array"),
    [
        ("sources", [1]),
        ("sources", [0.0]),
        ("codes", [0]),
        ("scales", [0.0]),
        ("means", [np.nan]),
        ("fills", [0.0, 0.0]),
        ("screened", "no"),
    ],
)
def test_a_damaged_state_is_refused(name, array):
    with pytest.raises(ValueError, match="cannot be read"):
        Preparer.from_state(fit([[1], [2]]).to_state() | {name: np.array(array)}, schema_of(1))


@pytest.mark.parametrize("extreme", [1e4, 1e20, -3.4e38])
def test_one_extreme_row_does_not_swamp_the_others(extreme):
    values = np.random.default_rng(0).normal(size=(200, 2))
    values[:, 1] = values[:, 1] > 0
    spoiled = np.vstack([[extreme, extreme], values])
    fitted = Preparer.from_state(fit(spoiled).to_state(), schema_of(2))
    np.testing.assert_allclose(fitted.transform(values), fit(values).transform(values), atol=0.1)
    assert np.abs(fitted.transform(spoiled)).max() < 4


def test_long_tails_and_lone_ticks_are_left_as_they_are():
    values = np.random.default_rng(0).lognormal(sigma=2, size=(500, 40))
    values[:, 0] = np.arange(500) == 7
    assert "bounds" not in fit(values).to_state()
