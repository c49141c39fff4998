"""A table written in any supported dialect reads back the same."""

import csv
import gzip
import io
from datetime import date

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from autopu_optuna.tables import Dataset, ReadOptions, read_dataset, read_rows

NAMES = ["gene", "dose, mg", "count", "seen", "site", "label"]
SITES = ["a;b, c", 'o\'neill "jr"', "zürich"]
# These two give each column its kind and two values, and the label both classes.
FIRST_ROWS = [
    ("007", 0.5, 3, date(2024, 1, 31), 0, True),
    ("SEPT2", -1234.25, 1500, date(1999, 2, 1), 1, False),
]
# Far nines and far New Year's days would be read as gaps.
tables = st.lists(
    st.tuples(
        st.sampled_from(["1e5", "NA", "=A1", "0.10", "a b", "é", "1,5", "Total 2"]),
        st.none() | st.floats(-1e9, 1e9) | st.integers(-9999, 9999).map(lambda n: n / 1000),
        st.none() | st.integers(-(10**7), 10**7).filter(lambda n: "99" not in str(n)),
        st.none() | st.dates(date(1950, 1, 1), date(2050, 1, 1)).filter(lambda d: 1 < d.day < 30),
        st.none() | st.just(2),
        st.booleans(),
    )
    .filter(lambda row: "99" not in str(row[1])[:4])
    .filter(lambda row: row != ("a b", None, None, None, None, False)),  # or is it a footnote?
    max_size=8,
).flatmap(lambda rows: st.permutations([*FIRST_ROWS, ("z", 2.0, 3, None, 2, False), *rows]))
dialects = st.fixed_dictionaries(
    {
        name: st.sampled_from(choices)
        for name, choices in {
            "separator": ",;\t|",
            "line_end": ["\n", "\r\n", "\r"],
            "encoding": ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"],
            "quoting": [csv.QUOTE_MINIMAL, csv.QUOTE_ALL],
            "marks": [".,", ",.", ". ", ", "],  # decimal, thousands
            "gap": ["", "?", "NA", "n.d.", "#N/A"],
            "dates": ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%Y", "%B %d, %Y"],
            "labels": [("1", "0"), ("1", "-1"), ("yes", ""), ("TRUE", "FALSE"), ("1", "")],
            "case": [str.lower, str.upper, str.title],
            "titles": [[], [["Screen, second run"], []], [["Exported", "2024-05-01"]]],
            "padding": ["", " "],
            **dict.fromkeys(["gzip", "empty_rows", "thousands", "header"], (False, True)),
        }.items()
    }
)


def assert_same(dataset, rows):
    expected = [
        [dose, count, seen and (seen - date(1970, 1, 1)).days, site]
        for _, dose, count, seen, site, _ in rows
    ]
    np.testing.assert_array_equal(dataset.values, np.array(expected, dtype=float))
    assert dataset.schema.columns[3].categories == tuple(SITES)
    assert dataset.labelled.tolist() == [row[-1] for row in rows]


def typed(rows):
    return [(*row[:4], None if row[4] is None else SITES[row[4]], row[5]) for row in rows]


def spell(row, dialect):
    gene, dose, count, seen, site, label = row
    marks = str.maketrans(".,", dialect["marks"])
    form = "," if dialect["thousands"] else ""
    cells = [
        gene,
        *(None if n is None else format(n, form).translate(marks) for n in (dose, count)),
        seen and seen.strftime(dialect["dates"]),
        site and dialect["case"](site),
        dialect["labels"][not label],
    ]
    return [dialect["gap"] if cell is None else cell + dialect["padding"] for cell in cells]


def as_text(rows, dialect):
    grid = [*dialect["titles"], NAMES] if dialect["header"] else []
    for row in typed(rows):
        grid += [spell(row, dialect), *[[""] * len(NAMES)] * dialect["empty_rows"]]
    out = io.StringIO()
    csv.writer(
        out,
        delimiter=dialect["separator"],
        lineterminator=dialect["line_end"],
        quoting=dialect["quoting"],
    ).writerows(grid)
    content = out.getvalue().encode(dialect["encoding"])
    return gzip.compress(content) if dialect["gzip"] else content


@settings(max_examples=100)
@given(tables, dialects)
def test_any_text_dialect_reads_back_the_same(tmp_path_factory, rows, dialect):
    path = tmp_path_factory.getbasetemp() / "dialect.txt"
    path.write_bytes(as_text(rows, dialect))
    label, gene = ("label", "gene") if dialect["header"] else ("6", "1")
    reading = ReadOptions(header=None if dialect["header"] else 0)
    dataset = read_dataset(path, label=label, id_column=gene, reading=reading)
    again = read_rows(path, dataset.schema, reading=reading)
    assert_same(dataset, rows)
    assert dataset.ids == again.ids == tuple(row[0] for row in rows)
    np.testing.assert_array_equal(again.values, dataset.values)


def write_workbook(path, rows):
    book = Workbook()
    for row in [NAMES, *rows]:
        book.active.append(row)
        book.active.cell(book.active.max_row, 1).data_type = "s"
    book.save(path)


def write_arff(path, rows):
    def cell(value):
        return "?" if value is None else repr(str(value))

    head = ["% a comment", "@relation r", *(f"@attribute '{n}' string" for n in NAMES), "@data"]
    path.write_text("\n".join(head + [",".join(map(cell, row)) for row in rows]), "utf-8")


@settings(max_examples=20)
@given(tables)
def test_every_format_gives_the_same_digests(tmp_path_factory, rows):
    rows = [(gene, dose and float(f"{dose:.15g}"), *rest) for gene, dose, *rest in rows]  # as xlsx
    frame = pd.DataFrame(typed(rows), columns=NAMES)
    paths = [tmp_path_factory.getbasetemp() / f"t.{e}" for e in ("csv", "parquet", "xlsx", "arff")]
    frame.to_csv(paths[0], index=False)
    frame.to_parquet(paths[1])
    write_workbook(paths[2], typed(rows))
    write_arff(paths[3], typed(rows))
    datasets = [read_dataset(path, label="label", id_column="gene") for path in paths]
    assert_same(datasets[0], rows)
    assert all(dataset.digests() == datasets[0].digests() for dataset in datasets)
    assert_same(Dataset.from_arrays(frame[NAMES[1:-1]], frame["label"]), rows)
