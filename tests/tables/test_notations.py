"""Columns whose cells mean something only together, and rows that only look like data."""

import json

import numpy as np
import pandas as pd
import pytest

from autopu_optuna.errors import InputError
from autopu_optuna.features.terms import Terms
from autopu_optuna.learners.estimators import SEMClassifier
from autopu_optuna.tables import Dataset, ReadOptions, Schema, read_rows, rows_of
from tests.made_up import claims

NAN = np.nan
MEASURED = [f"{n * 7 % 31}.25" for n in range(30)]
RINGS = ["c1ccoc1", "C1CCOC1", "c1ccsc1", "C1CCSC1"]  # furan, thiophene and their saturated forms
DAYS = [f"1970-01-{day:02}" for day in range(2, 14)]
HEAD = "item,label,count,cost\n"
BODY = "".join(f"i{n},{'x' * (n % 3 == 0)},{n % 7},{n}.5\n" for n in range(20))


@pytest.fixture
def read_new(save):
    """Read cells as the column x of new rows, under a schema that has been stored."""

    def read_new(schema, cells):
        text = "x\tother\n" + "".join(f"{cell}\t1\n" for cell in cells)
        return read_rows(save(text, "new.tsv"), Schema.from_json(schema.to_json())).values

    return read_new


@pytest.mark.parametrize(
    ("cells", "count"),
    [
        (RINGS, 4),
        (["003Ab00000xYz12", "003aB00000XyZ12"], 2),
        (["Bb", "BB", "bb"], 3),
        (["Leeds", "leeds", "LEEDS", "York"], 2),
        (["S101", "s101", "cyp2d6", "CYP2D6", "no", "NO"], 3),
    ],
)
def test_case_counts_only_where_letters_are_symbols(read, cells, count):
    text = "x,y,label\n" + "".join(f"{c},{n}.5,{n % 2}\n" for n, c in enumerate(cells * 3))
    assert len(read(text).schema.columns[0].categories) == count
    assert len(set(read(text, group="x").groups)) == count


def test_a_new_formula_is_not_a_known_one_in_another_case(read_column, read_new):
    schema = read_column(RINGS[::2] * 3).schema
    assert read_new(schema, [*RINGS[:2], "NA"])[:2, 0].tolist() == [0, -1]


@pytest.mark.parametrize("by_letters", [False, True])
@pytest.mark.parametrize(("cells", "differ"), [(RINGS[:2], True), (["Big dog", "BIG DOG"], False)])
def test_the_terms_of_formulas_keep_their_case(cells, differ, by_letters):
    table = Dataset.from_arrays(pd.DataFrame({"x": cells}), [1, 0], text="x")
    _, counts = Terms.cells(table.schema, 0, table.values, table.contents, by_letters)
    assert bool((counts[[0]] != counts[[1]]).nnz) == differ


@pytest.mark.parametrize(
    ("cells", "kind", "expected"),
    [
        (["$(1,200.50)", "$ (3.00)", "$4.00", "$ -"], "number", [-1200.5, -3, 4, 0]),
        (["(5.0)%", "7.0%"], "number", [-0.05, 0.07]),
        (["1,200.50 CR", "3.00\xa0DR", "4.00Dr"], "number", [1200.5, -3, -4]),
        (["12.50", "3.00 CR", "4.00"], "number", [12.5, -3, 4]),
        (["12.5 Cr", "3.5 Cr"], "number", [12.5, 3.5]),
        (['="012"', '"=""7"""', '=""'], "number", [12, 7, NAN]),
        (["19700102", "19700201", "0", ""], "date", [1, 31, NAN, NAN]),
        (["19700102120000", "19700103060000"], "date", [1.5, 2.25]),
        (["19700102T120000Z", "19700103T060000Z"], "date", [1.5, 2.25]),
        (["1970-01-02-12:00:00", "1970-01-03-06.00.00"], "date", [1.5, 2.25]),
        (["19700102", "19701402"], "number", [19700102, 19701402]),
        ([*DAYS[:3] * 3, "Open", "Open"], "date", [1, 2, 3] * 3 + [NAN] * 2),
        (["Open"] * 60 + DAYS, "date", [NAN] * 60 + [*range(1, 13)]),
        (["1", "1,5", "2", "2,5", "5"], "number", [1, 1.5, 2, 2.5, 5]),
        (["1", "1,3", "1,7", "2", "2,3", "3"], "number", [1, 1.3, 1.7, 2, 2.3, 3]),
    ],
)
def test_a_notation_is_read_when_fitting_and_in_new_rows(
    read_column, read_new, cells, kind, expected
):
    dataset = read_column(cells)
    assert dataset.schema.columns[0].kind == kind
    np.testing.assert_array_equal(dataset.values[:, 0], expected)
    np.testing.assert_array_equal(read_new(dataset.schema, cells[:2])[:, 0], expected[:2])


def test_a_credit_keeps_its_fitted_sign_in_rows_without_debits(read_column, read_new):
    schema = read_column(["5.00 CR", "3.00 DR"]).schema
    assert read_new(schema, ["2.00 CR", "1.00"])[:, 0].tolist() == [2, 1]


def test_whole_numbers_in_a_frame_may_be_dates():
    frame = pd.DataFrame({"day": [19700102, 19700201, None]})
    table = Dataset.from_arrays(frame, [1, 0, 0])
    np.testing.assert_array_equal(table.values[:, 0], [1, 31, NAN])
    assert rows_of(table.schema, frame[:2].astype(int)).values[:, 0].tolist() == [1, 31]


def test_ids_labels_and_names_may_be_wrapped_as_formulas(read):
    dataset = read('="key",x,label\n="007",1.5,="1"\n="008",2.5,="0"\n', id_column="key")
    assert (dataset.ids, dataset.labelled.tolist()) == (("007", "008"), [True, False])


@pytest.mark.parametrize("cells", [["1", "2", "3", "1,2", "3,1"], ["1", "1,2,5", "2,7"]])
def test_ticked_options_are_no_decimals(read_column, cells):
    dataset = read_column(cells * 3)
    column = dataset.schema.columns[0]
    assert column.kind == "set" or column.categories == tuple(sorted(cells))
    assert "--decimal" in dataset.warnings[0]


def test_ticked_options_do_not_settle_the_decimal_mark(read):
    rows = "".join(f"{cell}\t1,{n}00\t{n % 2}\n" for n, cell in enumerate(["1", "2", "1,2", "2,1"]))
    with pytest.raises(InputError, match="Cannot tell whether '1,000'"):
        read("q\tpaid\tlabel\n" + rows)


@pytest.mark.parametrize(
    ("cells", "categories"),
    [
        (["NA", "AO", "MZ", ""], ("ao", "mz", "na")),
        (["NA", "AO", "MZ"], ("ao", "mz")),
        (["NA", "red", "blue", ""], ("blue", "red")),
    ],
)
def test_na_is_a_code_among_its_like_where_gaps_are_empty(read_column, cells, categories):
    dataset = read_column(cells * 2)
    assert dataset.schema.columns[0].categories == categories
    assert np.isnan(dataset.values[0, 0]) == ("na" not in categories)


@pytest.mark.parametrize(
    ("code", "others"), [("-999", MEASURED), ("9999-12-31", DAYS), ("1900-01-01", DAYS)]
)
def test_a_placeholder_is_a_gap_with_a_feature_of_its_own(read_column, read_new, code, others):
    dataset, plain = read_column([code, code, "", *others]), read_column(["", "", "", *others])
    assert dataset.schema.names == ("x", "other", f"x is {code}")
    np.testing.assert_array_equal(dataset.values[:, :2], plain.values)
    assert dataset.values[:, 2].tolist() == [1, 1, 0] + [0] * len(others)
    assert f"--missing): {code} in 'x'" in dataset.warnings[0]
    expected = [[NAN, 1, 1], [NAN, 1, 0], [plain.values[3, 0], 1, 0]]
    np.testing.assert_array_equal(read_new(dataset.schema, [code, "", others[0]]), expected)
    assert read_column([code, code, "", *others], missing=[code]).digests() == plain.digests()


def test_a_released_schema_reads_new_rows_as_it_did(save):
    columns = [
        ["ring", "category", ["c1ccoc1"], "", []],
        ["code", "category", ['="7"', "7"], "", []],
        ["net", "number", [], "", []],
        ["day", "date", [], "", []],
    ]
    stored = {"format": 1, "columns": columns, "given": [column[0] for column in columns]}
    schema = Schema.from_json(Schema.from_json(json.dumps(stored)).to_json())
    text = 'ring,code,net,day\nC1CCOC1,="7",$(5),19700102\nc1ccoc1,7,-999,1970-01-02\n'
    expected = [[0, 0, NAN, NAN], [0, 1, -999, 1]]
    np.testing.assert_array_equal(read_rows(save(text), schema).values, expected)


@pytest.mark.parametrize(
    "text",
    [
        HEAD + BODY + "Total for May,,,1\n",
        HEAD + BODY + "Yhteensä,,57,200.0\n",
        HEAD + BODY + "Q2 2024,,,200.0\n",
        HEAD + "".join(f"about {word},,text,text\n" for word in "abcdef") + BODY,
    ],
)
def test_totals_by_any_name_and_many_rows_of_descriptions(read, text):
    dataset = read(text)
    assert dataset.digests() == read(HEAD + BODY).digests()
    assert "Skipped rows" in dataset.warnings[0]


def test_descriptions_above_numbered_rows_are_skipped_in_new_rows_too(read, save):
    top = "".join(f"ABOUT_{word},,text\n" for word in "ABCDE") + "DOSE,,10\n"
    rows = [f"{n + 1},{700 + 3 * n},{n}.5" for n in range(20)]
    labelled = "".join(f"{row},{n % 2}\n" for n, row in enumerate(rows))
    dataset = read("tag,sid,x,label\n" + top.replace("\n", ",\n") + labelled, id_column="sid")
    new = read_rows(save("tag,sid,x\n" + top + "\n".join(rows)), dataset.schema)
    assert (dataset.schema.names, len(dataset.ids), new.ids) == (("x",), 20, dataset.ids)


def test_a_last_row_with_one_number_equal_to_its_sum_is_data(read):
    assert len(read(HEAD + BODY + "i20,,57,3.5\n").values) == 21


def test_dois_are_ids_and_no_measurements(read_column):
    dataset = read_column([f"10.1234/j.{n}" for n in range(30)])
    assert (dataset.schema.names, dataset.warnings) == (("other",), ())


def test_the_only_column_is_named_if_it_was_left_out(read):
    with pytest.raises(InputError, match="give 'formula' to --text"):
        read("formula,label\n" + "".join(f"{'C' * n}O,{n % 2}\n" for n in range(1, 30)))


def test_an_estimator_warns_of_each_column_that_it_leaves_out():
    frame, known, _ = claims(rows=120)
    with pytest.warns(UserWarning, match="Left out") as caught:
        SEMClassifier().fit(frame.assign(same=1), known)
    said = " ".join(str(warning.message) for warning in caught)
    assert "Left out as ids (give free text to text): 'reference'" in said
    assert "Left out as constant or empty: 'same'" in said
    assert "Left out as free text, sets or links, which only `auto` reads: 'note'" in said


def test_a_first_row_without_a_label_is_data_where_there_is_no_header(read, save):
    text = "a1,1.5,\na2,2.5,1\n" + "".join(f"b{n},{n}.25,\n" for n in range(8))
    reading = ReadOptions(header=0)
    dataset = read(text, label="3", id_column="1", reading=reading)
    assert read_rows(save(text), dataset.schema, reading=reading).ids[0] == "a1"
