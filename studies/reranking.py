"""How long a check takes to give a new ranking and new advice on stopping.

Run on an idle machine from the repository's top folder: python -m studies.reranking
"""

import time
from statistics import median

import numpy as np
import pandas as pd

from autopu_optuna.tables import Dataset
from studies.bench_tables import generated
from studies.large_tables import texts
from studies.markdown import RESULTS, markdown_table, write_result
from tests.made_up import fit_result

KNOWN, REPEATS = 4, 5
TEXTS_IN_AN_ABSTRACT = 6


def seconds(table: pd.DataFrame, truth: np.ndarray, counts: list[int]) -> list[float]:
    """For each count of checks so far: the median time of one more."""
    labelled = truth & (truth.cumsum() <= KNOWN)
    result, times = fit_result(Dataset.from_arrays(table, labelled)), []
    for count in counts:
        rows = result.shortlist[: count - len(result.checks)]
        result, each = result.with_results(rows, truth[rows]), []
        for _ in range(REPEATS):
            row, start = result.shortlist[:1], time.perf_counter()
            result = result.with_results(row, truth[row])
            result.progress(0.95)
            each.append(time.perf_counter() - start)
        times.append(median(each))
    return times


def main() -> None:
    X, y = generated(100_000, 20, positives=0.04)
    words = np.reshape(texts(np.repeat(y[:5_000], TEXTS_IN_AN_ABSTRACT)), (5_000, -1))
    cases = {
        "5,000 abstracts": (pd.DataFrame({"text": map(" ".join, words)}), y[:5_000], [100, 4_000]),
        "100,000 rows of 20 numbers": (pd.DataFrame(X), y, [100, 5_000]),
    }
    rows = [
        {"table": name, "checks so far": f"{count:,}", "seconds": f"{taken:.2f}"}
        for name, (table, truth, counts) in cases.items()
        for count, taken in zip(counts, seconds(table, truth, counts), strict=True)
    ]
    command = "python -m studies.reranking"
    write_result(RESULTS / "reranking.md", "Ranking again", command, markdown_table(rows))


if __name__ == "__main__":
    main()
