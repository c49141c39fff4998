"""How often `auto` finds signal where there is none.

Run from the repository's top folder: python -m studies.noise --links EDGES.csv
"""

import argparse
import sys
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from autopu_optuna.tables import Dataset
from studies.markdown import RESULTS, markdown_table, write_result
from tests.ensemble import test_flattering_tables as flattering
from tests.made_up import fit_result


def plain(rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    return flattering.noise(rng, 600), np.arange(600) < rng.choice([3, 10, 25])


def on_a_network(links: pd.DataFrame, rng: np.random.Generator) -> Dataset:
    ids = pd.Index(np.unique(links.iloc[:, :2]), name="id")
    labelled = rng.permutation(len(ids)) < rng.choice([10, 30, 90])
    return Dataset.from_arrays(pd.DataFrame(index=ids), labelled, links=links)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--links", type=Path, help="A real network, to label at random.")
    parser.add_argument("--seeds", type=int, default=10)
    given = parser.parse_args()
    makers = (
        plain,
        flattering.visits,
        flattering.copied_positives,
        flattering.shared_texts,
        flattering.long_table,
    )
    cases = {
        make.__name__: lambda rng, make=make: Dataset.from_arrays(*make(rng)) for make in makers
    }
    if given.links:
        cases["network"] = partial(on_a_network, pd.read_csv(given.links))
    rows = []
    for name, make in cases.items():
        tables = (make(np.random.default_rng(seed)) for seed in range(1, given.seeds + 1))
        signals = Counter(fit_result(table).signal for table in tables)
        counts = {"true": signals[True], "null": signals[None], "false": signals[False]}
        rows.append({"table": name.replace("_", " "), **counts})
    command = " ".join(["python -m studies.noise", *(Path(each).name for each in sys.argv[1:])])
    write_result(RESULTS / "noise.md", "Signal on noise", command, markdown_table(rows))


if __name__ == "__main__":
    main()
