import json
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from autopu_optuna.errors import InputError
from autopu_optuna.tables import Dataset, Schema, rows_of

NAN = np.nan


@pytest.fixture
def dataset(read):
    text = "id,x,site,who,label\n007,1.5,n,a,1\nb,,s,a,0\né,3,n,c,0\n"
    return read(text, id_column="id", group="who")


def test_importing_loads_no_file_library():
    code = "import sys, autopu_optuna.tables; print({'pandas', 'pyarrow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_bytes_keep_everything(dataset):
    again = Dataset.from_bytes(dataset.to_bytes())
    assert (again.schema, again.ids, again.notes) == (dataset.schema, dataset.ids, dataset.notes)
    assert again.digests() == dataset.digests()


def test_a_damaged_or_missing_byte_is_noticed_or_changes_nothing(dataset):
    stored = dataset.to_bytes()
    for at in range(len(stored)):
        with pytest.raises(ValueError, match="cannot be read"):
            Dataset.from_bytes(stored[:at])
        # Some bytes of a zip file, such as its dates, are never read.
        with suppress(ValueError):
            again = Dataset.from_bytes(stored[:at] + bytes([stored[at] ^ 1]) + stored[at + 1 :])
            assert again.to_bytes() == stored


@pytest.mark.parametrize("change", [{"ids": ("a",)}, {"values": np.zeros((3, 9))}])
def test_stored_parts_that_do_not_fit_together_are_refused(dataset, change):
    with pytest.raises(ValueError, match="differ in length"):
        Dataset.from_bytes(replace(dataset, **change).to_bytes())


@pytest.mark.parametrize(
    ("part", "change"),
    [
        ("labels", {"labelled": np.array([False, True, False])}),
        ("feature values", {"values": np.zeros((3, 2))}),
        ("ids", {"ids": None}),
        ("groups", {"groups": None}),
    ],
)
def test_digests_name_the_part_that_differs(dataset, part, change):
    differing = replace(dataset, **change).digests().items() - dataset.digests().items()
    assert [name for name, _ in differing] == [part]


@pytest.mark.parametrize("rows", [[0, 2], np.array([True, False, True])])
def test_take(dataset, rows):
    part = dataset.take(rows)
    assert (part.ids, part.groups.tolist()) == (("007", "é"), [0, 1])
    assert (part.values[:, 0].tolist(), part.labelled.tolist()) == ([1.5, 3], [True, False])


@pytest.mark.parametrize(
    "change",
    [
        {"format": 4},
        {"columns": []},
        {"columns": [["x", "tensor", []]]},
        {"columns": [["x", "category", []]]},
        {"columns": [["absent", "number", []]]},
        {"given": "x"},
        {"id_name": []},
    ],
)
def test_a_damaged_schema_is_refused(dataset, change):
    with pytest.raises(ValueError, match="schema cannot be read"):
        Schema.from_json(json.dumps(json.loads(dataset.schema.to_json()) | change))


def test_a_frame_of_every_type():
    frame = pd.DataFrame(
        {
            "float": [1.5, np.inf, NAN],
            "nullable": pd.array([1, None, 3], dtype="Int64"),
            "flag": [True, False, True],
            "text": ["B", None, "a"],
            "codes": pd.Categorical([30, 10, 30]),
            "date": pd.to_datetime(["1970-01-02", None, "1970-01-04"], utc=True),
            "span": pd.to_timedelta([1, None, 2], unit="D"),
            "mixed": [1, "<2", pd.NA],
        }
    )
    dataset = Dataset.from_arrays(frame, ["yes", None, ""])
    expected = [
        [1.5, 1, 1, 1, 1, 1, 1, 1],
        [NAN, NAN, 0, NAN, 0, NAN, NAN, 2],
        [NAN, 3, 1, 0, 1, 3, 2, NAN],
    ]
    np.testing.assert_array_equal(dataset.values, expected)
    np.testing.assert_array_equal(
        rows_of(dataset.schema, frame.iloc[:, ::-1].assign(z=1)).values, expected
    )
    assert dataset.labelled.tolist() == [True, False, False]
    assert frame["float"][1] == np.inf


@pytest.mark.parametrize("s", [[1, 0], [1, -1], [True, False], np.array([1, NAN]), [["y"], ["n"]]])
def test_labels_of_an_array(s):
    assert Dataset.from_arrays([[1], [2]], s).labelled.tolist() == [True, False]


def test_an_array_keeps_its_width_when_a_column_is_left_out():
    schema = Dataset.from_arrays(np.array([[7, 1], [7, 2]]), [1, 0]).schema
    assert rows_of(schema, np.array([[7, 5]])).values.tolist() == [[5]]
    with pytest.raises(InputError, match="expects 2"):
        rows_of(schema, np.array([[5]]))


def test_masked_cells_are_missing():
    X = np.ma.masked_equal([[1, 5], [-999, 6]], -999)
    np.testing.assert_array_equal(Dataset.from_arrays(X, [1, 0]).values, [[1, 5], [NAN, 6]])


@pytest.mark.parametrize(
    ("X", "s", "message"),
    [
        ([1, 2], [1, 0], "rows and columns"),
        ([[1], [2]], [1, 0, 0], "each of the 2 rows"),
        (np.array([[1j], [2]]), [1, 0], "Complex"),
        (np.empty((0, 2)), [], "no positives"),
    ],
)
def test_bad_arrays(X, s, message):
    with pytest.raises(InputError, match=message):
        Dataset.from_arrays(X, s)
