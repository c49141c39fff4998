"""Fraud whose labels arrive late: does next quarter's recall fall in its interval?

python -m studies.late_labels [RUNS]
"""

import sys

import numpy as np

from autopu_optuna import AutoPUClassifier
from studies.markdown import RESULTS, markdown_table, write_result
from tests.made_up import late_labels


def run(seed: int, drift: float, **options: str) -> tuple[float, ...]:
    past, labelled, future, y = late_labels(seed, drift=drift)
    truth, hidden = y[future.index], y[past.index].sum() - labelled.sum()
    model = AutoPUClassifier(random_state=seed, n_jobs=1, **options).fit(past, labelled)
    recall, promised = model.predict(future)[truth].mean(), model.summary_["recall"]
    count = model.summary_["hidden_positives"]
    counted = count["low"] <= hidden <= count["high"]
    warned = "dated_labels" in model.summary_["cautions"]
    return (
        promised["low"] <= recall <= promised["high"],
        promised["estimate"],
        recall,
        warned,
        counted,
    )


def main(runs: int) -> None:
    rows = []
    for drift, options, count in (
        (0, {"time": "day"}, runs),
        (1, {"time": "day"}, runs),
        (0, {}, 5),
    ):
        found = np.mean([run(seed, drift, **options) for seed in range(count)], axis=0)
        rows.append(
            {
                "the date is": "--time" if options else "a feature",
                "fraud": "drifts" if drift else "is steady",
                "runs": count,
                "recall in its interval": f"{found[0]:.0%}",
                "promised recall": f"{found[1]:.2f}",
                "true recall": f"{found[2]:.2f}",
                "count in its interval": f"{found[4]:.0%}",
                "dated_labels": f"{found[3]:.0%}",
            }
        )
        print(rows[-1], flush=True)
    command = f"python -m studies.late_labels {runs}"
    write_result(RESULTS / "late-labels.md", "Late labels", command, markdown_table(rows))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 15)
