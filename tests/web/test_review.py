"""The review app, through HTTP."""

import csv
import io
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from autopu_optuna import Project
from autopu_optuna.ensemble.reranking import Reranker
from tests.web.papers import MARKUP, Client, fetch, papers, serving, submit


def results(storage):
    checks = Project(storage).checks
    return dict(zip(checks["id"], checks["result"], strict=True))


def eventually(find):
    """For what the ranking's thread does. The tests' own timeout ends a wait in vain."""
    while not (found := find()):
        time.sleep(0.02)
    return found


@pytest.fixture
def url(folder):
    with serving(folder) as url:
        yield url


def test_a_row_has_its_text_kept_cells_and_reasons(url, folder):
    kim = Client(url, "kim")
    top = kim.next()["ready"][0]
    paper = papers().set_index("id").loc[top["name"]]
    texts = {name: text.rstrip(".") for name, text in top["cells"]["texts"]}
    assert texts == {"title": paper.title, "abstract": paper.abstract.rstrip(".")}
    assert top["cells"]["kept"] == [["journal", paper.journal]]
    assert eventually(lambda: kim.find(top["name"])["reasons"])
    assert top["name"] not in set(Project(folder).propose(5)["id"])


def test_a_check_sent_again_is_not_doubled_and_undoes_no_correction(url, folder):
    kim = Client(url, "kim")
    row = kim.find("P005")
    first = kim.decision(row, True)
    kim.post("check", first)
    kim.check(row, None)
    kim.check(row, False, note="on reading it again")
    kim.post("check", first)
    assert [entry["result"] for entry in kim.find("P005")["entries"]] == [True, None, False]
    assert results(folder) == {"P005": False}
    assert kim.get("search?among=checked&query=READING+kim")["total"] == 1


def test_a_delayed_check_does_not_replace_a_later_one_from_another_page(url, folder):
    laptop, phone = Client(url, "kim", "laptop"), Client(url, "kim", "phone")
    delayed = laptop.decision(laptop.find("P005"), True)
    phone.check(phone.find("P005"), False)
    assert laptop.post("check", delayed)["is_disputed"]
    assert results(folder) == {"P005": False}


def test_a_disagreement_is_kept_until_it_is_settled(url, folder):
    kim, lee = Client(url, "kim"), Client(url, "lee")
    kim.check(kim.find("P005"), True)
    assert lee.check(lee.find("P005"), False)["is_disputed"]
    assert kim.check(kim.find("P005"), True, note="still sure")["is_disputed"]
    assert [row["name"] for row in kim.get("search?among=disputed")["rows"]] == ["P005"]
    assert results(folder) == {"P005": True}
    assert not lee.check(lee.find("P005"), False, settles=True)["is_disputed"]
    assert results(folder) == {"P005": False}
    assert len(kim.find("P005")["entries"]) == 4


def test_nobody_withdraws_another_persons_result(url, folder):
    kim, lee = Client(url, "kim"), Client(url, "lee")
    kim.check(kim.find("P005"), True)
    lee.check(lee.find("P005"), False)
    assert not lee.check(lee.find("P005"), None)["is_disputed"]
    assert results(folder) == {"P005": True}


def test_a_row_returns_when_its_page_leaves_or_falls_silent(folder):
    def names(client):
        return {row["name"] for row in client.next()["ready"]}

    with serving(folder) as url, serving(folder, offer_seconds=-1) as url_that_forgets:
        kim, lee = Client(url, "kim"), Client(url, "lee")
        best = names(Client(url_that_forgets, "ann"))
        assert names(kim) == best
        assert not names(lee) & best
        kim.post("leave", {})
        assert names(lee) == best


def test_checks_and_rows_do_not_wait_for_the_ranking(url, monkeypatch):
    started, may_end = threading.Event(), threading.Event()

    def stuck(*arguments):
        started.set()
        may_end.wait()
        raise MemoryError("made up")

    monkeypatch.setattr(Reranker, "rerank", stuck)
    kim = Client(url, "kim")
    try:
        for _ in range(3):
            kim.check(kim.next()["ready"][0], True)
            started.wait()
        progress = kim.next()["progress"]
        assert (progress["hits"], progress["is_behind"]) == ([1, 2, 3], True)
    finally:
        may_end.set()
    assert "made up" in eventually(lambda: kim.next()["progress"]["fault"])
    monkeypatch.undo()
    eventually(lambda: not kim.next()["progress"]["is_behind"])


def test_an_update_during_a_review_moves_no_check(url, folder):
    kim = Client(url, "kim")
    rows = [kim.find(name) for name in ("P005", "P006", "P008")]
    changed = papers(205)[::-1]
    # With so many known, it needs a search, which nobody runs.
    submit(folder, changed.assign(known=(changed.index % 4 == 0) * 1), update=True)
    kim.check(rows[0], True)
    status, refusal = fetch(f"{url}/api/check", kim.decision(rows[2], False))
    assert (status, "labelled positive" in refusal["reason"]) == (400, True)
    eventually(lambda: not kim.next()["progress"]["is_behind"])
    assert kim.get("search?query=P204")["total"] == 0
    submit(folder, changed, update=True)
    eventually(lambda: kim.next() and kim.get("search?query=P204")["total"])
    kim.check(rows[1], False)
    assert results(folder) == {"P005": True, "P006": False}


@pytest.mark.parametrize("backend", ["sqlite", "postgres"])
def test_ten_reviewers_on_two_servers_share_no_row_and_lose_no_check(backend, request):
    storage = request.getfixturevalue("folder" if backend == "sqlite" else "postgres_url")
    if backend == "postgres":
        submit(storage, papers())

    def review(number):
        client, done = Client(urls[number % 2], f"person{number}"), []
        for _ in range(3):
            row = client.next()["ready"][0]
            decision = client.decision(row, row["name"].endswith("5"))
            client.post("check", decision)
            assert fetch(f"{urls[1 - number % 2]}/api/check", decision)[0] == 200
            done.append((row["name"], decision["result"], client.name))
        return done

    with serving(storage) as one, serving(storage) as other, ThreadPoolExecutor(10) as pool:
        urls = one, other
        done = [check for own in pool.map(review, range(10)) for check in own]
    project = Project(storage)
    stored = project.checks[["id", "result", "by"]].itertuples(index=False, name=None)
    assert sorted(stored) == sorted(done)
    assert len(project.result().history.entries) == 30
    assert set(project.checks["round"]) == {1}


def test_bad_requests_say_what_is_wrong_and_store_nothing(url, folder):
    kim = Client(url, "kim")
    good = kim.decision(kim.find("P005"), True)
    for body, headers, status, words in [
        (b"{", {}, 400, "Invalid JSON"),
        (good | {"result": "yes"}, {}, 400, "result"),
        (good | {"row": "P005"}, {}, 400, "row"),
        (good | {"row": "r" + 16 * "0"}, {}, 400, "has no row"),
        (good | {"by": " "}, {}, 400, "name"),
        (good | {"note": "x" * 2001}, {}, 400, "2000"),
        (good | {"note": "\ud800"}, {}, 400, "Invalid JSON"),
        (good | {"project": "other"}, {}, 409, "another project"),
        (kim.decision(kim.find("P010"), False), {}, 400, "labelled positive"),
        (good, {"Content-Type": "text/plain"}, 415, "application/json"),
        (good, {"Origin": "http://other.invalid"}, 403, "Another site"),
    ]:
        answer = fetch(f"{url}/api/check", body, **headers)
        assert (answer[0], words in answer[1]["reason"]) == (status, True), answer
    for path in ("row", "search?among=some", "search?limit=0", "search?query=%ff"):
        assert fetch(f"{url}/api/{path}")[0] == 400
    assert results(folder) == {}


def test_the_exports_have_the_last_check_and_the_given_target(folder):
    with serving(folder, target_recall=0.8) as url:
        assert list(csv.DictReader(io.StringIO(fetch(f"{url}/checks.csv")[1]))) == []
        kim = Client(url, "kim")
        kim.check(kim.find("P007"), True, note=f"=1+1 {MARKUP}")
        [line] = csv.DictReader(io.StringIO(fetch(f"{url}/checks.csv")[1]))
        report = fetch(f"{url}/report.html")[1]
    assert (line["id"], line["result"], line["by"]) == ("P007", "yes", "kim")
    assert line["note"] == f"'=1+1 {MARKUP}"
    assert "Checked 1 and found 1" in report
    assert "test for 80%" in report


def test_the_page_gives_no_count_before_a_signal_or_a_check(tmp_path):
    submit(tmp_path / "study.db", papers().assign(known=lambda rows: (rows.index == 0) * 1))
    with serving(tmp_path / "study.db") as url:
        kim = Client(url, "kim")
        progress = kim.next()["progress"]
        assert progress["left"] is progress["recall"] is None
        kim.check(kim.find("P005"), True)
        assert eventually(lambda: kim.next()["progress"]["left"])
