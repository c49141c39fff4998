"""Single PU learners as scikit-learn estimators."""

from collections.abc import Callable
from typing import Any, Self

from numpy.typing import ArrayLike

from autopu_optuna.arrays import Floats, Indices
from autopu_optuna.classifiers import CLASSIFIER_NAMES, ENGINES, Predictor
from autopu_optuna.features.preparer import Preparer
from autopu_optuna.learners.base import PUEstimator
from autopu_optuna.learners.baselines import fit_df_pu, fit_s_em
from autopu_optuna.learners.threads import one_blas_thread
from autopu_optuna.learners.training import WHOLE, Training
from autopu_optuna.learners.two_step import two_step_from
from autopu_optuna.tables import Rows
from autopu_optuna.validation import check_choice, flag, share, whole_number

_Learner = Callable[[Training], tuple[Predictor, Indices]]


class _ReliableNegativeLearner(PUEstimator):
    engine: str

    def _learner(self) -> _Learner:
        """Checks the settings."""
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit on features `X`, with `y` 1 for a labelled positive and 0 for an unlabelled row."""
        check_choice("engine", self.engine, ENGINES)
        learn = self._learner()
        seed = (self._seed(), WHOLE)
        read = self._read(X, y)
        dataset = read.without_contents()
        self._warn_of_more(read, dataset)
        with one_blas_thread():
            self._preparer = Preparer.fit(dataset.schema, dataset.values, dataset.labelled)
            prepared = self._preparer.transform(dataset.values)
            training = Training(prepared, dataset.labelled, seed=seed, engine=self.engine)
            predictor, self.reliable_negatives_ = learn(training)
            self._predictor, self.threshold_ = predictor.plain(), 0.5
        self._fitted_on(dataset, y)
        return self

    def _probability(self, rows: Rows) -> Floats:
        with one_blas_thread():
            return self._predictor.probability(self._preparer.transform(rows.values))


class TwoStepClassifier(_ReliableNegativeLearner):
    """Find reliable negatives among the unlabelled rows, then learn the positives against them.

    Parameters
    ----------
    iteration_count_1a : int
        Phase 1A cuts the unlabelled rows into this many parts, and fits once on each.
    threshold_1a : float
        Without spies, a row below this probability becomes a reliable negative.
    classifier_1a, classifier_1b, classifier_2 : str
        The classifier of each phase, such as ``"random_forest"``.
    flag_1b : bool
        Run phase 1B, which adds the remaining rows that score below `threshold_1b`.
    threshold_1b : float
    spy_flag : bool
        Set phase 1A's threshold with spies: positives that are hidden among the unlabelled rows.
    spy_rate : float
        The share of the positives that become spies.
    spy_tolerance : float
        The share of the spies that may lie below the threshold.
    engine : {"fast", "sklearn"}
        Our compiled classifiers, or stock scikit-learn.
    random_state : int, RandomState or None

    Attributes
    ----------
    reliable_negatives_ : ndarray of int
        The training rows that phase 2 took as negative.

    References
    ----------
    Saunders and Freitas, "GA-Auto-PU", GECCO 2022.

    Examples
    --------
    >>> X = [[value] for value in (9, 10, 11, 12, 10.5, 0, 1, 2, 1.5, 0.5)]
    >>> s = [1, 1, 1, 1, 0, 0, 0, 0, 0, 0]
    >>> model = TwoStepClassifier(classifier_1a="lda", classifier_2="lda").fit(X, s)
    >>> model.predict([[10.5], [1]]).tolist()
    [1, 0]
    """

    def __init__(
        self,
        *,
        iteration_count_1a: int = 1,
        threshold_1a: float = 0.3,
        classifier_1a: str = "random_forest",
        flag_1b: bool = False,
        threshold_1b: float = 0.3,
        classifier_1b: str = "random_forest",
        classifier_2: str = "random_forest",
        spy_flag: bool = False,
        spy_rate: float = 0.15,
        spy_tolerance: float = 0.05,
        engine: str = "fast",
        random_state: Any = 0,
    ) -> None:
        self.iteration_count_1a = iteration_count_1a
        self.threshold_1a = threshold_1a
        self.classifier_1a = classifier_1a
        self.flag_1b = flag_1b
        self.threshold_1b = threshold_1b
        self.classifier_1b = classifier_1b
        self.classifier_2 = classifier_2
        self.spy_flag = spy_flag
        self.spy_rate = spy_rate
        self.spy_tolerance = spy_tolerance
        self.engine = engine
        self.random_state = random_state

    def _learner(self) -> _Learner:
        params = self.get_params()
        whole_number("iteration_count_1a", self.iteration_count_1a)
        for name in ("threshold_1a", "threshold_1b", "spy_rate", "spy_tolerance"):
            params[name] = round(share(name, params[name]), 10)
        for name in ("classifier_1a", "classifier_1b", "classifier_2"):
            check_choice(name, params[name], CLASSIFIER_NAMES)
        for name in ("flag_1b", "spy_flag"):
            flag(name, params[name])

        def learn(training: Training) -> tuple[Predictor, Indices]:
            learner = two_step_from(params, training.X.shape[1])
            negatives = learner.reliable_negatives(training)
            return learner.phase_2(training, negatives), negatives

        return learn


class SEMClassifier(_ReliableNegativeLearner):
    """S-EM: spies and naive Bayes with EM find reliable negatives, then naive Bayes learns.

    Parameters
    ----------
    spy_rate : float
        The share of the positives that are hidden among the unlabelled rows.
    spy_tolerance : float
        The share of the spies that may lie below the threshold: the paper's noise level.
    engine : {"fast", "sklearn"}
    random_state : int, RandomState or None

    References
    ----------
    Liu, Lee, Yu and Li, "Partially supervised classification of text documents", ICML 2002.
    """

    def __init__(
        self,
        *,
        spy_rate: float = 0.15,
        spy_tolerance: float = 0.15,
        engine: str = "fast",
        random_state: Any = 0,
    ) -> None:
        self.spy_rate = spy_rate
        self.spy_tolerance = spy_tolerance
        self.engine = engine
        self.random_state = random_state

    def _learner(self) -> _Learner:
        rate = share("spy_rate", self.spy_rate)
        tolerance = share("spy_tolerance", self.spy_tolerance)
        return lambda training: fit_s_em(training, rate, tolerance)


class DFPUClassifier(_ReliableNegativeLearner):
    """DF-PU: deep forests pick the lowest-scoring rows as negatives, then one more learns.

    Parameters
    ----------
    n_parts : int
        A deep forest is fitted on the positives against each part of the unlabelled rows.
    negative_share : float
        Each of those adds this share of all unlabelled rows to the reliable negatives.
    engine : {"fast", "sklearn"}
    random_state : int, RandomState or None

    References
    ----------
    Zeng et al., 2020, as described by Saunders, PhD thesis, University of Kent, 2023.
    """

    def __init__(
        self,
        *,
        n_parts: int = 5,
        negative_share: float = 0.01,
        engine: str = "fast",
        random_state: Any = 0,
    ) -> None:
        self.n_parts = n_parts
        self.negative_share = negative_share
        self.engine = engine
        self.random_state = random_state

    def _learner(self) -> _Learner:
        parts = whole_number("n_parts", self.n_parts)
        negative_share = share("negative_share", self.negative_share)
        return lambda training: fit_df_pu(training, parts, negative_share)
