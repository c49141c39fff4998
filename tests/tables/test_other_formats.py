"""Archives, typed files, workbooks' oddities, ARFF by its specification, and encodings."""

import bz2
import io
import lzma
import pickle
import zipfile
from datetime import date, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from autopu_optuna.errors import InputError
from autopu_optuna.tables import ReadOptions, limits, read_dataset
from autopu_optuna.tables.formats.content import decode
from autopu_optuna.tables.remarks import Remarks

FRAME = pd.DataFrame(
    {"gene": ["007", "b", "c"], "x": [1.234, None, 4], "site": list("uvu"), "label": [1, 0, 0]}
)
CSV = FRAME.to_csv(index=False).encode()


def zipped(parts):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def ods():
    def cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string" office:string-value="{value}"/>'
        number = "" if pd.isna(value) else f' office:value-type="float" office:value="{value}"'
        return f"<table:table-cell{number}/>"

    rows = (map(cell, row) for row in [FRAME.columns, *FRAME.to_numpy()])
    body = "".join(f"<table:table-row>{''.join(row)}</table:table-row>" for row in rows)
    content = (
        f'<office:spreadsheet><table:table table:name="S">{body}</table:table></office:spreadsheet>'
    )
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return zipped({"mimetype": kind, "META-INF/manifest.xml": "<m/>", "content.xml": content})


WRITERS = {
    "zip": lambda path: path.write_bytes(
        zipped({"t.csv": CSV, "__MACOSX/._t.csv": "", "README": ""})
    ),
    "bz2": lambda path: path.write_bytes(bz2.compress(CSV)),
    "xz": lambda path: path.write_bytes(lzma.compress(CSV)),
    "ods": lambda path: path.write_bytes(ods()),
    "lines": lambda path: FRAME.to_json(path, orient="records", lines=True),
    **{
        o: lambda path, o=o: FRAME.to_json(path, orient=o, indent=1)
        for o in ("records", "columns", "split", "table")
    },
    "feather": FRAME.to_feather,
    "parquet": FRAME.to_parquet,
    "stata": lambda path: FRAME.astype({"site": "category"}).to_stata(path, write_index=False),
    "spss": lambda path: pyreadstat.write_sav(FRAME, path),
    "sas": lambda path: pyreadstat.write_xport(FRAME, path),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_each_format_reads_as_the_csv_within_the_limits(read, tmp_path, monkeypatch, kind):
    WRITERS[kind](path := tmp_path / "file")
    content = path.read_bytes()
    assert read(content, id_column="gene").digests() == read(CSV, id_column="gene").digests()
    with pytest.raises(InputError, match=r"table\.csv'"):
        read(content[: len(content) // 3])
    monkeypatch.setattr(limits, "MAX_CELLS", 8)
    with pytest.raises(InputError, match="over the limit of 8 cells"):
        read(content)


@pytest.mark.parametrize("pack", [bz2.compress, lzma.compress, lambda data: zipped({"a": data})])
def test_what_an_archive_unpacks_to_is_limited(read, monkeypatch, pack):
    monkeypatch.setattr(limits, "MAX_TEXT_BYTES", 10_000)
    with pytest.raises(InputError, match="bytes of uncompressed text"):
        read(pack(CSV + b" " * 20_000))


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (lzma.compress(b"RDX3\nX\n\0\0\0\3"), "an R data file"),
        (b"\x89HDF\r\n", "HDF5"),
        (pickle.dumps([1]), "pickle"),
        (b"SQLite format 3\0", "--query"),
        (b"+1 1:0.5 7:1\n-1 2:1 3:1\n", "svmlight"),
        (b"<?xml version='1.0'?><a/>", "XML"),
        (zipped({"a.csv": CSV, "b.csv": CSV}), "zip archive of 'a.csv', 'b.csv'"),
    ],
)
def test_another_format_is_named(read, content, name):
    with pytest.raises(InputError, match=name):
        read(content)


def test_json_keeps_long_ids_and_flattens_records(read):
    text = '{"rows": [{"id": 9007199254740993, "p": {"x": 1.5}, "label": true}, {"p": {"x": 2}}]}'
    dataset = read(text, id_column="id")
    assert (dataset.ids, dataset.schema.names) == (("9007199254740993", ""), ("p.x",))


def test_parquet_categories_and_spark_dates(read, tmp_path):
    frame = pd.DataFrame({"zone": pd.Categorical([30, 10]), "label": [1, 0]})
    ends = pa.array([datetime(9999, 12, 31), datetime(1970, 1, 2)])
    table = pa.Table.from_pandas(frame).append_column("end", ends)
    pq.write_table(table, path := tmp_path / "t", use_deprecated_int96_timestamps=True)
    dataset = read_dataset(path, label="label")
    assert dataset.schema.columns[0].categories == ("10", "30")
    assert dataset.values[:, 1].tolist() == [(date(9999, 12, 31) - date(1970, 1, 1)).days, 1]


def test_arff_by_its_specification(read):
    dataset = read(
        "@relation r % about\n@attribute\tzone\t{1,2,3}\n@attribute region {NA,EU} % America\n"
        "@attribute seen date \"dd/MM/yyyy'T'HH\"\n@attribute flag {0,1}\n@attribute label {n,y}\n"
        "@data\n3,NA,01/02/1970T12,1,y, {2.5}\n1\tEU\t'02/01/1970T00'\t0\tn % it's fine\n"
        "{0 2, 1 ?, 2 ?}, {3}\n"
    )
    assert [column.kind for column in dataset.schema.columns] == [
        "category",
        "category",
        "date",
        "number",
    ]
    np.testing.assert_array_equal(
        dataset.values, [[2, 1, 31.5, 1], [0, 0, 1, 0], [1, np.nan, np.nan, 0]]
    )


@pytest.mark.parametrize(
    "changes",
    [
        {
            "schemas.openxmlformats.org/spreadsheetml/2006": "purl.oclc.org/ooxml/spreadsheetml",
            "schemas.openxmlformats.org/officeDocument/2006": "purl.oclc.org/ooxml/officeDocument",
        },
        {'<c r="B2"': '<c r="B2" s="99"'},
        {'<xf numFmtId="164"': '<xf numFmtId="31"'},
        {"<v>1.5</v>": "<f>3/2</f><v>1.5</v>"},
    ],
    ids=["strict", "style out of range", "built-in date format", "formula"],
)
def test_workbooks_as_other_programs_write_them(read, changes):
    book = Workbook()
    for row in [["seen", "x", "label"], [date(1970, 1, 2), 1.5, 1], [date(1970, 1, 5), 2, 0]]:
        book.active.append(row)
    book.save(file := io.BytesIO())
    archive = zipfile.ZipFile(file)
    parts = {name: archive.read(name).decode() for name in archive.namelist()}
    for old, new in changes.items():
        assert old in "".join(parts.values())
        parts = {name: part.replace(old, new) for name, part in parts.items()}
    assert read(zipped(parts)).values.tolist() == [[1, 1.5], [4, 2]]


@given(
    st.lists(st.text("aé€µ±°ñß—“ ,1", max_size=6), min_size=1, max_size=5),
    st.sampled_from([1, 400]),
    st.sampled_from(["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-32"]),
)
def test_any_usual_encoding_gives_the_text_back(cells, copies, encoding):
    text = "id,é,label\n" + "".join(f"{cell},1\n" for cell in cells) * copies
    assert decode(text.encode(encoding), ReadOptions(), Remarks())[0] == text
