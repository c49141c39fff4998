"""An experiment's rows, gathered into one cell for each method and dataset."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import product
from statistics import fmean

from autopu_optuna.evaluation.datasets import Source
from autopu_optuna.evaluation.experiment import Experiment, Method
from autopu_optuna.evaluation.grid import outer_folds
from autopu_optuna.evaluation.records import Records, Row, cell_of
from autopu_optuna.evaluation.splits import HIDINGS

POOLED = ("f_measure", "precision", "recall")


def pooled(rows: list[Row]) -> dict[str, float]:
    """Scores of the summed counts of these folds. Each is 0 without a hit."""
    tp, fp, fn = (sum(row[count] for row in rows) for count in ("tp", "fp", "fn"))
    wholes = (tp + (fp + fn) / 2, tp + fp, tp + fn)
    return {name: tp / whole if tp else 0.0 for name, whole in zip(POOLED, wholes, strict=True)}


@dataclass
class Cell:
    """The folds of all seeds. Only a cell that has them all is scored."""

    expected: int
    rows: list[Row] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    @property
    def is_complete(self) -> bool:
        return len(self.rows) == self.expected

    @property
    def state(self) -> str:
        if self.errors:
            return "failed"
        return f"{len(self.rows)} of {self.expected} folds" if self.rows else "not run"

    def by_seed(self) -> list[list[Row]]:
        seeds = sorted({row["seed"] for row in self.rows})
        return [[row for row in self.rows if row["seed"] == seed] for seed in seeds]

    def value(self, name: str) -> float:
        """Pooled over folds and averaged over seeds, or else the mean of a column."""
        if name in POOLED:
            return fmean(pooled(rows)[name] for rows in self.by_seed())
        return fmean(row[name] for row in self.rows)


@dataclass(frozen=True)
class Scenario:
    """One collection of datasets under one way of hiding. `cells` is by method, then by dataset."""

    collection: str
    hidden: float
    hiding: str
    datasets: list[str]
    methods: list[Method]
    cells: dict[str, dict[str, Cell]]
    has_own_labels: bool = False
    known: int | None = None

    @property
    def title(self) -> str:
        hidden = f"{100 * self.hidden:g}% of the positives hidden {HIDINGS[self.hiding]}"
        if self.known:
            hidden = f"{self.known} known, the other positives hidden {HIDINGS[self.hiding]}"
        hidden = "labelled as given" if self.has_own_labels else hidden
        return f"{self.collection}: {hidden}" if self.collection else hidden

    @property
    def is_started(self) -> bool:
        return any(cell.rows or cell.errors for row in self.cells.values() for cell in row.values())

    def scored_datasets(self) -> list[str]:
        """Those on which some method is complete."""
        return sorted({name for cells in self.complete().values() for name in cells})

    def comparable(self) -> dict[str, dict[str, Cell]]:
        """The cells of the methods that are complete on every scored dataset."""
        total = len(self.scored_datasets())
        return {method: cells for method, cells in self.complete().items() if len(cells) == total}

    def complete(self) -> dict[str, dict[str, Cell]]:
        """The complete cells, of the methods that have any."""
        found = {
            method: {name: cell for name, cell in cells.items() if cell.is_complete}
            for method, cells in self.cells.items()
        }
        return {method: cells for method, cells in found.items() if cells}


def rows_of(cells: dict[str, Cell]) -> list[Row]:
    return [row for cell in cells.values() for row in cell.rows]


def scenarios(experiment: Experiment) -> list[Scenario]:
    rows = Records(experiment.results).rows()
    keys = {source.name: _key_of(source, rows) for source in experiment.sources}
    cells: dict[tuple[str, float, int | None, str, str], Cell] = defaultdict(
        lambda: Cell(len(experiment.seeds) * experiment.folds)
    )
    for fold, method in product(outer_folds(experiment, keys), experiment.methods):
        if row := rows.get(fold.key(method)):
            cell = cells[fold.hiding, fold.hidden, fold.known, method.name, fold.dataset]
            if row["error"]:
                cell.errors.append(row["error"])
            else:
                cell.rows.append(row)
    found = []
    for collection, hiding, (share, known) in product(
        experiment.collections, experiment.hidings, experiment.amounts
    ):
        sources = [source for source in experiment.sources if source.collection == collection]
        names, given = [each.name for each in sources], all(each.has_own_labels for each in sources)
        grid = {
            method.name: {name: cells[hiding, share, known, method.name, name] for name in names}
            for method in experiment.methods
        }
        methods = experiment.methods
        found.append(Scenario(collection, share, hiding, names, methods, grid, given, known))
    return found


def _key_of(source: Source, rows: dict[str, Row]) -> str:
    """Without its file, a table is taken to be the last one that was run under its name."""
    if source.file is None or source.file.exists():
        return source.load().key
    name = cell_of(source.name)
    named = (row["table"] for row in reversed(rows.values()) if row["dataset"] == name)
    return next(named, "")
