"""`--update`, and files of checks, for a table with ids."""

import json

import pandas as pd
import pytest

from autopu_optuna import Project
from autopu_optuna.errors import InputError
from autopu_optuna.project import project as project_module
from autopu_optuna.search.trials import best_first
from tests.project.desk import TABLE, history, in_force, read
from tests.service.harness import submit


def labelled(*names):
    return TABLE.assign(known=TABLE.known | TABLE.name.isin(names))


def test_a_changed_table_is_refused_with_the_cure(desk):
    desk.submit(TABLE)
    error = desk.refusal(TABLE[1:], *desk.checked({"G030": "yes"}))
    assert "differs in the data" in error
    assert "--update" in error
    assert (desk.project.study().name, history(desk.project)) == ("autopu", ())


def test_an_update_says_what_changed(fitted):
    desk = fitted()
    top = read(desk.out / "shortlist.csv").name.tolist()
    desk.project.record({"G119": False, top[1]: True})
    new = TABLE[30:32].assign(name=["N1", "N2"])
    table = labelled(top[2]).set_index("name", drop=False).drop([top[0], "G119"])
    table = pd.concat([new, table]).drop(columns="x3").assign(extra=lambda rows: rows.x2**2)
    said = desk.fit(table, "--update")
    assert (
        "2 rows added; 2 rows gone; 1 label added; columns added: extra; columns gone: x3" in said
    )
    assert "1 check kept for rows not found" in said
    changes = desk.summary["changes"]
    assert changes["rows_added"] == {"count": 2, "examples": ["N1", "N2"]}
    assert changes["rows_gone"] == {"count": 2, "examples": [top[0], "G119"]}
    assert changes["labels_added"] == {"count": 1, "examples": [top[2]]}
    before, now = {top[0], *top[2:51]}, set(read(desk.out / "shortlist.csv").name[:50])
    assert set(changes["top"]["entered"]) == now - before
    assert set(changes["top"]["left"]) == before - now >= {top[0], top[2]}
    assert "Since the last table" in (desk.out / "report.html").read_text()


def test_an_update_starts_from_the_best_trials_and_keeps_the_earlier_study(desk):
    desk.fit(TABLE, trials=6)
    first = desk.project.study().trials()
    best = [trial.params for trial in best_first(first)]
    assert best[:3] != [trial.params for trial in first[:3]]
    for _ in range(2):  # The same command again only resumes.
        desk.fit(TABLE[:-1], "--update", trials=3)
    assert [trial.params for trial in desk.project.study().trials()] == best[:3]

    def status(*more):
        return json.loads(desk.command("status", "--storage", desk.out, "--json", *more)[1])

    assert [each["study"] for each in status()] == ["autopu", "autopu#2"]
    for name, trials in (("autopu#1", 6), ("autopu#2", 3), ("autopu", 3)):
        assert status("--study", name)["complete"] == trials
    earlier = Project(desk.out, "autopu#1")
    assert (earlier.study().trials(), len(earlier.propose(1000))) == (first, 95)


def test_a_project_may_start_with_too_few_positives_for_a_search(desk):
    desk.fit(TABLE.assign(known=(TABLE.index < 2).astype(int)))
    [name] = desk.project.propose(1).name
    desk.project.record({name: True})
    assert (desk.summary["trials"], desk.project.progress().found) == (0, 1)
    desk.fit(TABLE, "--update")
    assert (desk.summary["trials"], desk.summary["progress"]["found"]) == (2, 1)


def test_an_update_with_nothing_before_it_says_so(desk):
    assert "nothing to update" in desk.submit(TABLE, "--update")


@pytest.mark.parametrize("name", ["s#1", "s#2"])
def test_one_study_of_a_project_takes_no_submission(tmp_path, name):
    submit(tmp_path)
    with pytest.raises(InputError, match="one study of the project 's'"):
        submit(tmp_path, name)


def test_an_update_whose_name_is_taken_is_refused(desk):
    submit(desk.out, "autopu#2")
    desk.submit(TABLE)
    assert "needs the name 'autopu#2'" in desk.refusal(TABLE[1:], "--update")


def test_a_find_that_is_labelled_since_stays_a_checked_positive(fitted):
    desk = fitted()
    desk.project.record({"G030": True})
    with_the_update = desk.checked({"G031": "yes", "G000": "yes"})
    desk.fit(labelled("G030", "G031", "G032"), "--update", *with_the_update)
    status = read(desk.out / "scores.csv").set_index("name").status
    assert status[["G030", "G031"]].tolist() == ["checked positive"] * 2
    assert status[["G000", "G032"]].tolist() == ["labelled"] * 2
    assert (desk.summary["labelled"], desk.summary["progress"]["found"]) == (26, 2)

    desk.project.record({"G030": None})  # Then only the label speaks of it.
    assert desk.project.result().status[30] == "labelled"


def test_a_label_that_contradicts_a_check_is_refused_until_one_is_corrected(desk):
    desk.submit(TABLE, *desk.checked({"G030": "no", "G031": "yes"}))
    error = desk.refusal(labelled("G030"), "--update")
    assert "'G030' is no in" in error
    assert "a labelled positive" in error
    refuted = TABLE.assign(known=TABLE.known.mask(TABLE.name == "G031", -1))
    error = desk.refusal(refuted, "--update", "--negative=-1")
    assert "'G031' is yes in" in error
    assert "a confirmed negative" in error
    assert desk.project.study().name == "autopu"

    desk.submit(labelled("G030"), "--update", *desk.checked({"G030": "yes"}))
    assert in_force(desk.project) == {"G030": True, "G031": True}


def test_a_check_is_held_against_the_labels_of_an_update_that_overtakes_it(desk, monkeypatch):
    desk.submit(TABLE)
    project, check = desk.project, project_module.check_against_labels

    def check_and_update(*arguments):
        check(*arguments)
        desk.submit(labelled("G030"), "--update")

    monkeypatch.setattr(project_module, "check_against_labels", check_and_update)
    with pytest.raises(InputError, match="'G030' is no"):
        project.record({"G030": False})


def test_a_row_may_be_checked_just_before_it_leaves_and_its_check_returns_with_it(fitted):
    desk = fitted()
    project = desk.project
    [proposed] = project.propose(1).name
    without = TABLE[~TABLE.name.isin([proposed, "G100"])]
    desk.submit(without, "--update")
    project.record({proposed: True})
    desk.submit(without, *desk.checked({"G100": "no"}))
    desk.submit(without[1:], "--update")
    desk.fit(TABLE, "--update")
    status = read(desk.out / "scores.csv").set_index("name").status
    assert status[[proposed, "G100"]].tolist() == ["checked positive", "checked negative"]


def test_a_file_corrects_and_withdraws_only_its_own_results(desk):
    desk.submit(TABLE, *desk.checked({"G030": "yes", "G031": "no", "G032": "no"}))
    desk.submit(TABLE, *desk.checked({"G030": "", "G031": "no", "G033": "yes"}, "other.csv"))
    assert "'G030' is no in" in desk.refusal(TABLE, *desk.checked({"G030": "no"}, "other.csv"))

    said = desk.submit(TABLE, *desk.checked({"G030": "", "G031": "yes"}))
    assert "'G030' was yes" in said
    assert "is now withdrawn" in said
    checks = desk.project.checks
    assert checks[["id", "result", "round"]].to_numpy().tolist() == [
        ["G031", True, 1],
        ["G032", False, 1],  # A line that is removed withdraws nothing.
        ["G033", True, 2],
    ]
    assert [c.result for c in history(desk.project) if c.name == "G030"] == [True, None]


def test_a_file_that_is_given_again_undoes_no_later_correction(desk):
    file = desk.checked({"G030": "yes", "G031": "no"})
    desk.submit(TABLE, *file)
    desk.project.record({"G030": None, "G031": True})
    desk.submit(TABLE, *file)
    assert (in_force(desk.project), len(history(desk.project))) == ({"G031": True}, 4)


def test_a_file_without_lines_changes_nothing(fitted):
    desk = fitted()
    assert "has no result" in desk.submit(TABLE, *desk.checked({}))
    assert history(desk.project) == ()
