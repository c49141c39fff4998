"""The outer folds that an experiment consists of, each identified by its content."""

from dataclasses import dataclass
from itertools import product

from autopu_optuna.evaluation.datasets import table_key
from autopu_optuna.evaluation.entries import content_key, inside
from autopu_optuna.evaluation.experiment import Experiment, Method
from autopu_optuna.evaluation.splits import check_splittable
from autopu_optuna.tables import Dataset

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
        return content_key(_PROTOCOL, self.table, method.key, *place)

    def __str__(self) -> str:
        return (
            f"{self.dataset}, {self.hidden:.0%} hidden ({self.hiding}), "
            f"seed {self.seed}, fold {self.fold + 1}"
        )


def load_tables(experiment: Experiment) -> dict[str, Dataset]:
    tables = {source.name: source.load() for source in experiment.sources}
    for name, table in tables.items():
        with inside(f"dataset {name!r}"):
            check_splittable(table, max(experiment.shares), experiment.folds)
    return tables


def table_keys(tables: dict[str, Dataset]) -> dict[str, str]:
    return {name: table_key(table) for name, table in tables.items()}


def outer_folds(experiment: Experiment, keys: dict[str, str]) -> list[OuterFold]:
    """`keys` has the key of each table, by its name."""
    places = product(
        experiment.seeds, experiment.hidings, experiment.shares, keys, range(experiment.folds)
    )
    return [
        OuterFold(name, keys[name], share, hiding, seed, fold, experiment.folds)
        for seed, hiding, share, name, fold in places
    ]
