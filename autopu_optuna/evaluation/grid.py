"""The outer folds that an experiment consists of, each identified by its content."""

from dataclasses import dataclass
from itertools import product

from autopu_optuna.errors import InputError
from autopu_optuna.evaluation.datasets import NOT_PLAIN, Benchmark
from autopu_optuna.evaluation.entries import content_key, inside
from autopu_optuna.evaluation.experiment import Experiment, Method
from autopu_optuna.evaluation.splits import check_splittable

# Raise it whenever the folds, the hidden positives or the seeds are drawn differently.
_PROTOCOL = 1


@dataclass(frozen=True)
class OuterFold:
    """One outer fold, which is the same for every method. `table` is the table's key."""

    dataset: str
    table: str
    hidden: float
    hiding: str
    seed: int
    fold: int
    folds: int

    def key(self, method: Method) -> str:
        place = (self.hidden, self.hiding, self.seed, self.fold, self.folds)
        own = method.key_if_not_plain if self.table.endswith(NOT_PLAIN) else method.key
        return content_key(_PROTOCOL, self.table.removesuffix(NOT_PLAIN), own, *place)

    def __str__(self) -> str:
        return (
            f"{self.dataset}, {self.hidden:.0%} hidden ({self.hiding}), "
            f"seed {self.seed}, fold {self.fold + 1}"
        )


def load_tables(experiment: Experiment) -> dict[str, Benchmark]:
    tables = {source.name: source.load() for source in experiment.sources}
    for name, table in tables.items():
        with inside(f"dataset {name!r}"):
            if table.split is None:
                share = max(experiment.shares) if table.known is None else 0
                check_splittable(table.table, share, experiment.folds)
            elif experiment.folds > 1:
                raise InputError("it brings its own test rows: set folds = 1")
    return tables


def table_keys(tables: dict[str, Benchmark]) -> dict[str, str]:
    return {name: table.key for name, table in tables.items()}


def outer_folds(experiment: Experiment, keys: dict[str, str]) -> list[OuterFold]:
    """`keys` has the key of each table, by its name."""
    places = product(
        experiment.seeds, experiment.hidings, experiment.shares, keys, range(experiment.folds)
    )
    return [
        OuterFold(name, keys[name], share, hiding, seed, fold, experiment.folds)
        for seed, hiding, share, name, fold in places
    ]
