from functools import partial

import optuna
import pytest
from optuna.storages import RDBStorage

from autopu_optuna.errors import InputError
from autopu_optuna.web.guard import check_exposure
from tests.service.harness import dashboard, fetch, opened, submit, trials, wait_for, work, working
from tests.service.objectives import logged


@pytest.fixture
def stored(sqlite_url):
    submit(sqlite_url)
    return sqlite_url


def test_a_visitor_can_read_and_change_nothing(url):
    submit(url)
    with dashboard(url) as address:
        for method, path in [("DELETE", "1"), ("POST", "1/rename"), ("PUT", "1/note")]:
            assert fetch(f"{address}/api/studies/{path}", method)[0] == 403
        assert fetch(f"{address}/api/studies/1")[1]["name"] == "s"


def test_a_writable_dashboard_obeys_only_its_own_page(stored):
    with dashboard(stored, writable=True) as address:
        study = f"{address}/api/studies/1"
        assert fetch(study, "DELETE", Origin="http://other.invalid")[0] == 403
        assert fetch(study, "DELETE", Origin=address)[0] == 204
        assert fetch(f"{address}/api/studies")[1] == {"study_summaries": []}


def test_a_password_guards_every_page(stored):
    with dashboard(stored, "pä:ss") as address:
        for path in ("/dashboard", "/api/studies"):
            assert fetch(address + path)[0] == 401
            assert fetch(address + path, password="pä")[0] == 401
            assert fetch(address + path, Authorization="Basic ü")[0] == 401
            assert fetch(address + path, password="pä:ss")[0] == 200


def test_without_a_password_only_loopback_names_are_served(stored):
    expected = {"localhost:80": 200, "[::1]": 200, "[::1]:80": 200, "other.invalid": 403}
    with dashboard(stored) as address:
        assert {h: fetch(f"{address}/api/studies", Host=h)[0] for h in expected} == expected


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "other.invalid"])
@pytest.mark.parametrize("password", [None, ""])
def test_any_other_address_demands_a_password(host, password):
    with pytest.raises(InputError, match="AUTOPU_DASHBOARD_PASSWORD"):
        check_exposure(host, password)


@pytest.mark.slow
def test_a_browser_follows_a_live_study(page, postgres_url, gate):
    submit(postgres_url, trials=6)
    with working(postgres_url, objective=partial(logged, gate.log)), dashboard(postgres_url) as at:
        wait_for(gate.evaluations)
        page.goto(f"{at}/dashboard/studies/1/trials")
        listed = page.get_by_role("listitem")
        listed.get_by_text("Running").wait_for()
        assert listed.get_by_text("Waiting").count() == 5
        gate.open()
        listed.get_by_text("Complete").nth(5).wait_for()
        page.goto("about:blank")


@pytest.mark.slow
def test_a_browser_shows_a_finished_conditional_study_with_its_note_and_sorts_it(page, sqlite_url):
    submit(sqlite_url, preset="ga-2")
    work(sqlite_url)
    stored = trials(sqlite_url)
    assert len({frozenset(trial.params) for trial in stored}) > 1
    with dashboard(sqlite_url) as address:
        page.goto(f"{address}/dashboard/studies/1/note")
        page.get_by_role("heading", name="Positive-unlabelled search").wait_for()
        page.goto(f"{address}/dashboard/studies/1/smartSelection")
        page.get_by_role("button", name="UserAttribute recall").click()
        shown = [int(n) for n in page.locator("tbody tr td:first-child").all_inner_texts()]
        page.goto("about:blank")
    recalls = [stored[number].attrs["recall"] for number in shown]
    assert len(recalls) == 12
    assert recalls in (sorted(recalls), sorted(recalls, reverse=True))


def attrs(owner):
    return {attr["key"]: attr["value"] for attr in owner["user_attrs"]}


def test_a_browser_shows_progress_and_says_beforehand_that_it_is_read_only(page, postgres_url):
    name = "<img src=x onerror=alert(1)>"
    submit(postgres_url, name)
    work(postgres_url, name)
    submit(postgres_url, name, trials=900)
    with dashboard(postgres_url) as address:
        page.goto(f"{address}/dashboard")
        card = page.locator("#dashboard").get_by_text(name)
        card.wait_for()
        assert "read-only" in page.get_by_role("note").inner_text()
        assert page.get_by_role("button", name="delete study").count() == 0
        card.click()
        for shown in ("12 of 900 done", "waiting", "F-measure, with unlabelled rows as negative"):
            page.locator("td", has_text=shown).wait_for(timeout=20_000)
        assert "autopu:" not in page.inner_text("body")
        assert page.locator("img[src=x]").count() == 0
        page.goto("about:blank")


def test_a_writable_dashboard_offers_its_buttons(page, stored):
    with dashboard(stored, writable=True) as address:
        page.goto(f"{address}/dashboard")
        page.get_by_role("button", name="delete study").wait_for()
        assert page.get_by_role("button", name="Create").count() == 1
        assert page.get_by_role("note").count() == 0
        page.goto("about:blank")


@pytest.mark.parametrize(
    ("options", "key", "expected"),
    [
        ({}, "generation", [0] * 6 + [1] * 6),
        ({"preset": "bo-1", "trials": 8}, "batch", [0] * 6 + [1, 2]),
        ({"sampler": "random", "batch_size": 5}, "batch", [0] * 5 + [1] * 5 + [2] * 2),
    ],
)
def test_each_trial_has_its_batch(sqlite_url, options, key, expected):
    submit(sqlite_url, **options)
    work(sqlite_url)
    with dashboard(sqlite_url) as address:
        answer = fetch(f"{address}/api/studies/1")[1]
    assert [int(attrs(trial)[key]) for trial in answer["trials"]] == expected


def test_an_idle_poll_walks_no_trial_and_a_change_still_shows(stored, monkeypatch):
    walks, best = [], RDBStorage.get_best_trial
    monkeypatch.setattr(RDBStorage, "get_best_trial", lambda *a: walks.append(1) or best(*a))
    work(stored)
    with dashboard(stored) as address:
        study = f"{address}/api/studies/1"
        first = fetch(study)
        assert fetch(study) == first
        assert len(walks) == 1
        submit(stored, trials=14)
        assert attrs(fetch(study)[1])["trials"] == "12 of 14 done"
        work(stored)
        wait_for(lambda: len(fetch(study)[1]["trials"]) == 14, seconds=30, pause=0.3)


def test_another_programs_study_is_shown_as_it_is(postgres_url):
    submit(postgres_url)
    with opened(postgres_url) as study:
        storage = study.database.optuna_storage()
    optuna.create_study(storage=storage, study_name="other").set_user_attr("owner", "me")
    storage.engine.dispose()
    with dashboard(postgres_url) as address:
        assert attrs(fetch(f"{address}/api/studies/2")[1]) == {"owner": "me"}
        assert fetch(f"{address}/api/studies/3")[0] == 404
