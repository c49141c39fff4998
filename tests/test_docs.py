"""The manual's examples run, and its links lead somewhere."""

import doctest
import importlib
import re
import shlex
from pathlib import Path

import pytest

import autopu_optuna

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")), ROOT / "CHANGELOG.md"]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# Other pages' commands need a server or a user's file, and have tests of their own.
GUIDES = [ROOT / "docs/tutorial.md", *(ROOT / "docs/guides").glob("*.md")]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text()], ids=lambda page: page.name
)
def test_a_pages_examples_run_in_order(page, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    names, ran = {}, 0
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            ran += 1
        elif language == "sh" and page in GUIDES:
            for line in code.splitlines():
                status, _, errors = command(*shlex.split(line)[1:])
                assert status == 0, errors
    assert ran == page.read_text().count("```python")  # An indented block would go unrun.


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    def exists(file, heading):
        target = page.parent / file if file else page
        if not (target.exists() and heading):
            return target.exists()
        titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
        return heading in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]

    links = re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text())
    assert [link for link in links if not exists(*link)] == []


def test_the_reference_lists_every_public_name():
    reference = (ROOT / "docs/reference.md").read_text()
    assert [name for name in autopu_optuna.__all__ if f"`{name}`" not in reference] == []


@pytest.mark.parametrize("module", ["estimator", "learners.estimators"])
def test_docstring_examples(module):
    result = doctest.testmod(importlib.import_module(f"autopu_optuna.{module}"))
    assert result.attempted
    assert not result.failed
