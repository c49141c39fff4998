import shutil

import pytest

from autopu_optuna.ensemble.resources import Resources
from autopu_optuna.project.project import Project
from autopu_optuna.search.request import Request
from autopu_optuna.storage.location import locate
from autopu_optuna.tables import read_dataset
from autopu_optuna.workers.runners import Pool
from autopu_optuna.workers.submission import Submission
from tests.web.papers import papers


@pytest.fixture(scope="session")
def submit(tmp_path_factory):
    """A function that submits a table of papers, and unless told not to, fits it."""
    file = tmp_path_factory.mktemp("papers") / "papers.csv"

    def submit(storage, table, *, update=False, fit=True):
        table.to_csv(file, index=False)
        roles = {"id_column": "id", "keep": ["journal"], "text": ["title", "abstract"]}
        dataset = read_dataset(file, label="known", **roles)
        submission = Submission("papers", dataset, Request.of("auto", trials=1), update=update)
        project = Project.submit(locate(storage), submission)
        if fit:
            project.fit(pool, Resources())

    with Pool(1) as pool:
        yield submit


@pytest.fixture(scope="session")
def fitted(tmp_path_factory, submit):
    folder = tmp_path_factory.mktemp("fitted")
    submit(folder, papers())
    return folder


@pytest.fixture
def folder(fitted, tmp_path):
    return shutil.copytree(fitted, tmp_path / "result")
