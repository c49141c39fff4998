"""Edge lists as they are really saved."""

import gzip
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from autopu_optuna import InputError
from autopu_optuna.tables import Dataset, Schema, linking, read_dataset, read_rows

GENES = [f"GENE{letter}" for letter in "ABCDEFGHIJKL"]
PAIRS = [*pairwise(GENES[:10]), ("GENEA", "OUTSIDE"), ("OUTSIDE", "GENEK")]
EXPECTED = {frozenset(pair): 1.0 for pair in PAIRS}


def lines(form, pairs=PAIRS):
    return "".join(form.format(*pair) + "\n" for pair in pairs)


def links_of(dataset):
    [at] = dataset.schema.of_kind("links")
    network = dataset.contents[at]
    links = network.links.tocoo()
    ends = zip(links.row, links.col, links.data, strict=True)
    return {frozenset((network.names[a], network.names[b])): float(w) for a, b, w in ends}


@pytest.fixture
def read_links(save):
    table = "gene,known\n" + "".join(f"{gene},{at % 2}\n" for at, gene in enumerate(GENES))

    def read_links(content, name="links.txt"):
        return read_dataset(
            save(table), label="known", id_column="gene", links=[save(content, name)]
        )

    return read_links


BIOGRID = "#BioGRID Interaction ID\tEntrez Gene Interactor A\tEntrez Gene Interactor B\t"
BIOGRID += "Official Symbol Interactor A\tOfficial Symbol Interactor B\tExperimental System\n"
SAVED = {
    "plain.csv": "source,target\n" + lines("{},{}"),
    "no header.tsv": lines("{}\t{}"),
    "string.txt": "protein1 protein2 combined_score\n" + lines("{} {} 700"),
    "biogrid.tab3.txt": BIOGRID + lines("103\t6416\t2318\t{}\t{}\tTwo-hybrid"),
    "network.sif": lines("{}\tpp\t{}"),
    "spaces.sif": lines("{} pp {}") + "GENEL\n",
    "snap.txt": "# Undirected graph\n# Nodes: 12 Edges: 11\n# From\tTo\n" + lines("{}\t{}"),
    "titled.csv": "Interactions of 2024,\n\ngene1,gene2\n" + lines("{},{}"),
    "pandas.csv": ",a,b\n" + "".join(f"{at},{a},{b}\n" for at, (a, b) in enumerate(PAIRS)),
    "both ways.csv": "from,to\n" + lines("{},{}") + lines("{1},{0}") + lines("{},{}"),
    "self links.csv": "from,to\n" + lines("{},{}") + lines("{0},{0}") + "GENEL,GENEL\n",
    "gaps.csv": "from,to\n" + lines("{},{}") + "GENEA,-\nGENEL,-\nGENEB,\n",
    "windows.csv": ("\ufefffrom;to\n" + lines("{};{}")).replace("\n", "\r\n"),
    "packed.tsv.gz": gzip.compress(lines("{}\t{}").encode()),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_saved_form_gives_the_same_network(read_links, name):
    dataset = read_links(SAVED[name], name)
    assert links_of(dataset) == EXPECTED
    assert np.isnan(dataset.values[:, 0]).tolist() == [gene == "GENEL" for gene in GENES]
    assert any(f"has {len(PAIRS)} links" in note for note in dataset.notes)


def test_a_pair_counts_by_its_strongest_line_and_weights_have_no_unit(read_links):
    found = links_of(read_links("a,b,score\nGENEA,GENEB,200\nGENEB,GENEA,400\nGENEB,GENEC,800\n"))
    assert found == {frozenset(GENES[:2]): 0.5, frozenset(GENES[1:3]): 1.0}


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        (str.lower, "genea"),
        (lambda name: f"{name}.12", "GENEA.12"),
        (lambda name: f"9606.{name}", "9606.GENEA"),
        (lambda name: f"ENSP{sum(map(ord, name))}", "ENSP"),
    ],
)
def test_ids_that_barely_match_are_refused_with_examples_of_both(read_links, change, shown):
    with pytest.raises(InputError, match="Ids must match") as refused:
        read_links("from,to\n" + lines("{},{}", [map(change, pair) for pair in PAIRS]))
    assert "'GENEA'" in str(refused.value)
    assert shown in str(refused.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n".join(GENES), "one column"),
        ("a,b,weight\n" + lines("{},{},-2"), "is no weight"),
        ("a,b\n" + lines("{0},{0}"), "links no row to another"),
    ],
)
def test_a_file_that_is_no_network_is_refused(read_links, content, message):
    with pytest.raises(InputError, match=message):
        read_links(content)


def test_too_many_ids_are_refused(read_links, monkeypatch):
    monkeypatch.setattr(linking, "MAX_NODES", 11)
    with pytest.raises(InputError, match="12 ids are over the limit of 11"):
        read_links(SAVED["plain.csv"])


@given(st.permutations(PAIRS), st.lists(st.booleans(), min_size=11, max_size=11))
def test_the_order_and_direction_of_the_lines_change_no_digest(pairs, turned):
    def digest(pairs):
        links = pd.DataFrame(pairs, columns=["source", "target"])
        X = pd.DataFrame(index=pd.Index(GENES, name="gene"))
        return Dataset.from_arrays(X, np.arange(12) % 2, links=links).digests()

    changed = [pair[::-1] if turn else pair for pair, turn in zip(pairs, turned, strict=True)]
    assert digest(changed) == digest(PAIRS)


@pytest.mark.parametrize(
    ("header", "form"),
    [
        ("account,device,weight", "{},{},2"),
        ("account,device,weight", "{},{},"),
        ("account,device,seen", "{},{},2024-01-31"),
        ("sender_account,receiver_account,amount", "{},{},9.5"),
    ],
)
def test_an_account_is_no_count_and_a_date_no_end(read_links, header, form):
    pairs = PAIRS if "sender" in header else [(g, f"D{n % 3}") for n, g in enumerate(GENES)]
    found = links_of(read_links(f"{header}\n{lines(form, pairs)}"))
    assert found == {frozenset(pair): 1.0 for pair in pairs}


def test_links_beside_a_time_draw_a_warning():
    X, links = pd.DataFrame({"week": range(12)}, index=GENES), pd.DataFrame(PAIRS)
    table = Dataset.from_arrays(X, np.arange(12) % 2, links=links, time="week")
    assert any("Links have no time" in each for each in table.warnings)


def test_a_new_rows_own_links_keep_the_fitted_unit_of_weight(read_links, save):
    schema = read_links("a,b,score\nGENEA,GENEB,200\nGENEB,GENEC,800\n").schema
    own = save("a,b,score\nNEW,GENEB,200\n", "own.csv")
    new = read_rows(save("gene\nNEW\n"), Schema.from_json(schema.to_json()), links=[own])
    assert new.contents[0].links.data.tolist() == [0.25, 0.25]
