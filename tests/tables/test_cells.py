import numpy as np
import pytest

from autopu_optuna.errors import InputError
from autopu_optuna.tables import ReadOptions

NAN = np.nan


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "2,125", "NA"], [1.5, 2.125, NAN]),
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["1,234,567", "2,000", "12,34,567"], [1234567, 2000, 1234567]),
        (["1\xa0234", "1'234.5", "\u22123"], [1234, 1234.5, -3]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["(12)", "12-", "+1E2"], [-12, -12, 100]),
        (["$5", "-$1,200.50"], [5, -1200.5]),
        (["7%", "0.5 %"], [0.07, 0.005]),
        (["5 kg", "6.5 kg"], [5, 6.5]),
        (["n.d.", "-", "#DIV/0!", "4", "5"], [NAN, NAN, NAN, 4, 5]),
        (["Yes", "no", ""], [1, 0, NAN]),
        (["1970-01-02T12:00:00", "3 Jan 1970", "1970-01-02 08:00+02:00"], [1.5, 2, 1.25]),
        (["01/02/1970", "13/01/1970 6:00 PM"], [31, 12.75]),
        (["01/02/1970", "01/13/1970"], [1, 12]),
    ],
)
def test_spellings_of_a_value(read_column, cells, expected):
    dataset = read_column(cells)
    np.testing.assert_array_equal(dataset.values[:, 0], expected)
    assert not dataset.warnings


@pytest.mark.parametrize(
    ("cell", "value"), [("<0.01", 0.01), ("pending", NAN), ("-inf", NAN), ("5 million", NAN)]
)
def test_a_stray_cell_is_named_and_leaves_the_column_numeric(read_column, cell, value):
    dataset = read_column(["1.5", cell, "2.5", "3.5"])
    np.testing.assert_array_equal(dataset.values[:, 0], [1.5, value, 2.5, 3.5])
    assert f"'{cell}' in column 'x', row 3" in dataset.warnings[0]


@pytest.mark.parametrize(
    ("cells", "separator", "cure", "expected"),
    [
        (["7", "1,234"], "\t", {"decimal": "."}, 1234),
        (["7", "1,234"], "\t", {"decimal": ","}, 1.234),
        (["7", "1.234"], ";", {"decimal": ","}, 1234),
        (["01/01/1970", "01/02/1970"], ",", {"date_order": "dmy"}, 31),
        (["01/01/1970", "01/02/1970"], ",", {"date_order": "mdy"}, 1),
    ],
)
def test_an_ambiguous_cell_asks_for_its_cure(read_column, cells, separator, cure, expected):
    flag = "--" + next(iter(cure)).replace("_", "-")
    with pytest.raises(InputError, match=f"column 'x', row 3.*{flag}"):
        read_column(cells, separator)
    assert read_column(cells, separator, **cure).values[1, 0] == expected


def test_another_column_settles_the_decimal_mark(read):
    dataset = read("a;b;label\n1.234;0,5;1\n7;1,5;0\n")
    assert dataset.values.tolist() == [[1234, 0.5], [7, 1.5]]


def test_one_slip_does_not_multiply_a_column_by_a_thousand(read):
    text = "a\tb\tlabel\n1.234\t0.5\t1\n1,5\t1.5\t0\n"
    with pytest.raises(InputError, match="--decimal"):
        read(text)
    assert read(text, reading=ReadOptions(decimal=".")).values[:, 0].tolist() == [1.234, 1.5]


def test_dates_in_both_orders_are_refused(read_column):
    with pytest.raises(InputError, match=r"row 2 has the day first.*row 3 has the month first"):
        read_column(["13/01/2024", "01/13/2024"])


@pytest.mark.parametrize(
    ("cells", "categories"),
    [
        (["Male", " MALE", "female", "?"], ("female", "male")),
        (["II", "ii", "Ii", "I"], ("i", "ii")),
        (["AA", "Aa", "aa"], ("AA", "Aa", "aa")),
        (["+", "-", "None"], ("+", "-", "none")),
        (["SEPT2", "MARCH1", "DEC1"], ("dec1", "march1", "sept2")),
        (["1", "2", "1", "2", "X", "X"], ("1", "2", "x")),
        (["<=50", ">50"], ("<=50", ">50")),
        (["5 g", "5 kg"], ("5 g", "5 kg")),
    ],
)
def test_categories(read_column, cells, categories):
    dataset = read_column(cells)
    assert dataset.schema.columns[0].categories == categories
    assert set(dataset.values[:, 0]) >= set(range(len(categories)))


def test_a_late_stray_is_found_in_a_long_column(read_column):
    dataset = read_column([*(f"{n}.5" for n in range(20_000)), "<3"])
    assert dataset.values[-1, 0] == 3
    assert "row 20002" in dataset.warnings[0]


def test_a_late_gap_is_found_in_a_long_column(read_column):
    dataset = read_column([*(f"{n}.5" for n in range(20_000)), "NA"])
    np.testing.assert_array_equal(dataset.values[-2:, 0], [19_999.5, NAN])
