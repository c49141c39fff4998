"""Read from a stored study all that its final model needs."""

from autopu_optuna.ensemble.candidates import candidate_trials
from autopu_optuna.search.trials import SearchResult
from autopu_optuna.storage.failures import Damaged
from autopu_optuna.storage.study import Study
from autopu_optuna.workers.status import describe


def read_search(study: Study, count: int | None = None) -> SearchResult:
    """The study as it stands, or its first `count` trials."""
    trials, status = study.trials()[:count], describe(study)
    if gaps := [place for place, trial in enumerate(trials) if trial.number != place]:
        raise Damaged(
            f"study {study.name!r} is damaged, as it lacks trial {gaps[0]}: resume it with "
            "`autopu fit` or `autopu worker --study`, which runs the missing trials"
        )
    if versions := ", ".join(study.other_versions()):
        status["exemptions"].append(f"the model was refitted without the study's {versions}")
    needed = candidate_trials(study.recipe, trials) if study.settings.has_estimates else []
    return SearchResult(
        study.name,
        study.recipe,
        study.aims(),
        study.plugins,
        study.sample(),
        study.final_sample(),
        trials,
        status["trial_budget"],
        {trial.number: study.scores(trial.number) for trial in needed},
        status["exemptions"],
        study.user_attrs(),
        study.database.read(study.rounds),
        study.to_check(),
    )
