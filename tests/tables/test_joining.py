"""Known positives as a list, columns from other files, and queries."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

from autopu_optuna.errors import InputError
from autopu_optuna.tables import ReadOptions, read_dataset, read_rows, source_name

MAIN = "gene,a\nTP53,1.5\nSEPT2,2.5\nodd one,3.5\n007,4.5\n"
MORE = "b;gene;site\n0,5;007;u\n1,5;odd one;v\n9;other;u\n2,5;SEPT2;u\n3,5;TP53;v\n"
WHOLE = (
    "gene,a,b,site,y\nTP53,1.5,3.5,v,1\nSEPT2,2.5,2.5,u,0\nodd one,3.5,1.5,v,1\n007,4.5,.5,u,0\n"
)


@pytest.fixture
def read_parts(save):
    def read_parts(known="TP53\nodd one\n", more=MORE, main=MAIN):
        files = {"known": save(known, "known.txt"), "join": [save(more, "more.csv")]}
        return read_dataset(save(main), id_column="gene", **files)

    return read_parts


@pytest.mark.parametrize(
    "known",
    [
        "TP53\nodd one\n",
        "odd one\r\n\r\n TP53 \r\nTP53".encode("utf-16"),
        "Gene\nTP53\nodd one\n",
        "# from the paper\nsymbol\nTP53\nodd one\n",
        "TP53, odd one",
        "TP53\nodd\xa0one\n",
        "year,gene\n2001,TP53\n2002,odd one\n",
        '"","x"\n"1","TP53"\n"2","odd one"\n',
        '["TP53", "odd one"]',
    ],
)
def test_parts_give_the_whole(read, read_parts, known):
    dataset = read_parts(known)
    assert dataset.digests() == read(WHOLE, "y", id_column="gene").digests()
    assert "2 of 2 ids in 'known.txt' matched." in dataset.notes
    assert not dataset.warnings


@pytest.mark.parametrize(
    ("cell", "why"),
    [("sept2", "only in case"), ("2-Sep", "date"), ("2024-09-02", "date"), ("7", "number")],
)
def test_near_misses_are_explained_and_not_joined(read_parts, cell, why):
    dataset = read_parts(f"TP53\n{cell}\n")
    assert dataset.labelled.sum() == 1
    assert dataset.warnings[0].startswith("1 of 2 ids")
    assert why in dataset.warnings[0]
    dataset = read_parts(more=f"gene,b\nTP53,1\n{cell},2\n")
    assert np.isnan(dataset.values[:, 1]).tolist() == [False, True, True, True]
    assert why in dataset.warnings[0]


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"known": "tp53\n"}, "0 of 1 id in 'known.txt' matched.*only in case"),
        ({"known": ""}, "known.txt.*empty"),
        ({"known": MAIN}, "lists every row"),
        ({"more": MORE + "7;TP53;u\n"}, "'more.csv' has the id 'TP53' in row 6 and again in row 7"),
        ({"more": "name,b\nx,1\ny,2\n"}, "'more.csv' has no column 'gene'"),
        ({"more": "gene,b\nx,1\ny,2\n"}, "0 of 4 rows matched"),
        ({"more": "gene\tb\n007\t1,234\nTP53\t7\n"}, "column 'b', row 2 of 'more.csv'"),
    ],
)
def test_bad_parts(read_parts, parts, message):
    with pytest.raises(InputError, match=message):
        read_parts(**parts)


@pytest.mark.parametrize(
    ("options", "message"),
    [({}, "either --label"), ({"known": "k", "label": "a"}, "either"), ({"known": "k"}, "--id")],
)
def test_options_that_do_not_go_together(save, options, message):
    with pytest.raises(InputError, match=message):
        read_dataset(save(MAIN), **options)


def test_repeats_multiply_no_row(read_parts):
    dataset = read_parts(more=MORE + "3,5;TP53;v\n", main=MAIN + "TP53,9\n")
    assert dataset.values[:, 1].tolist() == [3.5, 2.5, 1.5, 0.5, 3.5]


def test_a_typed_file_and_a_shared_column(read_parts):
    more = pd.DataFrame({"gene": ["007", "TP53"], "a": [1, 2], "n": [5, 6]}).to_parquet()
    dataset = read_parts(more=more)
    assert dataset.schema.names == ("a", "a (2)", "n")
    np.testing.assert_array_equal(dataset.values[:, 2], [6, np.nan, np.nan, 5])
    assert read_parts(more=MAIN).schema.names == ("a",)


def test_gaps_that_give_the_label_away(read_parts):
    rows = [f"g{n},{n * 7 % 11}.5\n" for n in range(40)]
    known = "".join(f"g{n}\n" for n in range(10))
    dataset = read_parts(known, "gene,b\n" + "".join(rows[:10]), "gene,a\n" + "".join(rows))
    assert dataset.warnings[-1].startswith("These give the label away")


def test_new_rows_are_joined_too(read_parts, save):
    dataset = read_parts()
    rows = read_rows(save(MAIN), dataset.schema, join=[save(MORE, "more.csv")], keep=["b"])
    np.testing.assert_array_equal(rows.values, dataset.values)
    assert rows.kept == {"b": ("3,5", "2,5", "1,5", "0,5")}
    with pytest.raises(InputError, match="give --join here too"):
        read_rows(save(MAIN), dataset.schema)


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    is_sqlite = request.param == "sqlite"
    url = f"sqlite:///{tmp_path}/d.db" if is_sqlite else request.getfixturevalue("postgres_url")
    engine = sa.create_engine(
        url.replace("postgresql:", "postgresql+psycopg2:"), poolclass=sa.NullPool
    )
    with engine.begin() as connection:
        connection.exec_driver_sql("CREATE TABLE t (gene text, a numeric, seen date, y boolean)")
        rows = "('007', 1.234, '1970-01-02', true), ('b', NULL, '1970-01-03', NULL)"
        connection.exec_driver_sql(f"INSERT INTO t VALUES {rows}")
    return url


def queried(url, query):
    return read_dataset(url, label="y", id_column="gene", reading=ReadOptions(query=query))


def test_a_query_reads_and_cannot_write(database):
    for query in ("DELETE FROM t", "DELETE FROM t RETURNING *", "SELECT 1; COMMIT; DELETE FROM t"):
        with pytest.raises(InputError, match="one SELECT"):
            queried(database, query)
    dataset = queried(database, "SELECT * FROM t WHERE gene NOT LIKE '%:x' ORDER BY gene;")
    assert (dataset.ids, dataset.labelled.tolist()) == (("007", "b"), [True, False])
    np.testing.assert_array_equal(dataset.values, [[1.234, 1], [np.nan, 2]])


def test_an_sqlite_file_goes_by_its_path_and_is_not_created(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "d.db")) as connection:
        connection.execute("CREATE TABLE t AS VALUES ('a', 1.5, 1), ('b', 2.5, 0)")
    query = "SELECT column1 AS gene, column2, column3 AS y FROM t"
    assert queried(path, query).values.tolist() == [[1.5], [2.5]]
    with pytest.raises(InputError, match="no file"):
        queried(f"sqlite:///{tmp_path}/absent.db", query)


@pytest.mark.parametrize("query", ["SELECT 1", None])
@pytest.mark.parametrize(
    "form",
    [
        "postgresql://autopu:hunter2@{}/postgres",
        "postgresql://autopu:a@hunter2@{}/postgres",
        "postgresql:///autopu:hunter2@{}/postgres",
        "postgresql:/autopu:hunter2@{}/postgres",
        "postgresql://autopu@{}/postgres?password=hunter2",
        "mysql://autopu:hunter2@{}/postgres",
    ],
)
def test_no_error_shows_the_password(postgres, form, query):
    url = form.format(f"{postgres.host}:{postgres.port}")
    with pytest.raises(InputError) as raised:
        queried(url, query)
    assert "hunter2" not in f"{raised.value} {raised.value.__cause__} {source_name(url)}"
