"""Files as other programs export them: references, gene sets, workbooks and statistics files."""

import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from openpyxl import Workbook
from pyarrow import feather

from autopu_optuna.errors import InputError
from autopu_optuna.tables import ReadOptions, read_dataset, read_rows
from autopu_optuna.tables.sources import read_table


@pytest.fixture
def cells(save):
    def cells(content, **options):
        table = read_table(save(content), ReadOptions(**options), ["label"])
        return {name: table.text(at).to_pylist() for at, name in enumerate(table.names)}

    return cells


def zipped(parts):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


RIS = """Provider: "a library"

TY  - JOUR
T1  - Bees in
towns
AU  - Roe, A.
AU  - Poe, B.
AB  - Aim: count.
AB  - Found: many.
KW  - bees
PY  - 2019/05/01/
JO \xa0\u2013 Hive
N1  - included
DO  - https://doi.org/10.1000/b.1
ER  -

TY  - BOOK
TI  - Wasps
ER  -
"""
PUBMED = """
PMID- 101
DP  - 2019 May
TI  - Bees in
      towns
LID - S01 [pii]
LID - 10.1000/b.1 [doi]
AB  - Aim: count.
      Found: many.
FAU - Roe, Ann
AU  - Roe, A.
AD  - A place,
      far away
AU  - Poe, B.
JT  - Hive
OT  - bees

PMID- 102
TI  - Wasps"""
WEB_OF_SCIENCE = """\ufeffFN An export
VR 1.0
PT J
AU Roe, A.
   Poe, B.
TI Bees in
   towns
SO Hive
DE bees
AB Aim: count.
   Found: many.
PY 2019
DI 10.1000/b.1
UT WOS:01
ER

PT B
TI Wasps
UT WOS:02
ER

EF"""


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        (RIS, ["10.1000/b.1", "Wasps"]),
        (PUBMED, ["101", "102"]),
        (WEB_OF_SCIENCE, ["WOS:01", "WOS:02"]),
    ],
    ids=["RIS", "PubMed", "Web of Science"],
)
def test_references_are_a_table(cells, text, ids):
    found = cells(text.replace("\n", "\r\n"))
    del found["type"]
    assert found == {
        "id": ids,
        "title": ["Bees in towns", "Wasps"],
        "abstract": ["Aim: count. Found: many.", ""],
        "keywords": ["bees", ""],
        "authors": ["Roe, A.; Poe, B.", ""],
        "year": ["2019", ""],
        "journal": ["Hive", ""],
        "doi": ["10.1000/b.1", ""],
    }


def test_one_export_labels_another(save):
    known = save(RIS[RIS.index("TY  - BOOK") :], "included.ris")
    dataset = read_dataset(save(RIS), id_column="id", known=known, text=["title"])
    assert dataset.labelled.tolist() == [False, True]


def test_references_that_are_cut_short_are_refused(cells):
    with pytest.raises(InputError, match="1 of its 2 references"):
        cells(RIS.removesuffix("ER  -\n"))


def test_a_reference_in_a_cell_is_a_cell(cells):
    assert cells('label,note\n1,"see\nPMID- 7\n"\n0,x\n')["label"] == ["1", "0"]


GMT = "Repair\thttp://x\tA\tB\t\nGrowth, early\t\tB\tC\n"


def gaf(*rows):
    return "".join(f"DB\tP{g}\t{g}\t{how}\t{term}" + "\tx" * 12 + "\n" for g, how, term in rows)


@pytest.fixture
def positives(save):
    def positives(content, name, known_set=None, prefix=""):
        main = save("gene,x\n" + "".join(f"{prefix}{g},{ord(g) % 3}.5\n" for g in "ABCD"))
        known = save(content, name)
        dataset = read_dataset(main, id_column="gene", known=known, known_set=known_set)
        return "".join(np.array([*"ABCD"])[dataset.labelled])

    return positives


def test_a_set_is_chosen_by_name(positives):
    assert positives(gzip.compress(GMT.encode()), "s.gmt.gz", "Growth, early") == "BC"
    assert positives(GMT, "s.gmt", "*") == "ABC"
    assert positives(GMT.split("\n")[0], "s.gmt") == "AB"
    with pytest.raises(InputError, match=r"several sets.*--set one of 'Repair', 'Growth, early'"):
        positives(GMT, "s.gmt")
    with pytest.raises(InputError, match=r"no set 'growth early'.*one of 'Growth, early'"):
        positives(GMT, "s.gmt", "growth early")
    with pytest.raises(InputError, match="leave out --set"):
        positives("A\nB\n", "s.txt", "Repair")


@pytest.mark.parametrize(("header", "prefix"), [("!gaf-version: 2.2\n", ""), ("", "P")])
def test_annotations_that_say_not_are_no_positives(positives, header, prefix):
    text = header + gaf(("A", "enables", "GO:1"), ("B", "NOT|enables", "GO:1"), ("C", "", "GO:1"))
    assert positives(text, "a.txt", prefix=prefix) == "AC"
    assert positives(text + gaf(("D", "enables", "GO:2")), "a.txt", "GO:2", prefix) == "D"


def workbook(first, second):
    """The cells A2 and A3 are given as XML. openpyxl asks for a calculation, as XlsxWriter does."""
    book = Workbook()
    for row in [["x", "label"], [77, 1], [88, 0]]:
        book.active.append(row)
    book.save(file := io.BytesIO())
    archive = zipfile.ZipFile(file)
    parts = {name: archive.read(name).decode() for name in archive.namelist()}
    return zipped(
        {n: p.replace("<v>77</v>", first).replace("<v>88</v>", second) for n, p in parts.items()}
    )


def test_a_formula_filled_down_has_its_results(cells):
    first = '<f t="shared" ref="A2:A3" si="0">B2*5</f><v>5</v>'
    assert cells(workbook(first, '<f t="shared" si="0"/><v>0</v>'))["x"] == ["5", "0"]


def test_zeros_that_await_a_calculation_are_no_results(cells):
    with pytest.raises(InputError, match="A2 has no saved result"):
        cells(workbook("<f>B2+5</f><v>0</v>", "<f>B3+5</f><v>0</v>"))


def test_a_workbook_whose_zip_headers_disagree(cells):
    content = bytearray(workbook("<v>1</v>", "<v>2</v>"))
    content[zipfile.ZipFile(io.BytesIO(content)).getinfo("xl/workbook.xml").header_offset + 10] ^= 1
    assert cells(bytes(content))["x"] == ["1", "2"]


@pytest.mark.parametrize(
    "names", [["licenses.csv"], ["./t.csv"], ["readme.csv"], ["licenses.csv", "LICENSE", "a/.x"]]
)
def test_a_zips_only_table_is_read_whatever_its_name(cells, names):
    parts = dict.fromkeys(names, "") | {names[0]: "x,label\n3,1\n4,0\n"}
    assert cells(zipped(parts))["x"] == ["3", "4"]


def test_decimal_commas_are_no_separators(cells):
    text = "".join(f"shop;-{n},50;EUR\n" for n in range(9)) + "No more rows, as of today\n"
    assert cells(text, header=0)["column 2"][:2] == ["-0,50", "-1,50"]


def test_categories_as_polars_writes_them(cells):
    words = pa.array(["u", "v"], pa.string_view())
    site = pa.DictionaryArray.from_arrays(pa.array([1, None, 0], pa.uint32()), words)
    feather.write_feather(pa.table({"site": site}), file := io.BytesIO(), "uncompressed")
    assert cells(file.getvalue()) == {"site": ["v", "", "u"]}


def test_a_saved_index_is_a_column(cells):
    frame = pd.DataFrame({"label": [1, 0]}, index=["a", "b"])
    for orient in ("split", "columns"):
        assert cells(frame.to_json(orient=orient)) == {"index": ["a", "b"], "label": ["1", "0"]}
    frame.index = pd.RangeIndex(10, 14, 2, name="plot")
    assert cells(frame.to_parquet()) == {"label": ["1", "0"], "plot": ["10", "12"]}


@pytest.mark.parametrize("write", [pyreadstat.write_sav, pyreadstat.write_dta])
def test_new_codes_are_read_as_the_fitted_ones_were(tmp_path, write):
    labels = {"site": {1: "Hill", 2: "Lake", 3: "Town"}, "mood": {1: "Low", 5: "High"}}

    def saved(site, mood):
        frame = pd.DataFrame({"site": site, "mood": mood, "label": [1, 0, 0]})
        write(frame, path := tmp_path / "file", variable_value_labels=labels)
        return path

    schema = read_dataset(saved([1, 2, 3], [1, 3, 5]), label="label").schema
    rows = read_rows(saved([3, 4, 1], [5, 5, 1]), schema)
    assert rows.values[[0, 2]].tolist() == [[2, 5], [0, 1]]
    assert "'4' in column 'site'" in rows.warnings[0]


@pytest.mark.parametrize("write", [pyreadstat.write_sav, pyreadstat.write_xport])
def test_a_duration_keeps_its_days(tmp_path, write):
    frame = pd.DataFrame({"stay": np.array([1, 25, np.nan, 49]) * 3600, "label": [1, 0, 0, 1]})
    form = "TIME8" if write is pyreadstat.write_sav else "TIME"
    write(frame, path := tmp_path / "file", variable_format={"stay": form})
    hours = read_dataset(path, label="label").values[:, 0] * 24
    np.testing.assert_allclose(hours, [1, 25, np.nan, 49])


@pytest.mark.parametrize(
    "write",
    [
        pyreadstat.write_sav,
        pyreadstat.write_xport,
        lambda frame, path: frame.to_stata(path, version=114, write_index=False),
    ],
)
def test_a_statistics_file_takes_an_encoding(cells, tmp_path, write):
    write(pd.DataFrame({"town": ["QQQQ", "x"]}), path := tmp_path / "file")
    content = path.read_bytes().replace(b"QQQQ", "Омск".encode("cp1251"))
    assert cells(content, encoding="cp1251") == {"town": ["Омск", "x"]}


@pytest.mark.parametrize("encoding", ["utf-16-le", "shift_jis"])
def test_no_encoding_is_guessed(cells, monkeypatch, encoding):
    monkeypatch.setattr("bs4.dammit._chardet_dammit", lambda data: encoding)  # as if installed
    content = "name,label\n東京、大阪,1\nb,0\n".encode(encoding)
    with pytest.raises(InputError, match="--encoding"):
        cells(content)
    assert cells(content, encoding=encoding)["name"] == ["東京、大阪", "b"]


def test_a_named_encoding_is_never_replaced(cells):
    content = "name,label\né,1\nb,0\n".encode("latin-1")
    assert cells(content, encoding="latin-1")["name"] == ["é", "b"]
    with pytest.raises(InputError, match="not text in utf-8"):
        cells(content, encoding="utf-8")
