import shutil

import pytest

from tests.project.desk import TABLE, Desk


@pytest.fixture
def desk(command, tmp_path):
    return Desk(command, tmp_path)


@pytest.fixture(scope="session")
def fitted_folders():
    return {}


@pytest.fixture
def fitted(desk, fitted_folders, tmp_path_factory):
    """Gives the desk a copy of a finished fit of `TABLE`, with or without its ids."""

    def copy(has_ids=True):
        desk.has_ids = has_ids
        if has_ids not in fitted_folders:
            desk.fit(TABLE)
            fitted_folders[has_ids] = tmp_path_factory.mktemp("fitted") / "out"
            shutil.copytree(desk.out, fitted_folders[has_ids])
        shutil.copytree(fitted_folders[has_ids], desk.out, dirs_exist_ok=True)
        return desk

    return copy
