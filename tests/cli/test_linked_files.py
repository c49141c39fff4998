"""Links and gathered rows are stored with the study."""

import json

import pandas as pd

from tests.made_up import network


def test_a_worker_needs_no_file_and_an_update_takes_new_links(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, links, terms, y = network()
    X.assign(known=y & (X.index < "G100")).to_csv("genes.csv")
    links[:-50].to_csv("links.csv", index=False)
    terms.to_csv("terms.csv", index=False)
    files = ["--links", "links.csv", "--gather", "terms.csv"]
    given = ["genes.csv", "--label", "known", "--id", "gene", *files, "--storage", "genes.db"]
    assert command("submit", *given, "--study", "autopu", "--trials", 4)[0] == 0
    (tmp_path / "links.csv").unlink()
    assert command("worker", "--storage", "genes.db", "--until-idle")[0] == 0
    assert command("export", "--storage", "genes.db", "--out", "first")[0] == 0
    top = pd.read_csv("first/shortlist.csv").gene[:15]
    assert top.isin(X.index[y]).mean() > 0.7

    links.to_csv("links.csv", index=False)
    status, _, error = command("fit", *given, "--workers", 1)
    assert status == 2
    assert "--update" in error
    assert (
        command("fit", *given, "--update", "--trials", 4, "--workers", 1, "--out", "next")[0] == 0
    )
    assert json.loads((tmp_path / "next/summary.json").read_text())["changes"]

    status, _, error = command("predict", "next", "genes.csv", "--gather", "terms.csv")
    assert status == 2
    assert "'links.csv': give --links" in error
    assert command("predict", "next", "genes.csv", *files, "--out", "new.csv")[0] == 0
    assert y[pd.read_csv("new.csv").probability.nlargest(30).index].mean() > 0.7
