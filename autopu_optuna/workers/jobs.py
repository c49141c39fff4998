"""What a runner's process is asked to do. Heavy modules load only there."""

from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from autopu_optuna.learners.memo import Memo, Scored
    from autopu_optuna.search.problem import Problem

# Nearly every study uses these, so a runner loads them before it knows its study.
COMMON_PARTS = ("classifier random_forest", "classifier logistic_regression")
# A family that is not given a classifier -> the one whose kernels it runs.
_FITTED_BY = {
    "family nnpu": "classifier mlp",
    "family network": "classifier mlp",
    "family boosted": "classifier hist_gradient_boosting",
}

_memo: "Memo | None" = None
_problem: "Problem | None" = None


def warm_up(parts: Collection[str] | None = None) -> float:
    """Load the kernels for these of a recipe's `versions`, or else all kernels.

    Returns the seconds spent on compiling those that were not cached.
    """
    from numba.core.event import install_timer

    from autopu_optuna.classifiers import CLASSIFIER_NAMES, warmup

    used = {_FITTED_BY.get(part, part) for part in parts or ()}
    names = [name for name in CLASSIFIER_NAMES if not used or f"classifier {name}" in used]
    timings: list[float] = []
    with install_timer("numba:compile", timings.append):
        warmup.warm_up(names)
    return sum(timings)


def forget() -> None:
    global _memo, _problem
    _memo = _problem = None


def run(
    job: "Callable[[Problem, dict[str, Any]], Any]",
    params: dict[str, Any],
    problem_parts: tuple[Any, ...] | None,
    news: "dict[bytes, Scored]",
) -> "tuple[Any, dict[bytes, Scored]]":
    """`problem_parts` is None for the same problem as last time. Memo entries go both ways."""
    from autopu_optuna.learners.memo import Memo
    from autopu_optuna.search.problem import Problem

    global _memo, _problem
    _memo = _memo or Memo()
    _memo.learn(news)
    if problem_parts is not None:
        _problem = None  # Free the old folds first.
        task, folds, recipe, plugins = problem_parts
        _problem = Problem(task, folds, recipe, plugins, _memo)
    assert _problem is not None
    return job(_problem, params), _memo.take_news()
