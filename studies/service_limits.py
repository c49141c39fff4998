"""The soak's checks of size: many studies, and a long one."""

from studies.markdown import Row
from tests.browser import browser_page
from tests.postgres import Postgres
from tests.service import harness


def many_studies(server: Postgres, count: int) -> Row:
    url, seen = server.new_database(), []
    harness.submit(url, "0", trials=2)
    with harness.working(url, None):
        for number in range(count):
            harness.submit(url, str(number), trials=2)
            harness.wait_until_finished(url, str(number))
            # The least of a few looks, because the server takes a moment to notice a goodbye.
            seen.append(min(server.connections(url) for _ in range(3)))
    found = f"{seen[0]} after the first, {seen[-1]} after the last, at most {max(seen)}"
    return {"check": f"connections over {count} studies", "found": found, "passed": max(seen) <= 2}


def large_study(server: Postgres, count: int) -> Row:
    url = server.new_database()
    harness.submit(url, preset="ga-2", population=101, trials=count)
    harness.work(url, runners=2)
    with harness.dashboard(url) as address, browser_page() as (page, errors):
        page.goto(f"{address}/dashboard/studies/1")
        points = page.locator("#plot-history .scatterlayer .point")
        points.first.wait_for(state="attached", timeout=180_000)
        drawn = points.count()
    return {
        "check": f"{count:,} GA trials in Chromium",
        "found": f"{drawn:,} points in the history plot, {len(errors)} script errors",
        "passed": drawn == count and not errors,
    }
