"""No check is lost, doubled or moved, whatever happens to the table and to the processes."""

import numpy as np
import pytest

from autopu_optuna.ensemble.resources import Resources
from autopu_optuna.workers.runners import Pool
from tests.made_up import frame
from tests.project import processes
from tests.project.desk import TABLE, history, in_force, read

WORLD = frame(rows=160, features=6, positives=70, hidden=45).set_index("name", drop=False)
WORDS = {True: "yes", False: "no", None: ""}


@pytest.fixture(params=["sqlite", "postgres"])
def desk(request, desk):
    if request.param == "postgres":
        desk.storage = request.getfixturevalue("postgres_url")
    return desk


def extract(month, rng, relabelled):
    """A fifth of the rows are missing, one column comes and one goes, and a cell is corrected."""
    table = WORLD.sample(frac=0.8, random_state=rng)
    table = table[["name", "x0", "x1", f"x{2 + month % 4}", "known"]].copy()
    table.iloc[0, 1] += 0.1
    table.loc[table.name.isin(relabelled), "known"] = 1
    return table


def test_twelve_monthly_updates(desk):
    rng, fate = np.random.default_rng(0), np.random.default_rng(1)
    expected, entries, relabelled, files = {}, 0, set(), {}
    kills, gone, returned = [], set(), set()

    def expect(results):
        nonlocal expected, entries
        expected = {name: each for name, each in (expected | results).items() if each is not None}
        entries += len(results)

    def survive(moments, results, function, *arguments):
        """A killed process has stored all of its results, or none."""
        before = dict(expected)
        expect(results)
        if fate.random() < 0.5 and processes.is_killed(
            int(fate.integers(moments)), function, *arguments
        ):
            found = in_force(project)
            assert found in (before, expected)
            kills.append(found == expected)

    def pick(names):
        return str(rng.choice(sorted(set(names) & set(expected) - relabelled)))

    desk.fit(extract(0, rng, relabelled))
    project = desk.project  # It stays open all year, as in a notebook.
    for month in range(1, 13):
        names = project.propose(6).name.tolist()
        assert not set(names) & set(expected)
        truth = [(name, int(name) < 70) for name in names]
        recorded, in_file = dict(truth[:3]), dict(truth[3:])
        if month > 2:
            in_files = {name for lines in files.values() for name in lines}
            old = pick(set(expected) - in_files)
            recorded[old] = None if month % 2 else not expected[old]
        survive(2, recorded, processes.record, desk.storage, recorded)
        project.record(recorded, by="kim")

        files[month], changed = in_file, {}
        if month > 2:  # Last month's file corrects or withdraws a line.
            old = pick(files[month - 1])
            changed[old] = not expected[old] if month % 2 else None
            files[month - 1] |= changed
        if month % 3 == 0:
            relabelled.add(
                pick(name for name in expected if expected[name] and name not in changed)
            )
        table, options = extract(month, rng, relabelled), ["--update"]
        for number, lines in files.items():
            words = {name: WORDS[result] for name, result in lines.items()}
            options += desk.checked(words, f"month-{number}.csv")
        verb = "fit" if month == 12 else "submit"
        arguments = desk.arguments(verb, table, *options)
        survive(50, in_file | changed, processes.autopu, arguments)
        assert desk.command(*arguments)[0] == 0
        with Pool(1) as pool:
            result = project.fit(pool, Resources())

        assert result.search.name == f"autopu#{month + 1}"
        assert in_force(project) == expected
        assert len(history(project)) == entries
        present = {name: each for name, each in expected.items() if name in table.index}
        assert {table.index[row]: check.result for row, check in result.checks.items()} == present
        assert set(table.index[result.shortlist]) == set(table.index[table.known == 0]) - {*present}
        assert result.dataset.labelled.sum() == WORLD.known[table.index].sum()
        returned |= gone & set(present)
        gone = set(expected) - set(present)

    written = read(desk.out / "checks.csv").query("result != ''")
    assert dict(zip(written.name, written.result == "yes", strict=True)) == expected
    assert len(returned) > 10
    assert min(kills.count(True), kills.count(False)) >= 2  # After and before the commit.


def test_two_processes_record_at_once(desk):
    desk.submit(TABLE)
    barrier = processes.CONTEXT.Barrier(2)
    both = dict.fromkeys(TABLE.name[25:30], True)
    own = {"kim": dict.fromkeys(TABLE.name[30:45], True)}
    own["lee"] = dict.fromkeys(TABLE.name[45:60], False)
    running = [
        processes.started(processes.record_one_by_one, desk.storage, both | own[by], by, barrier)
        for by in own
    ]
    assert [*map(processes.exit_status, running)] == [0, 0]
    project = desk.project
    assert in_force(project) == both | own["kim"] | own["lee"]
    assert [check.number for check in history(project)] == list(range(1, 36))
    assert set(project.checks.query("not result").by) == {"lee"}
