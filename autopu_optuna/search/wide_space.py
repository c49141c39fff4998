"""The space of the `auto` preset: six learner families, their settings, and feature views."""

from collections.abc import Mapping
from typing import Any

from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from autopu_optuna.search.genes import FLAG, Gene, Space, when, within
from autopu_optuna.search.portfolio import PORTFOLIO
from autopu_optuna.search.published_spaces import one_of, two_step_genes

_FAMILIES = ("weighted", "bagging", "elkan_noto", "nnpu", "mixture", "two_step")
_TREES = ("random_forest", "extra_trees", "gradient_boosting")
_CLASSIFIERS = ("logistic_regression", "lda", "gaussian_nb", "svm", "knn", "mlp", *_TREES)
# The published space's other classifiers cost more than their place in an ensemble is worth.
_TWO_STEP_CLASSIFIERS = ("logistic_regression", "lda", "random_forest", "extra_trees")


def _log(low: float, high: float) -> FloatDistribution:
    return FloatDistribution(low, high, log=True)


def _has_network(genes: Mapping[str, Any]) -> bool:
    return genes["family"] == "nnpu" or genes.get("classifier") == "mlp"


def _is_projected(genes: Mapping[str, Any]) -> bool:
    # A mixture's cost grows with the square of the features, so it always gets a projection.
    return genes["family"] == "mixture" or genes["features"] == "projected"


_GENES = [
    Gene("family", CategoricalDistribution(_FAMILIES)),
    Gene("compress", FLAG),
    Gene(
        "features",
        CategoricalDistribution(("all", "selected", "projected")),
        lambda genes: genes["family"] != "mixture",
    ),
    Gene("selected_share", _log(0.03, 0.7), when("features", "selected")),
    Gene("components", IntDistribution(3, 96, log=True), _is_projected),
    Gene(
        "classifier",
        CategoricalDistribution(_CLASSIFIERS),
        when("family", "weighted", "bagging", "elkan_noto"),
    ),
    Gene("logistic_c", _log(1e-3, 100), when("classifier", "logistic_regression")),
    Gene("logistic_l1", FLAG, when("classifier", "logistic_regression")),
    Gene("lda_shrinkage", _log(0.01, 0.9), when("classifier", "lda")),
    Gene("svm_c", _log(0.1, 10), when("classifier", "svm")),
    Gene("svm_gamma", _log(0.1, 5), when("classifier", "svm")),
    Gene("knn_reach", _log(0.2, 3), when("classifier", "knn")),
    Gene("leaf_rows", IntDistribution(1, 30, log=True), when("classifier", *_TREES)),
    Gene("split_breadth", _log(0.5, 3), when("classifier", *_TREES)),
    Gene("boosting_depth", IntDistribution(1, 5), when("classifier", "gradient_boosting")),
    Gene("boosting_rate", _log(0.02, 0.2), when("classifier", "gradient_boosting")),
    Gene("network_width", IntDistribution(8, 64, step=8), _has_network),
    Gene("network_alpha", _log(0.01, 10), _has_network),
    Gene("bag_ratio", _log(0.5, 3), when("family", "bagging")),
    Gene("nnpu_hidden_share", _log(0.02, 0.5), when("family", "nnpu")),
    Gene("clusters", IntDistribution(1, 8), when("family", "mixture")),
    Gene("mixture_shrinkage", _log(0.1, 10), when("family", "mixture")),
    *within(two_step_genes(one_of(_TWO_STEP_CLASSIFIERS), spies=True), when("family", "two_step")),
]

WIDE = Space(_GENES, PORTFOLIO)
