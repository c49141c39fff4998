"""What the dashboard adds to the stock pages."""

from tests.service.harness import dashboard, fetch, status, submit, trials, work


def test_a_browser_follows_a_study_from_before_its_first_trial(page, sqlite_url):
    submit(sqlite_url)
    with dashboard(sqlite_url) as address:
        page.goto(f"{address}/dashboard")
        page.get_by_role("button", name="Reload").wait_for()
        assert page.get_by_role("button", name="Create").count() == 0
        page.get_by_role("status").get_by_text("s: waiting, 0 of 12 trials done").wait_for()

        page.goto(f"{address}/dashboard/studies/1/smartSelection")
        page.get_by_text("Include Infeasible trials").wait_for(timeout=20_000)
        work(sqlite_url)
        page.get_by_role("status").get_by_text("finished, 12 of 12 trials done").wait_for()
        page.goto("about:blank")


def test_trials_beyond_a_lowered_budget_are_neither_best_nor_shown(sqlite_url):
    submit(sqlite_url)
    work(sqlite_url)
    budget = status(sqlite_url)["best"]["trial"]
    best = max(trials(sqlite_url)[:budget], key=lambda trial: trial.value).number
    with dashboard(sqlite_url) as address:

        def shown(after):
            answer = fetch(f"{address}/api/studies/1?after={after}")[1]
            return [[trial["number"] for trial in answer[key]] for key in ("best_trials", "trials")]

        assert shown(0) == [[budget], list(range(12))]
        submit(sqlite_url, trials=budget)
        assert shown(0) == [[best], list(range(budget))]
        assert shown(budget) == shown(12) == [[best], []]
        submit(sqlite_url, trials=12)
        assert shown(budget) == [[budget], list(range(budget, 12))]
