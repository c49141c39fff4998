"""What a runner's process is asked to do. Heavy modules load only there."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from autopu_optuna.learners.memo import Memo, Scored
    from autopu_optuna.search.problem import Problem

_memo: "Memo | None" = None
_problem: "Problem | None" = None


def warm_up(offset: float) -> float:
    """Load every kernel. Returns the seconds spent on compiling those that were not cached."""
    import numpy as np
    from numba.core.event import install_timer

    from autopu_optuna.classifiers import warmup
    from autopu_optuna.classifiers.regression_forest import tree_predictions

    timings: list[float] = []
    with install_timer("numba:compile", timings.append):
        warmup.warm_up(offset)
        tree_predictions(np.eye(4), np.arange(4.0), np.eye(4), seed=0)  # The samplers' surrogate.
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
