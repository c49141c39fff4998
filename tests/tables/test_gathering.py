"""Several rows for each id, cells that list terms, and vectors."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from autopu_optuna import InputError
from autopu_optuna.tables import Dataset, read_dataset, read_rows
from autopu_optuna.tables.contents import TERM_SEPARATOR, places

ACCOUNTS = "account,opened,known\nA1,2024-03-01,1\nA2,2024-03-10,0\nA3,2024-03-20,0\n"
PAYMENTS = """account,day,amount,shop
A1,2024-02-01,10.5,bakery
A1,2024-02-20,30,garage
A1,2024-03-05,500,casino
A2,2024-03-10,7,bakery
A2,2024-03-08,1,bakery
A9,2024-01-01,3,garage
"""


def feature(table, schema, name):
    """Its numbers, or each row's set of terms."""
    at = schema.names.index(name)
    if schema.columns[at].kind != "set":
        return [None if np.isnan(value) else value for value in table.values[:, at]]
    cells = [*table.contents[at], ""]
    return [set(filter(None, cells[p].split(TERM_SEPARATOR))) for p in places(table.values[:, at])]


@pytest.fixture
def gather(save):
    def gather(content=PAYMENTS, name="payments.csv", table=ACCOUNTS, **options):
        files = [save(content, name)]
        return read_dataset(
            save(table), label="known", id_column="account", gather=files, **options
        )

    return gather


def test_numbers_dates_and_categories_are_summed_up(gather):
    table = gather()
    expected = {
        "number of rows": [3, 2, 0],
        "sum of amount": [540.5, 8, 0],
        "least amount": [10.5, 1, None],
        "greatest amount": [500, 7, None],
        "days since last day": [5, 0, None],
        "shop": [{"bakery", "garage", "casino"}, {"bakery"}, set()],
        "number of different shop": [3, 1, 0],
    }
    assert {name: feature(table, table.schema, name) for name in expected} == expected


def test_the_note_counts_only_the_rows_that_have_an_owner(gather):
    assert "Gathered 5 rows from 'payments.csv' for 2 of the table's 3." in gather().notes


def test_with_a_time_nothing_later_reaches_a_row_in_the_fit_or_among_new_rows(gather, save):
    table = gather(time="opened")
    new = read_rows(save(ACCOUNTS), table.schema, gather=[save(PAYMENTS, "later.csv")])
    for rows in (table, new):
        assert feature(rows, table.schema, "sum of amount") == [40.5, 8, 0]
        assert feature(rows, table.schema, "shop")[0] == {"bakery", "garage"}
        assert feature(rows, table.schema, "days since last day") == [10, 0, None]


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9), st.integers(1, 99)), max_size=25),
    st.lists(st.integers(0, 9), min_size=2, max_size=2),
)
def test_a_sum_up_to_a_time_is_that_of_the_plain_filter(events, times):
    events = pd.DataFrame([*events, (0, 0, 1000), (2, 1, 2)], columns=["id", "week", "amount"])
    events["id"], events["amount"] = "A" + events["id"].astype(str), events["amount"] + 0.5
    X = pd.DataFrame({"week": [*times, 10]}, index=pd.Index(["A0", "A1", "A2"], name="id"))
    table = Dataset.from_arrays(X, [1, 0, 0], gather=events, time="week")
    expected = [
        events.amount[(events["id"] == name) & (events.week <= week)].sum()
        for name, week in X.week.items()
    ]
    assert feature(table, table.schema, "sum of amount") == expected


def test_with_a_time_two_columns_of_dates_are_refused(gather):
    content = "account,sent,paid\nA1,2024-01-01,2024-05-01\nA2,2024-01-02,2024-01-09\n"
    with pytest.raises(InputError, match="Give the file one column 'opened'"):
        gather(content, time="opened")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("sets.gmt", "GO:1\tfirst\tA1\tA2\nGO:2\tsecond\tA1\n"),
        ("pairs.tsv", "term\taccount\nGO:1\tA1\nGO:2\tA1\nGO:1\tA2\nGO:1\tA2\n"),
        (
            "terms.gaf",
            "!gaf-version: 2.2\n"
            + "".join(
                f"UniProtKB\tP{at}\t{gene}\t{how}\t{term}\tPMID:1\tIDA\t\tP\t\t\tprotein\ttaxon:9606"
                "\t20240101\tUniProt\t\t\n"
                for at, (gene, how, term) in enumerate(
                    [
                        ("A1", "enables", "GO:1"),
                        ("A1", "enables", "GO:2"),
                        ("A2", "enables", "GO:1"),
                        ("A3", "NOT|enables", "GO:1"),
                    ]
                )
            ),
        ),
    ],
)
def test_gene_sets_in_any_form_give_the_same_terms(gather, name, content):
    table = gather(content, name)
    assert feature(table, table.schema, "term") == [{"GO:1", "GO:2"}, {"GO:1"}, set()]


def test_gathered_ids_in_another_case_are_refused(gather):
    with pytest.raises(InputError, match=r"ids such as 'A1'.*the file has 'a1'"):
        gather(PAYMENTS.replace("A", "a"))


@pytest.mark.parametrize(
    "write", [";".join, " | ".join, ",".join, " ".join, str, lambda terms: f"{{{','.join(terms)}}}"]
)
def test_a_cell_that_lists_terms_is_a_set_and_is_not_cut_into_words(write):
    rng = np.random.default_rng(0)
    sets = [
        [f"GO:{n:07d}" for n in rng.choice(30, 1 + row % 4, replace=False)] for row in range(90)
    ]
    table = Dataset.from_arrays(pd.DataFrame({"terms": map(write, sets)}), np.arange(90) % 2)
    assert feature(table, table.schema, "terms") == [*map(set, sets)]


@pytest.mark.parametrize("form", ["lists", "parquet", "json text", "numpy text"])
def test_a_column_of_vectors_gives_their_numbers(form, tmp_path):
    vectors = np.random.default_rng(0).normal(size=(30, 20)).round(3)
    write = {"json text": lambda v: str(v.tolist()), "numpy text": str}.get(form, list)
    frame = pd.DataFrame({"embedding": map(write, vectors), "known": np.arange(30) % 2})
    if form == "lists":
        table = Dataset.from_arrays(frame[["embedding"]], frame.known)
    else:
        path = tmp_path / "table"
        (frame.to_parquet if form == "parquet" else frame.to_csv)(path, index=False)
        table = read_dataset(path, label="known")
    np.testing.assert_array_equal(table.values, vectors)


def test_a_fingerprint_gives_its_bits_and_one_of_another_length_is_refused(read):
    bits = np.random.default_rng(0).integers(2, size=(30, 64))
    rows = ["".join(map(str, row)) + f",{at % 2}\n" for at, row in enumerate(bits)]
    np.testing.assert_array_equal(read("".join(["bits,label\n", *rows])).values, bits)
    with pytest.raises(InputError, match="has 63 numbers, where a vector has 64"):
        read("".join(["bits,label\n", *rows, rows[0][1:]]))


def test_paths_in_a_tree_are_categories():
    paths = [f"trunk {n % 3}|branch {n % 12}" + f"|leaf {n}" * (n % 5 > 1) for n in range(120)]
    table = Dataset.from_arrays(pd.DataFrame({"path": paths * 5}), np.arange(600) % 2)
    assert table.schema.columns[0].kind == "category"


@pytest.mark.parametrize("role", ["drop", "categorical"])
def test_a_date_that_is_no_feature_still_keeps_the_future_out(gather, save, role):
    table = gather(time="opened", **{role: ["day"]})
    new = read_rows(save(ACCOUNTS), table.schema, gather=[save(PAYMENTS, "later.csv")])
    assert "days since last day" not in table.schema.names
    for rows in (table, new):
        assert feature(rows, table.schema, "sum of amount") == [40.5, 8, 0]


def test_a_time_that_counts_the_lines_keeps_the_future_out(gather):
    content = "account,step,amount\n" + "".join(f"A{1 + n % 2},{n},1.5\n" for n in range(40))
    table = gather(content, table="account,step,known\nA1,3,1\nA2,9,0\nA3,5,0\n", time="step")
    assert feature(table, table.schema, "number of rows") == [2, 5, 0]


def test_a_later_second_date_is_refused_by_name(gather):
    content = "account,opened,refund\nA1,2024-01-01,2024-05-01\nA2,2024-01-02,2024-01-09\n"
    with pytest.raises(InputError, match="'refund' has dates later"):
        gather(content, time="opened")


def test_rows_without_a_time_are_left_out_with_a_warning(gather):
    table = gather(PAYMENTS + "A1,,4,bakery\n", time="opened")
    assert any("Left out 1 row of 'payments.csv'" in each for each in table.warnings)


def test_recency_beside_a_numbered_time_does_not_depend_on_other_new_rows(gather, save):
    accounts = "account,week,known\nA1,3,1\nA2,9,0\nA3,5,0\n"
    own = "account,week,day\nA1,1,2024-01-02\n"
    table = gather(own + "A2,3,2024-01-20\n", table=accounts, time="week")
    new = read_rows(save(accounts), table.schema, gather=[save(own, "own.csv")])
    assert feature(new, table.schema, "days since last day")[0] == 18


@pytest.mark.parametrize("time", [None, "opened"])
def test_new_rows_may_have_nothing_to_gather(gather, save, time):
    schema, empty = gather(time=time).schema, save("account,day,amount,shop\n", "none.csv")
    new = read_rows(save(ACCOUNTS), schema, gather=[empty])
    assert feature(new, schema, "number of rows") == [0, 0, 0]


def test_features_of_two_files_are_named_after_them(save):
    files = [save(PAYMENTS, name) for name in ("card.csv", "cash.csv")]
    table = read_dataset(save(ACCOUNTS), label="known", id_column="account", gather=files)
    assert {"shop in card.csv", "shop in cash.csv"} <= set(table.schema.names)
