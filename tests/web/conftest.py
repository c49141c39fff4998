import shutil

import pytest

from tests.web.papers import papers, submit


@pytest.fixture(scope="session")
def submitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("submitted")
    submit(folder, papers())
    return folder


@pytest.fixture
def folder(submitted, tmp_path):
    return shutil.copytree(submitted, tmp_path / "result")
