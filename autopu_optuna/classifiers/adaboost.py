"""AdaBoost (SAMME) on 50 stumps."""

import numpy as np

from autopu_optuna.arrays import Flags, Floats
from autopu_optuna.classifiers.kernels.tree_boosting import boost_stumps
from autopu_optuna.classifiers.kernels.tree_nodes import empty_nodes, random_state
from autopu_optuna.classifiers.kernels.tree_presorted import presort
from autopu_optuna.classifiers.predictor import Predictor
from autopu_optuna.classifiers.spec import ClassifierSpec
from autopu_optuna.classifiers.stock_trees import fit_stock_trees, from_adaboost
from autopu_optuna.classifiers.tree_inputs import training_columns
from autopu_optuna.classifiers.trees import first_nodes, join
from autopu_optuna.errors import ImpossibleFit

_STUMPS = 50
_NO_STUMP = "adaboost finds no stump that is better than chance"


def _fit_fast(X: Floats, y: Flags, seed: int, weights: Floats | None) -> Predictor:
    data, state = presort(training_columns(X)), random_state(seed)
    nodes, roots, says = empty_nodes(3 * _STUMPS), np.empty(_STUMPS, np.uint32), np.zeros(_STUMPS)
    count, used = boost_stumps(data, y.astype(float), np.ones(len(y)), state, nodes, roots, says)
    if count == 0:
        raise ImpossibleFit(_NO_STUMP)
    nodes, roots = first_nodes(nodes, used), roots[:count]
    votes = np.repeat(2 * says[:count] / says.sum(), np.diff(roots, append=used))
    nodes.value[:] = np.where(nodes.value > 0.5, votes, -votes)
    return join([(nodes, roots)], link="logistic")


def _fit_stock(X: Floats, y: Flags, seed: int, weights: Floats | None) -> Predictor:
    from sklearn.ensemble import AdaBoostClassifier

    try:
        return fit_stock_trees(AdaBoostClassifier(random_state=seed), X, y, None, from_adaboost)
    except ValueError as error:
        if "worse than random" in str(error):
            raise ImpossibleFit(_NO_STUMP) from error
        raise


ADABOOST = ClassifierSpec("AdaBoost", _fit_fast, _fit_stock, in_auto=False, takes_weights=False)
