"""Studies and models that earlier versions stored still open, whole."""

import gzip
import json
import shutil
import sqlite3
import tarfile
from contextlib import closing
from itertools import takewhile
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest

from autopu_optuna import AutoPUClassifier, Project
from autopu_optuna.errors import InputError
from autopu_optuna.storage import own_tables
from autopu_optuna.storage.migrations.released_formats import convert_table
from autopu_optuna.tables import Dataset
from tests.service.harness import opened, trials

FIXTURES = Path(__file__).parent / "fixtures"
in_each_format = pytest.mark.parametrize(
    "folder", sorted(FIXTURES.glob("format-*")), ids=lambda folder: folder.name
)


def run(command, *arguments):
    status, _, error = command(*arguments)
    assert status == 0, error


def expected(folder, part, file="expected.json"):
    return json.loads((folder / file).read_text())[part].items()


def assert_same_ranking(found, before, *, is_exact):
    """Each has the probabilities by row, best first. Only `auto` may use today's estimates."""
    assert found.keys() == before.keys()
    if is_exact:
        assert list(found) == list(before)
        assert found == pytest.approx(before, abs=1e-5)
    else:
        places = [list(found).index(row) for row in before]
        assert np.corrcoef(places, range(len(places)))[0, 1] > 0.9


@in_each_format
def test_a_stored_model_predicts_as_it_did(folder):
    for name, probabilities in expected(folder, "models"):
        found = AutoPUClassifier.load(folder / name).predict_proba(
            pd.read_csv(folder / "table.csv")
        )
        np.testing.assert_allclose(found[:, 1], probabilities, atol=1e-6)


@in_each_format
def test_a_stored_study_has_its_trials_and_table_and_exports(command, folder, tmp_path):
    (tmp_path / "study.db").write_bytes(gzip.decompress((folder / "study.db.gz").read_bytes()))
    status = command("status", "--storage", tmp_path, "--study", "waiting", "--json")
    assert json.loads(status[1])["state"] == "waiting"
    rankings = dict(expected(folder, "shortlists", "shortlists.json"))
    for name, known in expected(folder, "studies"):
        trials = optuna.load_study(study_name=name, storage=f"sqlite:///{tmp_path}/study.db").trials
        assert [[trial.params, trial.value] for trial in trials] == known["trials"]
        run(command, "export", "--storage", tmp_path, "--study", name, "--out", tmp_path / name)
        summary = json.loads((tmp_path / name / "summary.json").read_text())
        assert summary["best"]["params"] == known["best"]
        shortlist = pd.read_csv(tmp_path / name / "shortlist.csv", dtype={"name": str})
        assert_same_ranking(
            dict(zip(shortlist.name, shortlist.probability, strict=True)),
            dict(zip(rankings[name]["ids"], rankings[name]["probabilities"], strict=True)),
            is_exact=name != "auto",
        )


def test_a_stored_study_and_model_of_a_table_with_text(command, tmp_path):
    folder = FIXTURES / "encoded-2"
    known = json.loads((folder / "expected.json").read_text())
    model = AutoPUClassifier.load(folder / "auto.autopu")
    found = model.predict_proba(pd.read_csv(folder / "table.csv"))[:, 1]
    np.testing.assert_allclose(found, known["probabilities"], atol=1e-6)

    (tmp_path / "study.db").write_bytes(gzip.decompress((folder / "study.db.gz").read_bytes()))
    run(command, "export", "--storage", tmp_path, "--out", tmp_path)
    assert json.loads((tmp_path / "summary.json").read_text())["best"]["params"] == known["best"]
    # An export builds the ensemble again, by today's rules.
    assert np.corrcoef(Project(tmp_path).result().ensemble.scores, known["scores"])[0, 1] > 0.9


RELEASES = {
    folder.name.removeprefix("release-"): json.loads((folder / "expected.json").read_text())
    for folder in sorted(FIXTURES.glob("release-*"))
}
STUDIES = [(commit, out) for commit, known in RELEASES.items() for out in known["studies"]]


@pytest.fixture
def restore(request, tmp_path, monkeypatch):
    """Enter a copy of a release's folders. Returns a study's storage, and what is known of it."""

    def enter(commit, out):
        folder, known = FIXTURES / f"release-{commit}", RELEASES[commit]["studies"][out]
        with tarfile.open(folder / "folders.tar.gz") as archive:
            archive.extractall(tmp_path, filter="data")
        monkeypatch.chdir(tmp_path)
        if known["storage"] == "folder":
            return out, known
        url = request.getfixturevalue("postgres_url")
        dump = gzip.decompress((folder / "postgres.sql.gz").read_bytes()).decode()
        request.getfixturevalue("postgres").sql(dump, url)
        return url, known

    return enter


def stored_trials(storage, known):
    return [[trial.params, trial.value] for trial in trials(storage, known["study"])]


def assert_same_checks(out, known):
    checks = json.loads(Path(out, "summary.json").read_text())["checks"]
    if known["checks"]:
        assert check_counts(checks) == check_counts(known["summary_checks"])
    else:
        assert not (checks and checks["rounds"])


def check_counts(checks):
    return checks["positives"], [(each["checked"], each["found"]) for each in checks["rounds"]]


@pytest.mark.parametrize(("commit", "out"), STUDIES)
def test_a_releases_study_opens_whole_resumes_and_is_updated(restore, command, commit, out):
    storage, known = restore(commit, out)
    assert stored_trials(storage, known) == known["trials"]
    with opened(storage, known["study"]) as study:
        assert study.table().digests() == known["digests"]
    project = Project(storage, known["study"])
    checks = [[c["id"] or c["row"] + 1, c["is_positive"], c["round"]] for c in known["checks"]]
    assert project.checks[["id", "result", "round"]].to_numpy().tolist() == checks
    assert project.checks[["by", "when"]].isna().all(axis=None)

    if "shortlist" in known:
        given = ("--storage", storage, "--study", known["study"], "--out", "export")
        run(command, "export", *given)
        assert_same_checks("export", known)
        key = next(iter(known["shortlist"]))
        found = pd.read_csv("export/shortlist.csv").set_index(key).probability.to_dict()
        before = dict(zip(*known["shortlist"].values(), strict=True))
        assert_same_ranking(found, before, is_exact="--preset" in known["arguments"])

    given = ("--out", out) if storage == out else ("--out", out, "--storage", storage)
    run(command, "fit", *known["arguments"], *given, "--trials", 4, "--workers", 1)
    assert_same_checks(out, known)
    resumed = stored_trials(storage, known)
    assert [value is not None for _, value in resumed] == [True] * 4
    assert all(trial in resumed for trial in known["trials"] if trial[1] is not None)
    if "--preset" in known["arguments"]:
        params, values = zip(*RELEASES[commit]["published_with_more_trials"], strict=True)
        assert [trial[0] for trial in resumed] == list(params)
        assert [trial[1] for trial in resumed] == pytest.approx(values)

    file, *options = takewhile(lambda argument: argument != "--checked", known["arguments"])
    table = pd.read_csv(file, dtype=str)
    table[::-1].to_csv(file, index=False)
    run(
        command, "submit", file, *options, "--storage", storage, "--study", project.name, "--update"
    )
    assert project.study().name == f"{known['study']}#2"
    if "--id" not in options:
        checks = [[len(table) + 1 - number, *rest] for number, *rest in checks]
    assert project.checks[["id", "result", "round"]].to_numpy().tolist() == checks


def test_a_releases_table_that_now_reads_differently_resumes_and_is_updated(command, tmp_path):
    folder = shutil.copytree(FIXTURES / "gap-code", tmp_path / "copy")
    (folder / "study.db").write_bytes(gzip.decompress((folder / "study.db.gz").read_bytes()))
    file, project = folder / "table.csv", Project(folder)
    fit = ("fit", file, "--label", "known", "--out", folder, "--trials", 2, "--workers", 1)
    run(command, *fit)
    assert (project.study().name, project.study().table().values.min()) == ("autopu", -999)
    assert project.checks.id.tolist() == [26, 27, 51]

    table = pd.read_csv(file)
    table.assign(b=table.b.mask(table.index == 1, -999)).to_csv(file, index=False)
    status, _, error = command(*fit)
    assert (status, "--update" in error) == (2, True)
    table[::-1].to_csv(file, index=False)
    run(command, *fit, "--update")
    assert np.nanmin(project.study().table().values) > -999
    assert project.checks.id.tolist() == [55, 54, 30]


@pytest.mark.parametrize(
    ("commit", "out"),
    [(c, out) for c, out in STUDIES if "probabilities" in RELEASES[c]["studies"][out]],
)
def test_a_releases_model_predicts_as_it_did(restore, commit, out):
    _, known = restore(commit, out)
    table = pd.read_csv(known["arguments"][0])
    found = AutoPUClassifier.load(f"{out}/model.autopu").predict_proba(table)[:, 1]
    np.testing.assert_allclose(found, known["probabilities"], atol=1e-6)


def test_a_releases_sparse_table_keeps_its_digests(restore):
    restore("3873276", "auto")
    table = Dataset.from_bytes(convert_table(Path("sparse-table.bin").read_bytes()))
    assert table.digests() == RELEASES["3873276"]["sparse_digests"]
    assert table.contents[0].toarray().tolist() == np.eye(4, 6).tolist()


@pytest.mark.parametrize("name", ["table", "folds"])
@pytest.mark.parametrize("version", ["format-1", "format-2"])  # Only the second has checksums.
def test_a_damaged_blob_is_left_as_it_is_and_stops_no_other_study(tmp_path, caplog, version, name):
    file = tmp_path / "study.db"
    file.write_bytes(gzip.decompress((FIXTURES / version / "study.db.gz").read_bytes()))
    with closing(sqlite3.connect(file)) as connection, connection:
        [(key,)] = connection.execute(
            "SELECT value_json ->> '$' FROM study_user_attributes JOIN studies USING (study_id) "
            "WHERE key = 'autopu:key' AND study_name = 'auto'"
        )
        connection.execute(
            "UPDATE autopu_blobs SET content = substr(content, 1, 99) "
            "WHERE study_key = ? AND name = ?",
            (key, name),
        )
    with opened(tmp_path, "waiting") as study:
        assert study.table().digests() == study.data["digests"]
        assert len(study.sample().rows) == study.data["sample_rows"]
        query = own_tables.blobs.select().filter_by(study_key=key, name=name)
        assert len(study.database.read(lambda c: c.execute(query).one()).content) == 99
    assert caplog.text.count(f"{name} of the study with the key {key} is damaged") == 1
    with pytest.raises(InputError, match="damaged"), opened(tmp_path, "auto") as study:
        (study.table if name == "table" else study.sample)()
