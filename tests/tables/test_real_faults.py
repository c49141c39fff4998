"""Faults of public files, each on a small table of our own."""

# ruff: noqa: RUF001

import numpy as np
import pandas as pd
import pytest

from autopu_optuna.errors import InputError
from autopu_optuna.tables import ReadOptions, Schema, read_rows

NAN, ROWS = np.nan, 30
HEAD = "gene,label,a,b\n"
BODY = "".join(f"g{n},{int(n % 3 == 0)},{n * 7 % 11}.5,{n * 5 % 13}\n" for n in range(ROWS))
MEASURED = [f"{n * 7 % 31}.25" for n in range(ROWS)]


@pytest.mark.parametrize("code", ["-3.4e38", "3.4028235E+38", "9.96921e36", "-2147483648"])
def test_a_raster_code_is_a_gap(read_column, code):
    dataset = read_column([code, *MEASURED])
    assert dataset.digests() == read_column(["", *MEASURED]).digests()
    assert "no data" in dataset.warnings[0]


@pytest.mark.parametrize("code", ["-999", "-200", "9999", "-99.9"])
def test_a_far_code_is_warned_of_and_can_be_named(read_column, save, code):
    cells = [code, f"{float(code):.2f}", *MEASURED]
    assert f"--missing): {code} in 'x'" in read_column(cells).warnings[0]
    dataset = read_column(cells, missing=[code])
    assert (dataset.digests(), dataset.warnings) == (read_column(["", "", *MEASURED]).digests(), ())
    new = read_rows(save(f"x,other\n{code},1\n"), Schema.from_json(dataset.schema.to_json()))
    np.testing.assert_array_equal(new.values, [[NAN, 1]])


def test_zeros_and_ceilings_are_no_codes(read_column):
    assert not read_column(["0", "0", *(str(1000 + n * 3) for n in range(20)), "1057"]).warnings


def test_a_named_gap_may_be_a_word_and_must_occur(read_column):
    assert read_column(["a", "b", "LOST"], missing=["lost"]).schema.columns[0].categories == (
        "a",
        "b",
    )
    assert "made 0 cells missing" in read_column(["a", "b"], missing=["lost"]).warnings[0]


@pytest.mark.parametrize("heading", ["", "Unnamed: 0", "X", "...1"])
def test_a_saved_index_is_no_feature(read, heading):
    index = np.random.default_rng(0).permutation(200)[:ROWS]
    rows = "".join(f"{n},{line}\n" for n, line in zip(index, BODY.split(), strict=True))
    assert read(f"{heading},{HEAD}{rows}").schema.names == ("a", "b")


@pytest.mark.parametrize("closing", ["g5", 'g5"', '"g5"'])
def test_a_stray_quote_swallows_no_row(read, closing):
    text = (HEAD + BODY).replace("g4,", '"g4,').replace("g5,", closing + ",")
    dataset = read(text.replace(",", "\t"), id_column="gene")
    assert (len(dataset.ids), dataset.ids[4]) == (ROWS, '"g4')
    assert "line 6" in dataset.warnings[0]
    with pytest.raises(InputError, match="Line 6 has a quote"):
        read(text)


@pytest.mark.parametrize("separator", [" ", ",", "\t"])
def test_a_quote_behind_a_backslash(read, separator):
    text = (HEAD + BODY).replace("g4,", '"5\\" pot",').replace("g5,", '"C:\\",')
    assert read(text.replace(",", separator), id_column="gene").ids[4:6] == ('5" pot', "C:\\")


@pytest.mark.parametrize(
    "order", [["note", "x", "label"], ["x", "note", "label"], ["label", "x", "note"]]
)
def test_a_cell_of_two_lines_with_commas(read, order):
    notes = ["plain", "High St\nLeeds, West Yorkshire, 7", "plain"]
    frame = pd.DataFrame({"note": notes, "x": [1.5, 2.5, 3.5], "label": [1, 0, 0]})
    assert list(read(frame[order].to_csv(index=False), id_column="note").ids) == notes


def test_a_cell_of_two_lines_in_the_middle_of_tabs(read):
    assert read('x\tnote\tlabel\n1\t"a\nb"\t1\n2\tc\t0\n', id_column="note").ids == ("a\nb", "c")


def test_a_table_as_r_writes_it(read):
    rows = [f'"r{n}" {n % 2} "pot" {n}.5\n' for n in range(ROWS)]
    rows[3] = rows[3].replace("pot", '5\\" pot')
    dataset = read('"label" "note" "x"\n' + "".join(rows))
    assert (len(dataset.values), dataset.schema.columns[0].categories) == (ROWS, ('5" pot', "pot"))


def test_pairs_beside_decimal_points_draw_a_warning(read):
    text = "a\tdepths\tlabel\n1.5\t18,13\t1\n2.5\t4,7\t0\n"
    assert "--categorical): 'depths'" in read(text).warnings[0]
    assert read(text, categorical=["depths"]).schema.columns[1].categories == ("18,13", "4,7")


@pytest.mark.parametrize("id_column", ["gene", None])
@pytest.mark.parametrize(
    "text",
    [
        HEAD + BODY + ",,,\n,,0,0\n,,5.5,6.1\n",
        HEAD + BODY + ",,5.5,6.1\n",
        HEAD + BODY + "min,,0.5,0\nmax,,10.5,12\n",
        HEAD + BODY + "\ncount,30,30,30\nmean,0.3,5,6\n50%,0,5,6\n",
        HEAD + ",,10,100\n" + BODY,
        HEAD + 'Gene,Is known,First,Second\n"{""q"":1}","{""q"":2}","{""q"":3}",{}\n' + BODY,
        "!title,A study\n" * 40 + "!table_begin\n" + HEAD + BODY + "!table_end\n",
        HEAD + BODY + "END\n",
    ],
)
def test_rows_that_are_not_data(read, text, id_column):
    dataset = read(text, id_column=id_column)
    assert dataset.digests() == read(HEAD + BODY, id_column=id_column).digests()
    assert "Skipped rows" in dataset.warnings[0]


@pytest.mark.parametrize("last", [",0,1.5,2", "g99,,1.5,2", "\ng99,0,1.5,2"])
def test_a_last_row_with_one_gap_is_data(read, last):
    assert len(read(HEAD + BODY + last, id_column="gene").ids) == ROWS + 1


@pytest.mark.parametrize(
    "above",
    [
        "#Gene name\tLabel\tA\tB\n#STRING\tNUMBER\tNUMBER\tNUMBER\n#1\t1\t1\t1\n",
        '##INFO=<ID=K,Number=1,Description="a, b">\n' * 300 + "#",
        "#made by a tool, version 2, on a Monday\n" * 50,
    ],
)
def test_comments_decide_neither_header_nor_separator(read, above):
    assert read(above + (HEAD + BODY).replace(",", "\t")).digests() == read(HEAD + BODY).digests()


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        ("1970-01-{:02} 07:00:00 EST", 0.5),
        ("{:02}JAN1970:06:00:00", 0.25),
        ("{} days 12:00:00", 1.5),
        ("{}.5kg", 1.5),
        ("{}mg", 1),
    ],
)
def test_measurements_written_as_text(read_column, save, form, expected):
    dataset = read_column([form.format(n) for n in [*range(1, 26), 28]])
    assert dataset.values[:2, 0].tolist() == [expected, expected + 1]
    assert (
        read_rows(save(f"x,other\n{form.format(1)},1\n"), dataset.schema).values[0, 0] == expected
    )


def test_measurements_that_are_not_read_are_named(read_column):
    assert "look like measurements" in read_column([f"{n}°{n}'N" for n in range(25)]).warnings[0]


@pytest.mark.parametrize("years", [2, 20])
def test_bare_years_among_dates(read_column, years):
    dataset = read_column(["1971"] * years + ["1970-01-03"] * 8)
    assert dataset.values[[0, -1], 0].tolist() == [365, 2]


@pytest.mark.parametrize("word", ["[Not Available]", "not measured", "withheld"])
def test_a_word_that_fills_most_of_a_column_is_a_gap(read_column, word):
    values = read_column([word] * 150 + MEASURED).values[:, 0]
    np.testing.assert_array_equal(values, [NAN] * 150 + [*map(float, MEASURED)])


@pytest.mark.parametrize(
    "codes",
    [
        ["410.1", "042.0", "V10.3", "786.5"],
        [f"510510510510510000{n}" for n in range(1, 5)],
        ["1.2.10", "2.14.11", "10.13.12"],
    ],
)
def test_codes_are_categories(read_column, codes):
    assert read_column(codes * 5).schema.columns[0].categories == tuple(
        sorted(map(str.lower, codes))
    )


def test_versions_that_could_be_dates_are_asked_about(read_column):
    assert "--categorical" in read_column(["1.2.10", "2.2.11"]).warnings[0]
    assert not read_column(["01.02.10", "02.02.11"]).warnings


@pytest.mark.parametrize(
    ("other", "order", "day"), [("03.03", None, 31), ("03.03", "mdy", 1), ("01.13", None, 1)]
)
def test_dates_with_points_follow_the_order_and_it_is_remembered(
    read_column, save, other, order, day
):
    dataset = read_column(["01.02.1970", f"{other}.1970"], date_order=order)
    schema = Schema.from_json(dataset.schema.to_json())
    assert dataset.values[0, 0] == day
    assert read_rows(save("x,other\n01.02.1970,1\n"), schema).values[0, 0] == day


@pytest.mark.parametrize("place", [0, 2, 20])
def test_a_transposed_table_is_named(read, place):
    rows = [f"f{n},1.5,2.5,{n},4.5\n" for n in range(20)]
    rows.insert(place, "label,1,0,0,1\n")
    with pytest.raises(InputError, match="'label' is a row, not a column: transpose"):
        read("gene,g1,g2,g3,g4\n" + "".join(rows))


def test_a_nul_in_a_cell_is_dropped(read):
    assert read(HEAD + BODY.replace("g4,", "g4\0,"), id_column="gene").ids[4] == "g4"


def test_warnings_number_new_rows_as_the_output_does(read, save):
    warnings = read_rows(save("a,b\nNA,\n1,inf\n1,1\n", "n.csv"), read(HEAD + BODY).schema).warnings
    assert [line[-20:] for line in warnings] == ["row 2 of the output.", "row 1 of the output."]


def test_the_model_remembers_its_options(read, save):
    text = "город:x:label\nТверь:1,234:1\nОмск:7:0\n".encode("cp1251")
    fitted = read(text, reading=ReadOptions(separator=":", encoding="cp1251", decimal="."))
    schema = Schema.from_json(fitted.schema.to_json())
    for new in (text, "город,x\nТверь,1234\nОмск,7\n"):
        assert read_rows(save(new), schema).values.tolist() == [[1, 1234], [0, 7]]
