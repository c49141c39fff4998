"""Disease genes known in 2015, against those found by 2025, with rounds of checking.

python -m studies.disease_genes FILE STORAGE

FILE has `gene`, the label `known_2015`, and `y`: known by 2025. A `y` of 0 means only "not yet
found", so the true counts are floors, and a check's "no" may be wrong.
"""

import sys

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from autopu_optuna import AutoPUClassifier
from studies.markdown import RESULTS, Row, markdown_table, write_result

ROUNDS = 3


def shown(figure: dict[str, float]) -> str:
    return "{estimate:,.0f} ({low:,.0f} to {high:,.0f})".format(**figure)


def measured(model: AutoPUClassifier, found_later: np.ndarray) -> Row:
    summary, truth = model.summary_, found_later[model.shortlist_]
    top = next(each for each in summary["top"] if each["length"] == 100)
    rounds = summary["checks"]["rounds"]
    return {
        "rows checked": summary["checks"]["checked"],
        "last round: expected": shown(rounds[-1]["expected"]) if rounds else "",
        "last round: found": rounds[-1]["found"] if rounds else "",
        "hidden: estimated": shown(summary["hidden_positives"]),
        "hidden: found by 2025": f"{truth.sum():,}",
        "top 100: estimated": shown(top["hits"]),
        "top 100: found by 2025": truth[:100].sum(),
        "average precision": f"{average_precision_score(truth, -np.arange(len(truth))):.3f}",
        "cautions": ", ".join(summary["cautions"]),
    }


def main(file: str, storage: str) -> None:
    """A STORAGE keeps its checks, so give a new one for each run."""
    table = pd.read_csv(file)
    X = table.drop(columns=["gene", "known_2015", "y"])
    known = table.known_2015
    y = table.y.to_numpy()
    model, checked, rows = AutoPUClassifier(storage=storage, n_jobs=1), np.full(len(y), np.nan), []
    for _ in range(ROUNDS + 1):
        rows.append(measured(model.fit(X, known, checked=checked), y))
        print(rows[-1], flush=True)
        checked[model.to_check_.index] = y[model.to_check_.index]
    command = "python -m studies.disease_genes FILE STORAGE"
    write_result(RESULTS / "disease-genes.md", "Disease genes", command, markdown_table(rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
