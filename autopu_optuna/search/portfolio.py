"""Good, cheap and unlike learners with which a search starts, the cheapest first."""

from typing import Any

from autopu_optuna.genes import Params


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


def with_default_encoding(params: Params) -> Params:
    """Also for the params of a study that is older than some of these genes."""
    flags = dict.fromkeys(("pairs", "triples", "repeats", "steps"), False)
    return {**flags, "terms": "words", "sees": "all", "layers": 1, **params}


def _encoded(family: str, **params: Any) -> Params:
    return with_default_encoding({"family": family, **params})


def _forest(cuts: str, ratio: float, leaf: int, **params: Any) -> Params:
    return _encoded("forest", forest_cuts=cuts, forest_ratio=ratio, forest_leaf=leaf, **params)


def _boosted(leaves: int, rate: float, columns: float, **params: Any) -> Params:
    trees = {"tree_leaves": leaves, "tree_rate": rate, "tree_columns": columns}
    return _encoded("boosted", **trees, label_rate=0.5, **params)


ENCODED_BASELINE = _encoded("linear", linear_c=0.5, steps=False, terms="letters")
ENCODED_MIXTURE = _encoded(
    "mixture", clusters=3, components=32, mixture_shrinkage=1.0, compress=False
)
_MANY_POSITIVES = 250
MANY_VIEWS = 3  # A network gives so many. Choosing among them then matters more than the learner.


def encoded_portfolio(positives: int, views: list[str]) -> list[Params]:
    """For the `encoded` space, which ignores the genes that it lacks. The baseline is first.

    Few positives get learners that are held back more. A table with several `views` gets a
    learner for each, as one learner on them all would heed only the widest.
    """
    many = positives >= _MANY_POSITIVES
    by_view = {v: _encoded("linear", linear_c=0.3 if many else 0.03, sees=v) for v in views}
    if len(views) >= MANY_VIEWS:
        return [
            ENCODED_BASELINE,
            *by_view.values(),
            _forest("random", 2.0 if many else 5.0, 3),
            _boosted(6, 0.12, 0.3) if many else _boosted(4, 0.04, 0.2),
            *([_encoded("network", units=32, decay=0.1)] if many else []),
        ]
    return [
        ENCODED_BASELINE,
        _encoded("linear", linear_c=0.3 if many else 0.1, steps=True, pairs=True, triples=many),
        _forest("random", 2.0, 3),
        _forest("random", 20.0, 4),
        _forest("best", 1.5, 2, pairs=True) if many else _forest("best", 1.0, 1),
        _boosted(8, 0.14, 0.4, repeats=True) if many else _boosted(4, 0.04, 0.2),
        _boosted(20, 0.08, 0.3, pairs=True),
        _encoded("network", units=32, decay=0.1 if many else 1.0, pairs=many),
        *(params for view, params in by_view.items() if view != "columns" and len(views) > 1),
    ]
