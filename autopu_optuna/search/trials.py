"""Trials as plain records, and a search's whole result, apart from any database."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import optuna
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial, TrialState

from autopu_optuna.classifiers.plugin import Plugins
from autopu_optuna.data.sample import Sample
from autopu_optuna.search.recipe import Recipe


@dataclass
class StoredTrial:
    number: int
    params: dict[str, Any] = field(default_factory=dict)
    distributions: dict[str, BaseDistribution] = field(default_factory=dict)
    attrs: dict[str, Any] = field(default_factory=dict)
    state: TrialState = TrialState.WAITING
    value: float | None = None
    trial_id: int = -1
    started: datetime | None = None
    finished: datetime | None = None


@dataclass(frozen=True)
class SearchResult:
    """All that the final model needs of a study.

    Attributes
    ----------
    sample, final_sample : The rows that the trials saw, and those that the model is fitted on.
    trials : Those within the budget, as they stood when they were read.
    exemptions : Why a rerun may give other trials or another model.
    attrs : The study's user attributes.
    """

    name: str
    recipe: Recipe
    plugins: Plugins
    sample: Sample
    final_sample: Sample
    trials: list[StoredTrial]
    trial_budget: int
    exemptions: list[str] = field(default_factory=list)
    attrs: Mapping[str, Any] = field(default_factory=dict)

    def to_optuna(self) -> optuna.Study:
        """A study in memory, which holds no connection and no password."""
        study = quiet_study(self.name, optuna.samplers.RandomSampler())
        for key, value in self.attrs.items():
            study.set_user_attr(key, value)
        study.add_trials(map(frozen, self.trials))
        return study


def best_first(trials: list[StoredTrial]) -> list[StoredTrial]:
    """The scored trials, without repeats. The earlier of equals comes first."""
    scored = (t for t in trials if t.value is not None and "repeat_of" not in t.attrs)
    return sorted(scored, key=lambda trial: -(trial.value or 0))


def frozen(trial: StoredTrial) -> FrozenTrial:
    result = optuna.trial.create_trial(
        state=trial.state,
        value=trial.value,
        params=trial.params,
        distributions=trial.distributions,
        user_attrs=trial.attrs,
    )
    result.number = trial.number
    result.datetime_start, result.datetime_complete = trial.started, trial.finished
    return result


def quiet_study(
    name: str,
    sampler: optuna.samplers.BaseSampler,
    storage: optuna.storages.InMemoryStorage | None = None,
) -> optuna.Study:
    """An in-memory study, without the line that Optuna logs for each new one."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(max(verbosity, optuna.logging.WARNING))
    try:
        return optuna.create_study(
            storage=storage, study_name=name, sampler=sampler, direction="maximize"
        )
    finally:
        optuna.logging.set_verbosity(verbosity)
