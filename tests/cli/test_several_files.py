import pandas as pd

from tests.made_up import blobs


def test_parts_give_the_shortlist_and_the_predictions_of_the_whole(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, s = blobs()[:2]
    whole = pd.DataFrame(X).add_prefix("x").rename("g{}".format).rename_axis("gene")
    whole.assign(label=s.astype(int)).to_csv("whole.csv")
    whole.iloc[:, :1].to_csv("first.csv")
    whole.iloc[::-1, 1:].to_csv("second.tsv", sep="\t")
    (tmp_path / "known.txt").write_text("\n".join(whole.index[s == 1]))
    search = ("--id", "gene", "--trials", 2, "--workers", 1, "--out")
    parts = ("first.csv", "--join", "second.tsv")
    assert command("fit", "whole.csv", "--label", "label", *search, "a")[0] == 0
    assert command("fit", *parts, "--known", "known.txt", *search, "b")[0] == 0
    assert pd.read_csv("a/shortlist.csv").equals(pd.read_csv("b/shortlist.csv"))
    status, predictions, _ = command("predict", "b", *parts, "--keep", "x1")
    assert (status, predictions.split()[0]) == (0, "gene,probability,predicted,x1")
    assert predictions == command("predict", "a", "whole.csv", "--keep", "x1")[1]
    assert command("predict", "b", *parts, "--out", "first.csv")[0] == 2
