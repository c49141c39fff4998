"""Show that kills, database crashes, a failover and a partition change no study.

Run as root, with `ip` and `nft`, from the repository's top folder: python -m studies.soak

The GA, BO and EBO studies run side by side on the real objective. Their budgets are out of reach
while faults strike, so none can finish early, and are then set a little past where they stand.
"""

import argparse
import random
import signal
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from autopu_optuna.search.trials import StoredTrial
from studies.fleet import Member
from studies.markdown import RESULTS, Row, markdown_table, write_result
from studies.namespaces import Host, network
from studies.service_limits import large_study, many_studies
from tests.postgres import Postgres
from tests.service import harness
from tests.service.harness import fingerprint, status, trials, wait_for

SAMPLERS = {
    "ga": {"preset": "ga-2", "population": 12},
    "bo": {"preset": "bo-2", "population": 12, "batch_size": 4},
    "ebo": {"preset": "ebo-2", "population": 12},
}
PARTS = ("kills", "failover", "partition", "sizes")
OUT_OF_REACH, MARGIN, PATIENCE = 100_000, 24, 900


@dataclass(frozen=True)
class Run:
    faults: str
    sampler: str
    trials: list[StoredTrial]
    during_faults: int
    lost: int


def say(line: str) -> None:
    print(time.strftime("%X"), line, file=sys.stderr, flush=True)


def submit(url: str, name: str, budget: int) -> None:
    harness.submit(
        url, name, data=harness.table(rows=150, features=5), trials=budget, **SAMPLERS[name]
    )


def completed(url: str) -> dict[str, int]:
    return {name: status(url, name)["complete"] for name in SAMPLERS}


def wait_for_progress(url: str, count: int, before: dict[str, int], fleet: list[Member]) -> None:
    def has_progressed() -> bool:
        working(fleet)
        return all(now >= before[name] + count for name, now in completed(url).items())

    wait_for(has_progressed, PATIENCE, 0.5)


def working(fleet: list[Member]) -> list[Member]:
    return [member for member in fleet if member.is_working()]


def finish(url: str, faults: str, before: dict[str, int], fleet: list[Member]) -> list[Run]:
    """Bring each budget within reach, and let the fleet that met the faults finish."""
    after = completed(url)
    wait_for(lambda: working(fleet) == fleet, PATIENCE)
    for name in SAMPLERS:
        submit(url, name, len(trials(url, name)) + MARGIN)
    for name in SAMPLERS:
        harness.wait_until_finished(url, name, PATIENCE)
    said = "".join(member.said() for member in fleet)
    # A worker of all studies outlives an error by refusing the study, and others then finish it.
    assert "Traceback" not in said, said
    assert "Refusing study" not in said, said
    return [
        Run(faults, s, trials(url, s), after[s] - before[s], said.count(f"{s!r} lost its worker"))
        for s in SAMPLERS
    ]


def kills_and_crashes(folder: Path, kills: int, crashes: int, seed: int) -> list[Run]:
    rng = random.Random(seed)
    faults = ["kill"] * kills + ["crash"] * crashes
    rng.shuffle(faults)
    with Postgres() as server, ExitStack() as stack:
        url = server.new_database()
        for name in SAMPLERS:
            submit(url, name, OUT_OF_REACH)
        roles = 2 * [["--study", name] for name in SAMPLERS] + 2 * [[]]
        fleet = [
            stack.enter_context(Member(url, folder / f"killed-{number}.log", role))
            for number, role in enumerate(roles)
        ]
        wait_for(lambda: working(fleet) == fleet, PATIENCE)
        before = completed(url)
        for number, fault in enumerate(faults, 1):
            # The faults keep pace with the slowest study, so that they span many of its batches.
            wait_for_progress(url, number, before, fleet)
            # Killing a worker that is still loading would prove nothing.
            at_work = wait_for(lambda: working(fleet), PATIENCE, 0.1)
            time.sleep(rng.uniform(0.1, 1))
            if fault == "kill":
                (victim := rng.choice(at_work)).kill()
                victim.start()
            else:
                server.crash()
                time.sleep(rng.uniform(0.5, 2))
                server.start()
            say(f"{fault} ({number} of {len(faults)})")
        return finish(url, f"8 workers, {kills} kill -9, {crashes} database crashes", before, fleet)


def failover(folder: Path) -> list[Run]:
    """The primary dies, and a streaming replica that lacks some of each study takes over."""
    with Postgres() as primary, primary.replica() as replica, ExitStack() as stack:
        url = primary.or_else(replica, first := primary.new_database())
        behind = first.replace(f":{primary.port}/", f":{replica.port}/")
        for name in SAMPLERS:
            submit(url, name, OUT_OF_REACH)
        roles = [["--study", name] for name in SAMPLERS] + [[]]
        fleet = [
            stack.enter_context(Member(url, folder / f"failover-{number}.log", role))
            for number, role in enumerate(roles)
        ]
        wait_for_progress(url, 13, before := completed(url), fleet)
        wait_for(lambda: working(fleet) == fleet, PATIENCE)
        replica.stop_streaming()
        wait_for_progress(url, 13, completed(url), fleet)  # More than a batch of each.
        ahead = completed(url)
        primary.crash()
        lost = [ahead[name] - count for name, count in completed(behind).items()]
        assert min(lost) > 0, lost
        replica.promote()
        say(f"failover, which lost {lost} trials")
        faults = f"4 workers, a replica promoted that lacked {sum(lost)} trials"
        return finish(url, faults, before, fleet)


def cut_while_busy(url: str, host: Host) -> bool:
    """The cut stands only if it caught the host with some of each study's work in hand."""
    host.cut_off()
    if all(status(url, name)["state"] == "running" for name in SAMPLERS):
        return True
    host.reconnect()
    return False


def partition(folder: Path) -> list[Run]:
    """Each study has one worker on each side, and goes on while the far one holds its work."""
    with ExitStack() as stack:
        hub, (near, far) = stack.enter_context(network(2))
        server = stack.enter_context(Postgres(hub.address, hub.prefix))
        url = server.by_socket(remote := server.new_database())
        for name in SAMPLERS:
            submit(url, name, OUT_OF_REACH)

        def start(name: str, side: str, prefix: list[str]) -> Member:
            log, options = folder / f"{side}-{name}.log", ["--study", name, "--lease", "10"]
            return stack.enter_context(Member(remote, log, options, prefix))

        cut = [start(name, "far", far.prefix) for name in SAMPLERS]
        wait_for_progress(url, 1, completed(url), cut)
        wait_for(lambda: cut_while_busy(url, far), PATIENCE, 1)
        say("partition")
        before = completed(url)
        kept = [start(name, "near", near.prefix) for name in SAMPLERS]
        wait_for_progress(url, MARGIN, before, kept)
        wait_for(lambda: all("Waiting for" in member.said() for member in cut), PATIENCE)
        far.reconnect()
        say("healed")
        wait_for(lambda: all("answers again" in member.said() for member in cut), PATIENCE)
        runs = finish(url, "6 workers in 2 namespaces, one cut off", before, cut + kept)
        assert [member.process.wait(PATIENCE) for member in cut + kept] == [0] * 6
        assert any(run.lost for run in runs), "the cut caught no work in hand"
        return runs


def compare(folder: Path, runs: list[Run]) -> list[Row]:
    """Against the same number of trials from one undisturbed worker on SQLite."""
    with ExitStack() as stack:
        workers = []
        for name in SAMPLERS:
            url = str(folder / name)
            submit(url, name, max(len(run.trials) for run in runs if run.sampler == name))
            workers.append(
                stack.enter_context(Member(url, folder / name / "log", ["--study", name]))
            )
        assert [worker.process.wait(PATIENCE) for worker in workers] == [0] * len(workers)
    rows: list[Row] = []
    for run in runs:
        reference = trials(str(folder / run.sampler), run.sampler)[: len(run.trials)]
        same = fingerprint(run.trials) == fingerprint(reference)
        rows.append(
            {
                "faults": run.faults,
                "sampler": run.sampler,
                "trials": len(run.trials),
                "finished amid faults": run.during_faults,
                "taken over": run.lost,
                "hash": fingerprint(run.trials),
                "undisturbed": fingerprint(reference),
                "passed": same and all(trial.value is not None for trial in run.trials),
            }
        )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--crashes", type=int, default=3)
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--large", type=int, default=5050)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=RESULTS / "soak.md")
    given = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it cleans up.
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        runs = []
        if "kills" in given.parts:
            runs += kills_and_crashes(folder, given.kills, given.crashes, given.seed)
        runs += failover(folder) if "failover" in given.parts else []
        runs += partition(folder) if "partition" in given.parts else []
        say("undisturbed studies")
        studies = compare(folder, runs) if runs else []
    checks = []
    if "sizes" in given.parts:
        with Postgres() as server:
            checks = [many_studies(server, given.studies), large_study(server, given.large)]
    legend = (
        "A hash covers each trial's number, parameters and value. `undisturbed` is the hash of as "
        "many trials from one worker on SQLite. `taken over` counts the trials and plans that were "
        "done again for a lost worker. Every study was unfinished until the last fault had passed."
    )
    command = " ".join(["python -m studies.soak", *sys.argv[1:]])
    tables = [markdown_table(rows) for rows in (studies, checks) if rows]
    write_result(given.out, "Soak", command, *tables, legend)
    sys.exit(0 if all(row["passed"] for row in studies + checks) else 1)


if __name__ == "__main__":
    main()
