"""A user's folder, with a table that changes and files of checks."""

import json

import pandas as pd

from autopu_optuna import Project
from tests.made_up import frame

# Rows 0 to 24 are labelled, and rows 25 to 44 are the hidden positives.
TABLE = frame(rows=120, positives=45, hidden=20).round(4).assign(name=lambda rows: "G" + rows.name)


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def in_force(project):
    checks = project.checks
    assert checks.id.dropna().is_unique
    return dict(zip(checks.id, checks.result, strict=True))


def history(project):
    """Every entry that is stored, without building a model."""
    return project.add_checks([])[1].entries


class Desk:
    def __init__(self, command, folder):
        self.command, self.folder, self.out = command, folder, folder / "out"
        self.storage, self.has_ids = self.out, True

    @property
    def project(self):
        return Project(self.storage)

    @property
    def summary(self):
        return json.loads((self.out / "summary.json").read_text())

    def arguments(self, verb, table, *more, trials=2):
        file = self.folder / "table.csv"
        (table if self.has_ids else table.drop(columns="name")).to_csv(file, index=False)
        given = [verb, file, "--label", "known", "--storage", self.storage, "--study", "autopu"]
        given += ["--id", "name"] if self.has_ids else []
        given += ["--out", self.out, "--workers", 1] if verb == "fit" else []
        return [*given, "--trials", trials, *more]

    def fit(self, table, *more, **options):
        """Returns all that the command said."""
        return self._run(0, self.arguments("fit", table, *more, **options))

    def submit(self, table, *more):
        return self._run(0, self.arguments("submit", table, *more))

    def refusal(self, table, *more):
        return self._run(2, self.arguments("submit", table, *more))

    def _run(self, expected, arguments):
        status, stdout, stderr = self.command(*arguments)
        assert status == expected, stderr
        return stdout + stderr

    def checked(self, results, name="checked.csv", column="name"):
        """Write a file of checks, and return the options that give it."""
        lines = [f"{column},result", *(f"{row},{word}" for row, word in results.items())]
        (self.folder / name).write_text("\n".join(lines) + "\n")
        return "--checked", self.folder / name
