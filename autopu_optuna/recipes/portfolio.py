"""Good, cheap and unlike learners with which the wide search starts, the cheapest first."""

from typing import Any


def learner(family: str, classifier: str | None = None, **params: Any) -> dict[str, Any]:
    plain: dict[str, Any] = {"family": family, "compress": False, "features": "all"}
    return plain | ({"classifier": classifier} if classifier else {}) | params


def _logistic(c: float, *, l1: bool = False, **params: Any) -> dict[str, Any]:
    return learner("weighted", "logistic_regression", logistic_c=c, logistic_l1=l1, **params)


def _trees(family: str, name: str, leaf: int, breadth: float, **params: Any) -> dict[str, Any]:
    return learner(family, name, leaf_rows=leaf, split_breadth=breadth, **params)


# What anyone would try first. Results are shown beside its own.
BASELINE = _logistic(1.0)

PORTFOLIO = (
    BASELINE,
    _trees("weighted", "extra_trees", 8, 3.0),
    _logistic(0.03, compress=True),
    _logistic(0.15, l1=True, compress=True),
    _trees("weighted", "extra_trees", 3, 1.5, compress=True),
    _trees("weighted", "random_forest", 5, 1.0),
    _logistic(0.3, compress=True, features="selected", selected_share=0.25),
    learner("weighted", "gaussian_nb", compress=True),
    learner("weighted", "knn", knn_reach=1.0, compress=True),
    _trees("bagging", "extra_trees", 1, 1.5, bag_ratio=1.0, compress=True),
    _trees("bagging", "random_forest", 1, 1.0, bag_ratio=1.0),
    _trees("weighted", "random_forest", 10, 2.5),
    _trees("elkan_noto", "extra_trees", 3, 1.5, compress=True),
    _trees("weighted", "gradient_boosting", 5, 1.5, boosting_depth=1, boosting_rate=0.08),
    _trees("weighted", "gradient_boosting", 10, 1.5, boosting_depth=3, boosting_rate=0.03),
    learner("weighted", "svm", svm_c=1.0, svm_gamma=1.0),
    learner("weighted", "svm", svm_c=0.7, svm_gamma=1.5, features="projected", components=24),
    learner("nnpu", network_width=32, network_alpha=1.0, nnpu_hidden_share=0.15, compress=True),
    learner("mixture", clusters=1, components=48, mixture_shrinkage=2.0),
    learner("mixture", clusters=3, components=24, mixture_shrinkage=1.0),
)
