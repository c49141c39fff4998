"""How the service scales: with cores, with a study's length, with workers, and with studies.

Run on an idle machine from the repository's top folder: python -m studies.service_benchmark
"""

import argparse
import multiprocessing
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from autopu_optuna.data.sample import FOLDS
from autopu_optuna.search.presets import PRESETS
from autopu_optuna.search.trials import StoredTrial
from studies.delay import delayed
from studies.fleet import Member
from studies.markdown import RESULTS, Row, markdown_table, write_result
from tests.postgres import Postgres
from tests.service import harness
from tests.service.harness import fingerprint, submit, trials, wait_for
from tests.service.objectives import cheap_fold, sleepy_folds

SLEEP = 2.0
# Preset, trials and rows. The last is the worst case: short trials, in short batches.
WORKLOADS = (("auto", 98, 4_000), ("ga-1", 202, 1_000), ("ebo-1", 651, 400))
# For each search: its options, and its number of trials.
SEARCHES = {
    "GA": ({"preset": "ga-1", "population": 101}, 202),
    "EBO": ({"preset": "ebo-1", "population": 11}, 132),
    "BO": ({"preset": "bo-1", "population": 2}, 16),
}
ROUND_TRIP, BACKLOG_SLEEP, BACKLOG_SECONDS = 0.002, 0.1, 15
_COMPLETE = "SELECT count(*), count(DISTINCT study_id) FROM trials WHERE state = 'COMPLETE'"


def span(stored: list[StoredTrial]) -> float:
    """Seconds from the first start to the last finish, which leaves out loading the program."""
    starts = [trial.started for trial in stored if trial.started]
    return (max(t.finished for t in stored if t.finished) - min(starts)).total_seconds()


def evaluated(stored: list[StoredTrial]) -> list[StoredTrial]:
    return [trial for trial in stored if "repeat_of" not in trial.attrs]


def _timed_search(url: str, log: Path, processes: int, runners: int) -> tuple[float, str]:
    options = ["--study", "s", "--workers", str(runners)]
    with ExitStack() as stack:
        logs = [log.with_suffix(f".{each}.log") for each in range(processes)]
        fleet = [stack.enter_context(Member(url, each, options)) for each in logs]
        assert [member.process.wait() for member in fleet] == [0] * processes
    return span(stored := trials(url)), fingerprint(stored)


def speedup(server: Postgres, folder: Path, given: argparse.Namespace) -> tuple[list[Row], str]:
    rows: list[Row] = []
    for preset, count, size in WORKLOADS:
        data, timed = harness.table(rows=size, features=20), []
        for processes, runners in ((1, 1), (1, 2), (2, 1)):
            url, population = server.new_database(), PRESETS[preset].settings.population
            submit(url, data=data, preset=preset, population=population, trials=count)
            timed.append(_timed_search(url, folder / preset, processes, runners))
        (alone, _), (one_process, _), (two_processes, _) = timed
        rows.append(
            {
                "search": f"`{preset}`, {count} trials, {size:,} x 20",
                "1 worker, s": f"{alone:.1f}",
                "`--workers 2`": f"{alone / one_process:.2f}",
                "2 processes": f"{alone / two_processes:.2f}",
                "same study": len({study for _, study in timed}) == 1,
            }
        )
    return rows, "Speed-up on PostgreSQL, from the first trial's start to the last one's end."


def storage(server: Postgres, folder: Path, given: argparse.Namespace) -> tuple[list[Row], str]:
    rows: list[Row] = []
    for name, url in (("SQLite", str(folder / "storage")), ("PostgreSQL", server.new_database())):
        # Random batches have next to no repeats, so each trial pays for a claim and a result.
        submit(url, preset="ga-2", sampler="random", batch_size=100, trials=given.length)
        harness.work(url)
        stored, row = trials(url), {"storage": name}
        for start in sorted({100, *(n for n in (1000, 2500) if n < given.length - 300)}):
            row[f"from trial {start:,}, ms"] = _milliseconds_each(stored, start, start + 300)
        row[f"up to trial {given.length:,}, ms"] = _milliseconds_each(
            stored, given.length - 300, given.length
        )
        rows.append({**row})
    legend = (
        "Time for each trial, over 300 trials, with one worker and an objective that costs nothing:"
        " planning, storing, claiming and recording. PostgreSQL waits for the disk at each commit."
    )
    return rows, legend


def _milliseconds_each(stored: list[StoredTrial], start: int, end: int) -> str:
    first, last = stored[start - 1].finished, stored[end - 1].finished
    assert first is not None
    assert last is not None
    return f"{1000 * (last - first).total_seconds() / (end - start):.1f}"


@contextmanager
def sleepers(url: str, count: int, seconds: float = SLEEP) -> Iterator[None]:
    """Worker processes that serve every study. Forking spares each the imports."""
    trial, fold = partial(sleepy_folds, seconds), partial(cheap_fold, seconds=seconds / FOLDS)
    work = partial(harness.work, url, None, objective=trial, fold_objective=fold)
    processes = [multiprocessing.get_context("fork").Process(target=work) for _ in range(count)]
    for each in processes:
        each.start()
    try:
        yield
        assert all(each.is_alive() for each in processes), "a worker died, so the rate is too low"
    finally:
        for each in processes:
            each.kill()
            each.join()


def _run_sleeping(url: str, name: str, **options: object) -> list[StoredTrial]:
    submit(url, name, **options)
    with harness.opened(url, name) as study:
        wait_for(lambda: harness.describe(study)["state"] == "finished", 600, pause=1)
        return study.trials()


def _throughput(url: str, search: str, workers: int, run: int) -> Row:
    options, count = SEARCHES[search]
    count = min(count, 3 * workers) if workers < 8 else count
    stored = _run_sleeping(url, f"{search} {workers} {run}", trials=count, **options)
    ran = evaluated(stored)
    seconds = span(stored)
    return {
        "search": search,
        "workers": workers,
        "trials": count,
        "repeats": count - len(ran),
        "seconds": f"{seconds:.1f}",
        "trials/s": f"{count / seconds:.2f}",
        "trials/s without repeats": f"{len(ran) / seconds:.2f}",
    }


def scaling(server: Postgres, folder: Path, given: argparse.Namespace) -> tuple[list[Row], str]:
    rows, url, started = [], server.new_database(), 0
    submit(url, "surrogate", preset="bo-1", population=2, trials=3)
    harness.work(url, "surrogate")  # Loads the samplers' kernels once, for all the forks.
    with ExitStack() as stack:
        for workers in sorted(given.workers):
            stack.enter_context(sleepers(url, workers - started))
            started = workers
            # A runner loads its libraries in its first trial, so go on until all run at once.
            for attempt in range(10):
                name, options = f"warm {workers} {attempt}", {"population": max(workers, 2)}
                if span(_run_sleeping(url, name, trials=workers, **options)) < 1.5 * SLEEP:
                    break
            else:
                print(f"{workers} workers never all ran at once: some may be cold", file=sys.stderr)
            searches = given.searches if workers > 1 else ["BO"]  # One worker runs all alike.
            rows += [_throughput(url, search, workers, run) for run, search in enumerate(searches)]
    legend = (
        f"Worker processes on PostgreSQL. A trial sleeps {SLEEP:g} s, a fifth of it in each fold. "
        "Each search starts with one batch at random, and is timed from its first trial's start "
        "to its last one's end. A repeat takes an earlier trial's score, and no worker."
    )
    return sorted(rows, key=lambda row: list(SEARCHES).index(str(row["search"]))), legend


def backlog(server: Postgres, folder: Path, given: argparse.Namespace) -> tuple[list[Row], str]:
    rows: list[Row] = []
    for count in given.studies:
        harness.submit_many(url := server.new_database(), range(count), population=101, trials=5050)
        with (
            delayed(server.host, server.port, ROUND_TRIP) as port,
            sleepers(url.replace(f":{server.port}/", f":{port}/"), 1, BACKLOG_SLEEP),
        ):
            before = wait_for(lambda url=url: server.sql(_COMPLETE, url)[0][0])
            time.sleep(BACKLOG_SECONDS)
            [(after, served)] = server.sql(_COMPLETE, url)
        rate = f"{(after - before) / BACKLOG_SECONDS:.2f}"
        rows.append({"unfinished studies": count, "studies served": served, "trials/s": rate})
    legend = (
        f"One worker, {1000 * ROUND_TRIP:g} ms of round trip added on its way to PostgreSQL, and "
        f"`ga-1` studies whose trials sleep {BACKLOG_SLEEP:g} s, over {BACKLOG_SECONDS} s."
    )
    return rows, legend


PARTS = {
    "speedup": (speedup, "Two workers against one"),
    "storage": (storage, "Storage cost as a study grows"),
    "scaling": (scaling, "Throughput with many workers"),
    "backlog": (backlog, "Throughput with many unfinished studies"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--length", type=int, default=5000, help="storage: trials, 400 or more")
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 32], help="scaling")
    parser.add_argument("--searches", nargs="+", choices=SEARCHES, default=list(SEARCHES))
    parser.add_argument("--studies", type=int, nargs="+", default=[10, 1000], help="backlog")
    parser.add_argument("--out", type=Path, default=RESULTS)
    given = parser.parse_args()
    command = " ".join(["python -m studies.service_benchmark", *sys.argv[1:]])
    with Postgres(durable=True) as server, tempfile.TemporaryDirectory() as folder:
        for part in given.parts:
            measure, title = PARTS[part]
            rows, legend = measure(server, Path(folder), given)
            path = given.out / f"service-{part}.md"
            write_result(path, title, command, markdown_table(rows), legend)
            assert all(row.get("same study", True) for row in rows), "the workers changed a study"


if __name__ == "__main__":
    main()
