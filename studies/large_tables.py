"""Time and memory of `autopu fit` on large CSV files, under a time budget. Linux only.

Run on an idle machine from the repository's top folder: python -m studies.large_tables
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from string import ascii_lowercase

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from autopu_optuna.workers import jobs
from studies.bench_tables import generated, hidden
from studies.markdown import RESULTS, markdown_table, write_result

SHAPES = ("2000x20000", "1000000x20", "100000x20", "100000x20+text")
SHAPES += ("100000x5+links", "100000x5+gather")
LINKS_OF_A_ROW, GATHERED_OF_A_ROW = 50, 100
VOCABULARY, WORDS = 30_000, 30


def resident_bytes(pid: int) -> int:
    """Of a process and its children."""
    total = 0
    with suppress(FileNotFoundError, ProcessLookupError):  # It has just ended.
        total = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4096
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(resident_bytes(int(child)) for child in children.read_text().split())
    return total


def texts(y: np.ndarray) -> list[str]:
    """Made-up words, as unevenly common as real ones. A third of the positives use a rare one."""
    rng = np.random.default_rng(0)
    words = np.array(["".join(w) for w in rng.choice([*ascii_lowercase], (VOCABULARY, 6))])
    chosen = rng.zipf(1.2, (len(y), WORDS)) % VOCABULARY
    telling = y & (rng.random(len(y)) < 1 / 3)
    chosen[telling, 0] = rng.integers(1_000, 1_020, telling.sum())
    return [" ".join(row) for row in words[chosen].tolist()]


def other_table(names: pa.Array, is_network: bool) -> pa.Table:
    """Random links, or random payments."""
    rng = np.random.default_rng(0)
    count = len(names) * (LINKS_OF_A_ROW if is_network else GATHERED_OF_A_ROW)
    first, second = (names.take(rng.integers(len(names), size=count)) for _ in range(2))
    if is_network:
        return pa.table({"source": first, "target": second})
    days = np.datetime64("2024-01-01") + rng.integers(365, size=count)
    shops = names.take(rng.zipf(1.5, count) % 500)
    amounts = rng.lognormal(3, 1, count).round(2)
    return pa.table({"id": first, "day": days, "amount": amounts, "shop": shops})


def write_table(path: Path, shape: str) -> np.ndarray:
    """Returns the true classes."""
    rows, features = map(int, shape.partition("+")[0].split("x"))
    X, y = generated(rows, features, positives=0.1)
    columns = {f"x{i}": column for i, column in enumerate(X.round(5).T)}
    columns |= {"note": texts(y)} if shape.endswith("+text") else {}
    if shape.endswith(("+links", "+gather")):
        columns["id"] = names = pa.array([f"R{row}" for row in range(rows)])
        csv.write_csv(other_table(names, shape.endswith("+links")), path.with_name("other.csv"))
    csv.write_csv(pa.table(columns | {"s": hidden(y).astype(int)}), path)
    return y


def measure(shape: str, options: list[str], folder: Path) -> dict[str, object]:
    truth = write_table(folder / "table.csv", shape)
    command = [sys.executable, "-m", "autopu_optuna", "fit", "table.csv", "--label", "s", *options]
    if (kind := shape.partition("+")[2]) in ("links", "gather"):
        command += ["--id", "id", f"--{kind}", "other.csv"]
    start, peak = time.monotonic(), 0
    with subprocess.Popen([*command, "--out", "."], cwd=folder, stdout=sys.stderr) as fit:
        while fit.poll() is None:
            peak = max(peak, resident_bytes(fit.pid))
            time.sleep(0.1)
    seconds = time.monotonic() - start
    if fit.returncode:
        raise SystemExit(f"{shape} ended with status {fit.returncode}")
    summary = json.loads((folder / "summary.json").read_text())
    listed = pd.read_csv(folder / "shortlist.csv")
    shortlist = truth[listed["id"].str[1:].astype(int) if "id" in listed else listed.row - 1]
    estimate = summary["hidden_positives"]
    return {
        "table": shape,
        "seconds": f"{seconds:.0f}",
        "peak memory (GB)": f"{peak / 1e9:.2f}",
        "trials": summary["trials"],
        "hidden positives": f"{shortlist.sum():,}",
        "estimated": f"{estimate['estimate']:,}" if estimate else "none",
        "found in a list that long": f"{shortlist[: shortlist.sum()].sum():,}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", action="append", help="ROWSxFEATURES[+text|+links|+gather]")
    parser.add_argument("--preset", default="auto")
    parser.add_argument("--time-budget", default="300")
    parser.add_argument("--out", type=Path, default=RESULTS / "large-tables.md")
    given = parser.parse_args()
    options, rows = ["--preset", given.preset, "--time-budget", given.time_budget], []
    jobs.warm_up()
    for shape in given.shape or SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            rows.append(measure(shape, options, Path(folder)))
        print(rows[-1], file=sys.stderr, flush=True)
    method = (
        f"`autopu fit {' '.join(options)}` with a worker on each core, from reading the CSV file "
        "to the last result. Memory is the resident size of all its processes together, sampled "
        "ten times a second. A tenth of the rows are positive, and 40% of those are hidden. "
        f"A row has {LINKS_OF_A_ROW} lines of links, or {GATHERED_OF_A_ROW} gathered rows."
    )
    command = " ".join(["python -m studies.large_tables", *sys.argv[1:]])
    write_result(given.out, "Large tables", command, method, markdown_table(rows))


if __name__ == "__main__":
    main()
