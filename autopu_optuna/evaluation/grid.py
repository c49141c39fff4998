"""The outer folds that an experiment consists of, each identified by its content."""

from dataclasses import dataclass
from itertools import product

from autopu_optuna.errors import InputError
from autopu_optuna.evaluation.datasets import NOT_PLAIN, Benchmark
from autopu_optuna.evaluation.entries import content_key, inside
from autopu_optuna.evaluation.experiment import Experiment, Method
from autopu_optuna.evaluation.splits import check_splittable, in_training

# Raise it whenever the folds, the hidden positives or the seeds are drawn differently.
_PROTOCOL = 1


@dataclass(frozen=True)
class OuterFold:
    """One outer fold, which is the same for every method. `table` is the table's key.

    With a count of `known` positives, the share `hidden` plays no part.
    """

    dataset: str
    table: str
    hidden: float
    hiding: str
    seed: int
    fold: int
    folds: int
    known: int | None = None
    known_negatives: int = 0

    def key(self, method: Method) -> str:
        place = (self.hidden, self.hiding, self.seed, self.fold, self.folds)
        # Only where they are set, so that the keys of earlier results stand.
        counts = (self.known, self.known_negatives) if self.known or self.known_negatives else ()
        own = method.key_if_not_plain if self.table.endswith(NOT_PLAIN) else method.key
        return content_key(_PROTOCOL, self.table.removesuffix(NOT_PLAIN), own, *place, *counts)

    def suits(self, method: Method, benchmark: Benchmark) -> bool:
        """False if no positive would be hidden, or the checks would take over half of the rows."""
        if benchmark.split:
            return True
        truth = benchmark.table.labelled
        positives = in_training(int(truth.sum()), self.folds)
        if benchmark.known is not None:
            labelled = in_training(int(benchmark.known.sum()), self.folds)
        elif self.known and self.known >= positives:
            return False
        else:
            labelled = self.known or positives - round(self.hidden * positives)
        return 2 * method.checks <= in_training(len(truth), self.folds) - labelled

    def __str__(self) -> str:
        labels = f"{self.known} known" if self.known else f"{self.hidden:.0%} hidden"
        return f"{self.dataset}, {labels} ({self.hiding}), seed {self.seed}, fold {self.fold + 1}"


def load_tables(experiment: Experiment) -> dict[str, Benchmark]:
    tables = {source.name: source.load() for source in experiment.sources}
    for name, table in tables.items():
        with inside(f"dataset {name!r}"):
            if table.split is None:
                share = max(experiment.shares, default=0) if table.known is None else 0
                check_splittable(table.table, share, experiment.folds)
            elif experiment.folds > 1:
                raise InputError("it brings its own test rows: set folds = 1")
    return tables


def table_keys(tables: dict[str, Benchmark]) -> dict[str, str]:
    return {name: table.key for name, table in tables.items()}


def outer_folds(experiment: Experiment, keys: dict[str, str]) -> list[OuterFold]:
    """`keys` has the key of each table, by its name."""
    places = product(
        experiment.seeds, experiment.hidings, experiment.amounts, keys, range(experiment.folds)
    )
    folds, negatives = experiment.folds, experiment.known_negatives
    return [
        OuterFold(name, keys[name], share, hiding, seed, fold, folds, known, negatives)
        for seed, hiding, (share, known), name, fold in places
    ]
