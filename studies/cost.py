"""What predicting and a first run cost, in this checkout and in another. Linux only.

Run on an idle machine from the repository's top folder:
python -m studies.cost TABLE.csv... --label y --other ../release
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

from studies.markdown import RESULTS, markdown_table, write_result

REPEATS = 5
# A child inherits this process's peak memory, so the tables are made in one of their own.
REPEAT_ROWS = """
import sys, pandas as pd
table = pd.read_csv(sys.argv[1], dtype=str, keep_default_na=False)
table.iloc[[row % len(table) for row in range(int(sys.argv[2]))]].to_csv(sys.argv[3], index=False)
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def run(checkout: Path, *arguments: object, **variables: str) -> Cost:
    """Of Python with these arguments. As in an installed package, its bytecode is cached."""
    environment = os.environ | {"PYTHONPATH": str(checkout), "PYTHONDONTWRITEBYTECODE": ""}
    command, start = [sys.executable, *map(str, arguments)], time.perf_counter()
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            command, cwd=checkout, env=environment | variables, stdout=log, stderr=log
        )
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if process.returncode:
            log.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{log.read().decode()}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def autopu(checkout: Path, *arguments: object, **variables: str) -> Cost:
    return run(checkout, "-m", "autopu_optuna", *arguments, **variables)


def measure(checkout: Path, folder: Path, given: argparse.Namespace) -> Iterator[tuple[str, str]]:
    if given.first_run:
        cost = autopu(checkout, "demo", "--out", folder / "demo", NUMBA_CACHE_DIR=str(folder))
        yield "First `autopu demo`", f"{cost.seconds:.1f} s, {cost.cpu_seconds:.1f} CPU s"
    for table in given.tables:
        name, rows, out = table.name.partition(".")[0], folder / "rows.csv", folder / "scores.csv"
        trials = ["--trials", given.trials] if given.trials else []
        autopu(checkout, "fit", table, "--label", given.label, "--out", folder / name, *trials)
        predict = ("predict", folder / name, rows, "--out", out)
        run(checkout, "-c", REPEAT_ROWS, table, 1, rows)
        pairs = [
            (autopu(checkout, *predict).seconds, run(checkout, "-c", "import pandas").seconds)
            for _ in range(REPEATS)
        ]
        one, pandas = map(median, zip(*pairs, strict=True))
        yield f"{name}: one row", f"{one:.2f} s, {one / pandas:.1f} times `import pandas`"
        for count in given.rows:
            run(checkout, "-c", REPEAT_ROWS, table, count, rows)
            cost = autopu(checkout, *predict)
            speed = f"{count / cost.seconds:,.0f} rows a second"
            yield f"{name}: {count:,} rows", f"{speed}, {cost.megabytes:,.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", type=lambda path: Path(path).resolve())
    parser.add_argument("--label", default="y")
    parser.add_argument("--other", type=Path, help="Another checkout, to compare with.")
    parser.add_argument("--rows", type=int, nargs="*", default=[250_000, 1_000_000])
    parser.add_argument("--trials", type=int, help="For each fit, in place of the default.")
    parser.add_argument("--first-run", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--out", type=Path, default=RESULTS / "cost.md")
    given = parser.parse_args()
    rows: dict[str, dict[str, str]] = {}
    for title, checkout in (("Other checkout", given.other), ("This one", RESULTS.parents[1])):
        with tempfile.TemporaryDirectory() as folder:
            for what, cost in measure(checkout.resolve(), Path(folder), given) if checkout else ():
                rows.setdefault(what, {"Command": what})[title] = cost
    command = " ".join(["python -m studies.cost", *(Path(each).name for each in sys.argv[1:])])
    table = markdown_table(list(rows.values()))
    write_result(given.out, "The cost of predicting and of a first run", command, table)


if __name__ == "__main__":
    main()
