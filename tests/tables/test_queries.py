"""A query is one statement that cannot write, and no message shows a URL's password."""

import sqlite3
import traceback
from contextlib import closing
from pathlib import Path, PureWindowsPath

import numpy as np
import pytest

from autopu_optuna.cli import main
from autopu_optuna.errors import InputError
from autopu_optuna.storage.location import locate
from autopu_optuna.tables import ReadOptions, read_dataset
from autopu_optuna.urls import is_url, sqlite_uri

ROWS = "SELECT * FROM (VALUES (1.5, 1), (2.5, 0)) AS rows (a, y)"
SECRET = "hunter2"


def queried(url, query=ROWS):
    return read_dataset(url, label="y", reading=ReadOptions(query=query))


def test_no_statement_writes(postgres, postgres_url):
    postgres.sql("CREATE TABLE t AS SELECT 1 AS a", postgres_url)
    for query in (
        "SELECT 1; COMMIT; SET default_transaction_read_only = off; COMMIT; TRUNCATE t; COMMIT",
        "WITH gone AS (DELETE FROM t RETURNING a) SELECT * FROM gone",
        f"{ROWS}; {ROWS}",
        "",
    ):
        with pytest.raises(InputError, match="one SELECT"):
            queried(postgres_url, query)
        assert postgres.sql("SELECT a FROM t", postgres_url) == [(1,)]
    query = f"{ROWS} WHERE ';$$ %s\\' <> ''; -- the end"
    assert queried(postgres_url, query).values.tolist() == [[1.5], [2.5]]


def test_a_query_takes_the_urls_that_a_storage_takes(postgres, postgres_url):
    for url in (postgres.or_else(postgres, postgres_url), postgres.by_encoded_socket(postgres_url)):
        assert queried(url).values.tolist() == [[1.5], [2.5]]


def test_values_out_of_range_are_gaps(postgres_url):
    dataset = queried(
        postgres_url,
        "SELECT a::numeric, b::date, b::timestamptz AS c, y FROM"
        " (VALUES ('Infinity', 'infinity', 1),"
        " ('-Infinity', '0044-03-15 BC', 0), ('1.5', '1970-01-02 00:00Z', 0),"
        " ('2.5', '1970-01-04 00:00Z', 1), ('NaN', '12000-01-01', 0)) AS rows (a, b, y)",
    )
    gaps = [np.nan] * 3
    np.testing.assert_array_equal(dataset.values, [gaps, gaps, [1.5, 1, 1], [2.5, 3, 3], gaps])
    assert "2 in column 'a', 3 in column 'b', 3 in column 'c'" in dataset.warnings[0]


def test_a_windows_share_is_a_path_that_sqlite_opens(tmp_path):
    share = r"\\server@SSL\lab\a b#.db"
    assert not any(map(is_url, [share, r"\\?\C:\a@b.db", "//server/12:00@lab.db"]))
    assert sqlite_uri(PureWindowsPath(share)) == "file:////server%40SSL/lab/a%20b%23.db"
    assert sqlite_uri(PureWindowsPath(r"C:\a.db")) == "file:///C:/a.db"
    with closing(sqlite3.connect(file := tmp_path / "a b#.db")) as connection:
        connection.execute("CREATE TABLE t AS SELECT 1.5 AS a, 1 AS y UNION SELECT 2.5, 0")
    assert queried(f"/{file}", "SELECT * FROM t").values.tolist() == [[1.5], [2.5]]


@pytest.mark.parametrize(
    "url",
    [
        f"postgresql://u:{SECRET}{'x' * 5000}@127.0.0.1:port/d",
        f"postgresql:///u:{SECRET}",
        f"postgresql//u:{SECRET}",
        f"postgresql:/u:{SECRET}",
        f"postgresql://u%3A{SECRET}@127.0.0.1:1/d",
        f"postgresql://127.0.0.1:1/d?sslmode=require?password={SECRET}",
        Path(f"postgresql://u:{SECRET}@127.0.0.1:1/d"),
    ],
    ids=lambda url: str(url)[:40],
)
@pytest.mark.parametrize("use", [locate, queried])
def test_a_garbled_url_is_refused_without_its_password(url, use):
    with pytest.raises(InputError) as raised:
        use(url)
    assert SECRET not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("command", ["status --storage folder {}", "predict {} table.csv", "{}"])
def test_a_url_in_the_wrong_place_is_not_repeated(command, monkeypatch, capsys):
    url = f"postgresql://u:{SECRET}@127.0.0.1:1/d"
    monkeypatch.setattr("sys.argv", ["autopu", *command.format(url).split()])
    monkeypatch.setattr("autopu_optuna.cli.display.show_logs", lambda: None)
    with pytest.raises(SystemExit):
        main()
    shown = capsys.readouterr().err
    assert "<URL>" in shown
    assert SECRET not in shown
