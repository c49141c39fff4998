"""`autopu demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from autopu_optuna.cli import display
from autopu_optuna.cli.fitting import DEFAULT_STUDY, run_fit
from autopu_optuna.cli.options import Out, SearchOptions, Seed, Workers

if TYPE_CHECKING:
    from autopu_optuna.workers.submission import Submission

_HIDDEN_SHARE = 0.4


def demo(
    out: Out = Path("autopu-demo"),
    trials: Annotated[int | None, Option(help="The number of trials.")] = None,
    workers: Workers = -1,
    seed: Seed = 0,
) -> None:
    """Hide 40% of the cancers in scikit-learn's breast-cancer table, and look for them."""
    truth: dict[str, Any] = {}

    options = SearchOptions(trials=trials, seed=seed)

    def read() -> "Submission":
        import numpy as np
        from sklearn.datasets import load_breast_cancer

        from autopu_optuna.tables import Dataset
        from autopu_optuna.workers.submission import Submission

        X, target = load_breast_cancer(return_X_y=True, as_frame=True)
        malignant = np.flatnonzero(target == 0)
        count = round(_HIDDEN_SHARE * len(malignant))
        truth["hidden"] = np.random.default_rng(seed).choice(malignant, count, replace=False)
        labelled = np.isin(np.arange(len(X)), np.setdiff1d(malignant, truth["hidden"]))
        dataset = Dataset.from_arrays(X, labelled.astype(int))
        return Submission(DEFAULT_STUDY, dataset, options.request())

    shortlist = run_fit(read, options, out, workers).shortlist
    hidden = set(truth["hidden"].tolist())
    found = len(hidden.intersection(shortlist[: len(hidden)].tolist()))
    display.result(
        [
            f"Found {found} of the {len(hidden)} hidden positives in the shortlist's top "
            f"{len(hidden)} rows; chance would find {len(hidden) ** 2 / len(shortlist):.0f}."
        ]
    )
