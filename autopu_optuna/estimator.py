"""The search as a scikit-learn estimator."""

import math
import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import optuna
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from autopu_optuna.arrays import Floats
from autopu_optuna.ensemble.model_file import load_model
from autopu_optuna.ensemble.resources import Resources
from autopu_optuna.errors import InputError, options_spelled
from autopu_optuna.genes import Params
from autopu_optuna.inference.aims import Aims
from autopu_optuna.learners.base import PUEstimator
from autopu_optuna.project.project import Project, best_params
from autopu_optuna.report.cells import new_row_reasons
from autopu_optuna.report.checking import to_check_columns
from autopu_optuna.report.export import export_model, export_report
from autopu_optuna.report.notebook import notebook_summary
from autopu_optuna.report.novelty import novelty_warnings
from autopu_optuna.report.scores import WHOLE_NUMBERS, score_columns
from autopu_optuna.report.summary import summarise
from autopu_optuna.result import FitResult
from autopu_optuna.search.callbacks import Callback, checked_callbacks
from autopu_optuna.search.plugins import plugins_of
from autopu_optuna.search.request import Request
from autopu_optuna.storage.database import Database
from autopu_optuna.storage.location import Location, locate
from autopu_optuna.tables import Rows, rows_of
from autopu_optuna.tables.checks import FINGERPRINT, checks_from_vector
from autopu_optuna.validation import flag, seconds, share, whole_number
from autopu_optuna.workers.runners import Pool, runner_count
from autopu_optuna.workers.status import SearchProgress
from autopu_optuna.workers.submission import Submission

_ARGUMENTS = {
    "time": "time",
    "prior": "prior",
    "random_labels": "random_labels",
    "check_for": "check_for",
    "plugin": "classifiers",
    "start_study": "start_from=(storage, name)",
}


class AutoPUClassifier(PUEstimator):
    """Search for the best positive-unlabelled learner, and fit it.

    Parameters
    ----------
    preset : str
        ``"auto"``, or a published system: ``"ga-1"``, ``"ga-2"``, ``"bo-1"``, ``"bo-2"``,
        ``"ebo-1"``, ``"ebo-2"``, ``"nas"`` or ``"ga-paper"``.
    n_trials : int, optional
        The number of Optuna trials, in place of the preset's.
    time_budget : float, optional
        Seconds for this call of `fit`, apart from first-time compilation.
    n_jobs : int
        Trials that run at once, or -1 for one on each core. It changes no result.
    storage : str or path, optional
        A PostgreSQL or SQLite URL, or a folder. There the study can be resumed, browsed, and
        helped by ``autopu worker``. By default it is kept in memory. A pickle of the
        estimator holds this URL: use `save`, or give the password in ``PGPASSWORD``.
    study_name : str, optional
        By default a name derived from the data and settings, so that the same fit resumes.
    random_state : int, RandomState or None
    goal : {"f1", "precision", "recall"}
        What the threshold of `predict` favours.
    prior : float, optional
        The share of positives in all rows, if it is known. With `case_control`, their share in
        the unlabelled rows.
    case_control : bool
        The unlabelled rows are a sample of their own, as background points are.
    random_labels : bool
        The known positives are a random sample of all positives, so the ranges may be narrower.
    check_for : {"hits", "count"}, optional
        What the rows in `to_check_` are for. By default the count until it is pinned, then hits.
    trial_timeout : float, optional
        Seconds after which a trial is killed, in place of 3,600.
    sampler, space, objective, final_model, engine, population, batch_size : optional
        Each replaces one setting of the preset, as the flag of the same name does.
    only : dict, optional
        Narrows the space. For each gene, a list of its choices or a number's ``(low, high)``,
        as in ``{"classifier": ["svm"], "svm_c": (1, 10)}``.
    classifiers : dict, optional
        Classifiers to add: ``{"name": (estimator, {"setting": optuna_distribution})}``.
    start_from : str, path, (storage, name) or optuna.Study, optional
        The best trials of this study, such as an earlier fit's `study_`, are tried first.
    bias : column or list of columns, optional
        Columns of `X`, by name or by position from 0, that say how likely a positive was to be
        labelled, such as citations or survey effort. They are no features.
    time : column, optional
        When each row arose. It allows for labels that arrive late, and is no feature.
    categorical : column or list of columns, optional
        Columns to read as categories, such as numeric codes.
    text : column or list of columns, optional
        Columns to read as free text, where they are too short or too alike to be taken for it.
    callbacks : list of callable, optional
        Each is called with the study and the trial after every trial, in the trials' order, as
        in `optuna.Study.optimize`. It may end the search with ``study.stop()``.
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    study_ : optuna.Study
        A copy of the study in memory.
    best_params_ : dict
    best_score_ : float
        Both are None with under five labelled rows, as no search is run.
    threshold_ : float
        `predict` gives the positive class above this probability. It may be set after `fit`.
    summary_ : dict
        What the command writes to ``summary.json``.
    shortlist_ : ndarray of int
        The unlabelled training rows, most likely positive first.
    to_check_ : pandas.DataFrame
        The rows proposed for checking, as in ``to_check.csv``, under the index of `X`.
    scores_ : pandas.DataFrame
        What the command writes to ``scores.csv``, under the index of `X`. Its `score` is from
        models that were not fitted on the row. It is worked out on first use.

    References
    ----------
    Saunders, "Automated Machine Learning for Positive-Unlabelled Learning", PhD thesis,
    University of Kent, 2023.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> s = (X[:, 0] > 0.5) & (np.arange(200) % 2 == 0)
    >>> model = AutoPUClassifier(n_trials=6).fit(X, s.astype(int))
    >>> model.predict([[2, 0], [-2, 0]]).tolist()
    [1, 0]
    """

    def __init__(
        self,
        preset: str = "auto",
        n_trials: int | None = None,
        time_budget: float | None = None,
        n_jobs: int | None = 1,
        storage: str | os.PathLike[str] | None = None,
        study_name: str | None = None,
        random_state: Any = 0,
        *,
        goal: str = "f1",
        prior: float | None = None,
        case_control: bool = False,
        random_labels: bool = False,
        check_for: str | None = None,
        trial_timeout: float | None = None,
        sampler: str | None = None,
        space: str | None = None,
        objective: str | None = None,
        final_model: str | None = None,
        engine: str | None = None,
        population: int | None = None,
        batch_size: int | None = None,
        only: Mapping[str, Any] | None = None,
        classifiers: Mapping[str, Any] | None = None,
        start_from: Any = None,
        bias: Any = None,
        time: Any = None,
        categorical: Any = None,
        text: Any = None,
        callbacks: Sequence[Callback] | None = None,
        verbose: bool = False,
    ) -> None:
        self.preset = preset
        self.n_trials = n_trials
        self.time_budget = time_budget
        self.n_jobs = n_jobs
        self.storage = storage
        self.study_name = study_name
        self.random_state = random_state
        self.goal = goal
        self.prior = prior
        self.case_control = case_control
        self.random_labels = random_labels
        self.check_for = check_for
        self.trial_timeout = trial_timeout
        self.sampler = sampler
        self.space = space
        self.objective = objective
        self.final_model = final_model
        self.engine = engine
        self.population = population
        self.batch_size = batch_size
        self.only = only
        self.classifiers = classifiers
        self.start_from = start_from
        self.bias = bias
        self.time = time
        self.categorical = categorical
        self.text = text
        self.callbacks = callbacks
        self.verbose = verbose

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        checked: ArrayLike | None = None,
        gather: Any = None,
        links: Any = None,
    ) -> Self:
        """Search and fit. `y` is 1 for a labelled positive and 0 for an unlabelled row.

        `X` is a frame, an array or a sparse matrix.

        Rows with equal `groups`, such as one patient's, stay in one fold. `checked` has 1, 0 or a
        missing value for each row: the results of checking. They add to those given before, and a
        search that this estimator or its storage holds already is not repeated.

        `gather` has several rows for each id, such as terms or transactions. `links` has pairs of
        ids, and perhaps a weight. Each is a frame, a path, or a list of those. With either, `X`
        must be a frame whose index has the ids, and it needs no columns.
        """
        budget = math.inf if self.time_budget is None else seconds("time_budget", self.time_budget)
        resources = Resources(runner_count("n_jobs", self.n_jobs), budget)
        location = None if self.storage is None else locate(self.storage)
        with options_spelled(_ARGUMENTS):
            roles = {name: getattr(self, name) for name in ("bias", "time", "categorical", "text")}
            request = self._request()
            dataset = self._read(X, y, groups, gather=gather, links=links, **roles)
            results = {} if checked is None else checks_from_vector(checked, len(dataset.labelled))
            read_as = partial(rows_of, data=X, gather=gather, links=links)
            submission = Submission(self.study_name, dataset, request, results, read_as=read_as)
            result = self._search(submission, location, resources, goes_on=checked is not None)
        self._warn_of_more(dataset, result.dataset)
        self.study_ = result.search.to_optuna()
        self.summary_ = summarise(result)
        best = result.best
        self.best_params_ = best.params if best else None
        self.best_score_ = best.value if best else None
        self.shortlist_ = result.shortlist
        self._result: FitResult = result
        self._index = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(result.scores))
        self.__dict__.pop("scores_", None)  # An earlier fit's.
        columns = to_check_columns(result, result.to_check)
        columns.pop(FINGERPRINT, None)  # The index says which row each one is.
        self.to_check_ = pd.DataFrame(columns, self._index[result.to_check])
        self._model = result.model
        self.threshold_ = result.model.threshold
        self._fitted_on(result.dataset, y)
        return self

    def _search(
        self, submission: Submission, location: Location | None, resources: Resources, goes_on: bool
    ) -> FitResult:
        """Without a storage, the estimator keeps its project as bytes, for a round of checks."""
        callbacks, request = checked_callbacks(self.callbacks), submission.request
        digests = submission.digests_for(request.recipe)
        asked = (submission.project_name, digests, request.identity(), request.trials)
        earlier, stored = getattr(self, "_in_memory", (None, None))
        is_resumed = location is None and goes_on and earlier == asked
        storage = location or Database.from_bytes(stored if is_resumed else None)
        project = Project.submit(storage, submission, adopt_versions=True)
        with project.database:
            if is_resumed:
                result = project.result(resources, len(self._result.search.trials))
            else:
                with Pool(resources.threads) as pool, _progress_bar(self.verbose) as show:
                    result = project.fit(pool, resources, show, callbacks)
            result.study.loaded_branches()
            self._in_memory = (
                (asked, project.database.to_bytes()) if location is None else (None, None)
            )
        return result

    @cached_property
    def scores_(self) -> pd.DataFrame:
        frame = pd.DataFrame(score_columns(self._result), index=self._index)
        return frame.astype(dict.fromkeys(WHOLE_NUMBERS, "Int64"))

    def predict_proba(self, X: ArrayLike, gather: Any = None, links: Any = None) -> Floats:
        """Two columns: the probability that a row is negative, and that it is positive.

        A model that was fitted with `gather` or `links` needs those of the new rows.
        """
        positive = self._probability(self._rows(X, gather, links))
        return np.column_stack([1 - positive, positive])

    def predict(self, X: ArrayLike, gather: Any = None, links: Any = None) -> NDArray[Any]:
        """`classes_[1]` for each row that is predicted positive, else `classes_[0]`."""
        positive = self.predict_proba(X, gather, links)[:, 1] > self.threshold_
        return self.classes_[positive.astype(int)]

    def explain(self, X: ArrayLike, gather: Any = None, links: Any = None) -> pd.DataFrame:
        """Each new row's `probability`, and `reason_1` to `reason_3`: values that raise its score.

        For the training rows, use `scores_`, whose scores and reasons are held out.
        """
        rows = self._rows(X, gather, links)
        columns = {"probability": self._probability(rows), **new_row_reasons(self._model, rows)}
        return pd.DataFrame(columns, index=X.index if isinstance(X, pd.DataFrame) else None)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write the page that the command writes to ``report.html``."""
        check_is_fitted(self, "classes_")
        if not hasattr(self, "_result"):
            raise InputError(
                "a loaded model has no table to report on: fit it, or export its study"
            )
        for note in export_report(self.summary_, self._result, Path(path)):
            warnings.warn(note, stacklevel=2)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """In a notebook, a fitted estimator shows its advice."""
        if not hasattr(self, "summary_"):
            return super()._repr_mimebundle_(**options)
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    @property
    def _repr_html_(self) -> Callable[[], str]:
        if not hasattr(self, "summary_"):
            return super()._repr_html_
        return lambda: notebook_summary(repr(self), self.summary_)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as a file that ``autopu predict`` and `load` read."""
        check_is_fitted(self, "classes_")
        model = replace(self._model, threshold=share("threshold_", self.threshold_))
        for note in export_model(model, Path(path)):
            warnings.warn(note, stacklevel=2)

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], classifiers: Mapping[str, Any] | None = None
    ) -> Self:
        """An estimator that predicts with a saved model, with the classes 0 and 1.

        A model that holds added classifiers needs the `classifiers` that it was fitted with.
        """
        estimator = cls(classifiers=classifiers)
        with options_spelled(_ARGUMENTS):
            estimator._model = model = load_model(path, plugins_of(classifiers))
        estimator._schema = model.schema
        estimator.threshold_ = model.threshold
        names = model.schema.inputs
        estimator.n_features_in_ = model.schema.sparse_width or len(names)
        if model.schema.named:
            estimator.feature_names_in_ = np.array(names, dtype=object)
        estimator.classes_ = np.array([0, 1])
        return estimator

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _probability(self, rows: Rows) -> Floats:
        for warning in novelty_warnings(self._model, rows.values):
            warnings.warn(warning, stacklevel=3)
        resources = Resources(runner_count("n_jobs", self.n_jobs))
        return self._model.probability(rows.values, rows.contents, resources)

    def _request(self) -> Request:
        return Request.of(
            self.preset,
            trials=None if self.n_trials is None else whole_number("n_trials", self.n_trials),
            trial_timeout=self.trial_timeout,
            aims=Aims(self.goal, self.prior, self.case_control, self.random_labels, self.check_for),
            only=self.only,
            plugins=plugins_of(self.classifiers),
            start=_start(self.start_from),
            seed=self._seed(),
            sampler=self.sampler,
            space=self.space,
            objective=self.objective,
            final_model=self.final_model,
            engine=self.engine,
            population=self.population,
            batch_size=self.batch_size,
        )

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("storage", "start_from"):
            value = _masked(value)
        super().__setattr__(name, value)


def _start(source: Any) -> Sequence[Params]:
    if source is None:
        return ()
    source, name = source if isinstance(source, tuple) and len(source) == 2 else (source, None)
    if not isinstance(source, str | os.PathLike | optuna.Study):
        raise InputError(
            f"start_from is a {type(source).__name__}: give a storage, (storage, study name), or "
            "a fitted estimator's study_"
        )
    return best_params(source, name)


@contextmanager
def _progress_bar(verbose: Any) -> Iterator[Callable[[SearchProgress], None] | None]:
    if not flag("verbose", min(verbose, 1) if isinstance(verbose, int) else verbose):
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, TextColumn, TimeRemainingColumn
    from rich.progress import Progress as Bar

    columns = BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}")
    console = Console(stderr=True)
    # What a callback prints must stay on stdout.
    with Bar(*columns, TimeRemainingColumn(), console=console, redirect_stdout=False) as bar:
        task = bar.add_task("trials", total=None)

        def show(state: SearchProgress) -> None:
            text = "trials" if state.best is None else f"trials, best score {state.best:.4f}"
            bar.update(task, completed=state.finished, total=state.budget, description=text)

        yield show


def _masked(value: Any) -> Any:
    if type(value) is tuple and value and (first := _masked(value[0])) is not value[0]:
        return (first, *value[1:])
    return _Url(value) if type(value) is str and "://" in value else value


class _Url(str):
    """Notebooks and logs show an estimator's arguments, and a storage URL may hold a password."""

    def __repr__(self) -> str:
        return repr(self.partition("://")[0] + "://...")
