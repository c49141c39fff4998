"""Confirmed negatives, and bias, time, kept and categorical columns."""

import ast
import graphlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from autopu_optuna import tables
from autopu_optuna.errors import InputError
from autopu_optuna.features.preparer import Preparer
from autopu_optuna.tables import Dataset, Schema, rows_of

TABLE = """id,x,papers,lab,seen,zone,label
a,1.50,10,u,1970-01-02,10,positive
b,2.5,0,v,1970-01-03,20,negative
c,0.5,3,u,1970-01-05,10,
d,4.5,,v,1970-01-09,30,
"""
ROLES = {"negative": ["negative"], "bias": ["papers", "lab"], "time": "seen", "keep": ["x"]}


@pytest.fixture
def dataset(read):
    return read(TABLE, id_column="id", categorical=["zone"], **ROLES)


def test_each_role_is_read_and_stored(dataset):
    for found in (dataset, Dataset.from_bytes(dataset.to_bytes())):
        assert found.schema.names == ("x", "zone")
        assert found.schema.columns[1].categories == ("10", "20", "30")
        assert found.negative.tolist() == [False, True, False, False]
        np.testing.assert_array_equal(found.bias.values, [[10, 0], [0, 1], [3, 0], [np.nan, 1]])
        assert Preparer.fit(found.bias.schema, found.bias.values, found.labelled).width == 3
        assert (found.times.tolist(), found.time_name) == ([1, 2, 4, 8], "seen")
        assert found.time_is_date
        assert found.kept == {"x": ("1.50", "2.5", "0.5", "4.5")}
        assert found.digests() == dataset.digests()


def test_take_keeps_each_role(dataset):
    part = dataset.take([1, 0])
    assert (part.negative.tolist(), part.times.tolist()) == ([True, False], [2, 1])
    assert (part.bias.values[:, 0].tolist(), part.kept) == ([0, 10], {"x": ("2.5", "1.50")})
    assert dataset.take([0, 2]).negative is None


def test_digests_gain_only_what_is_present(read, dataset):
    plain = read(TABLE).digests()
    assert read(TABLE, keep=["x", "label"]).digests() == plain
    assert dataset.digests().keys() - plain.keys() == {"negatives", "bias", "times"}


def test_negatives_beside_blanks_draw_a_warning(read, dataset):
    assert "name it with --negative" in "".join(read(TABLE).warnings)
    assert not dataset.warnings
    assert not read("x,label\n1,yes\n2,no\n").warnings


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"negative": ["no"]}, "--negative: column 'label' has no 'no'"),
        ({"negative": ["negative", ""]}, "no unlabelled rows"),
        ({"negative": ["positive"]}, "no positives"),
        ({"negative": ["positive"], "positive": ["positive"]}, "both"),
        ({"time": "papers"}, "column 'papers', row 5 is no date"),
        ({"time": "lab"}, "'u' in column 'lab', row 2 is no date"),
        ({"bias": ["label"]}, "is the label, so it cannot be --bias"),
        ({"bias": ["lab"], "drop": ["lab"]}, "cannot be --bias"),
        ({"keep": ["zones"]}, "--keep: there is no column 'zones'. Did you mean 'zone'"),
    ],
)
def test_bad_roles(read, roles, message):
    with pytest.raises(InputError, match=message):
        read(TABLE, **roles)


def test_bias_is_not_screened_but_must_vary():
    frame = pd.DataFrame({"x": np.sin(np.arange(40)), "row": np.arange(40), "one": 1})
    dataset = Dataset.from_arrays(frame, np.arange(40) < 10, bias="row")
    assert (dataset.bias.schema.names, dataset.warnings) == (("row",), ())
    with pytest.raises(InputError, match=r"^bias: 'one' is the same in every row"):
        Dataset.from_arrays(frame, np.arange(40) < 10, bias=["one"])


def test_new_rows_may_lack_bias_and_time():
    X = np.array([[5, 0.5, 2001, 3], [6, 1.5, 2002, 4]])
    dataset = Dataset.from_arrays(X, [1, 0], bias=0, time=2, categorical=[3])
    assert (dataset.times.tolist(), dataset.time_is_date) == ([2001, 2002], False)
    schema = Schema.from_json(dataset.schema.to_json())
    for rows in (X, X[:, [1, 3]]):
        assert rows_of(schema, rows).values.tolist() == [[0.5, 0], [1.5, 1]]
    frame = pd.DataFrame(X, columns=list("abcd"))
    schema = Dataset.from_arrays(frame, [1, 0], bias="a", time="c").schema
    assert rows_of(schema, frame[["d", "b"]]).values.tolist() == [[0.5, 3], [1.5, 4]]


@pytest.mark.parametrize("roles", [{"bias": 2}, {"time": [0, 1]}, {"categorical": "a"}])
def test_the_estimator_is_told_of_arguments_not_flags(roles):
    with pytest.raises(InputError, match=f"^{next(iter(roles))}"):
        Dataset.from_arrays([[1, 2], [3, 4]], [1, 0], **roles)
    with pytest.raises(InputError, match="write it as 2024-01-31"):
        Dataset.from_arrays([["01/02/2024"], ["03/04/2024"]], [1, 0])


def test_no_module_imports_itself_by_way_of_others():
    root = Path(tables.__file__).parent
    graph = {}
    for file in root.rglob("*.py"):
        name = ".".join(("autopu_optuna.tables", *file.relative_to(root).with_suffix("").parts))
        nodes = [n for n in ast.walk(ast.parse(file.read_text())) if isinstance(n, ast.ImportFrom)]
        imported = {node.module for node in nodes}
        imported |= {f"{node.module}.{alias.name}" for node in nodes for alias in node.names}
        graph[name.removesuffix(".__init__")] = imported
    order = list(graphlib.TopologicalSorter(graph).static_order())  # raises on a cycle
    assert order.index("autopu_optuna.tables.schema") < order.index("autopu_optuna.tables")
