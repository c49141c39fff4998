import shutil

import pytest

from tests.browser import browser_page, chromium
from tests.programs import need


@pytest.fixture
def sqlite_url(tmp_path):
    return str(tmp_path / "a {b} 100%41?#")


@pytest.fixture(params=["sqlite", "postgres"])
def url(request):
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture(scope="module")
def page():
    need(chromium(), "Chromium")
    with browser_page() as (opened, errors):
        yield opened
    assert not errors


@pytest.fixture(scope="session")
def compose():
    return need(shutil.which("docker-compose"), "docker-compose")


class Gate:
    """Holds the `logged` objective's trials until it opens, and counts their evaluations."""

    def __init__(self, folder):
        self.log, self._hold = folder / "evaluations", folder / "hold"
        self.log.touch()
        self._hold.touch()

    def open(self):
        self._hold.unlink(missing_ok=True)

    def close(self):
        self._hold.touch()

    def evaluations(self):
        return self.log.read_text().splitlines()


@pytest.fixture
def gate(tmp_path):
    yield (made := Gate(tmp_path))
    made.open()
