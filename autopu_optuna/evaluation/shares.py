"""Scenarios that differ only in the share of positives hidden, taken together."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean

from autopu_optuna.evaluation.cells import Scenario
from autopu_optuna.evaluation.splits import HIDINGS


@dataclass(frozen=True)
class ShareSeries:
    """Scenarios with results, of one collection and one way of hiding, by rising share hidden."""

    scenarios: list[Scenario]

    @property
    def title(self) -> str:
        first = self.scenarios[0]
        hidden = f"{', '.join(self.shares)} of the positives hidden {HIDINGS[first.hiding]}"
        return f"{first.collection}: across {hidden}" if first.collection else f"Across {hidden}"

    @property
    def shares(self) -> list[str]:
        return [f"{100 * scenario.hidden:g}%" for scenario in self.scenarios]

    def common_datasets(self) -> set[str]:
        """Return the datasets that have results at every share."""
        return set.intersection(*(set(each.scored_datasets()) for each in self.scenarios))

    def f_measures(self) -> dict[str, list[float | None]]:
        """Return each method's mean over the common datasets, at each share.

        A mean that would lack a dataset is None, and a method with no mean is left out.
        """
        datasets = self.common_datasets()

        def mean(scenario: Scenario, method: str) -> float | None:
            cells = [scenario.cells[method][name] for name in datasets]
            if not cells or not all(cell.is_complete for cell in cells):
                return None
            return fmean(cell.value("f_measure") for cell in cells)

        found = {m: [mean(each, m) for each in self.scenarios] for m in self.scenarios[0].cells}
        return {m: means for m, means in found.items() if any(x is not None for x in means)}


def share_series(scenarios: list[Scenario]) -> list[ShareSeries]:
    """Return a series for each collection and way of hiding with results at two or more shares."""
    groups: dict[tuple[str, str], list[Scenario]] = defaultdict(list)
    for scenario in scenarios:
        if scenario.complete() and not scenario.known:
            groups[scenario.collection, scenario.hiding].append(scenario)
    return [
        ShareSeries(sorted(group, key=lambda scenario: scenario.hidden))
        for group in groups.values()
        if len(group) > 1
    ]
