"""PU learners other than the two-step one. Each takes a training set and the genes in use."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from autopu_optuna.arrays import Floats
from autopu_optuna.classifiers import Predictor
from autopu_optuna.learners.mean import Mean
from autopu_optuna.learners.mixture import fit_mixture
from autopu_optuna.learners.training import Choice, Training

_BAGS = 10
_TREES = 100
_MIXTURE_STARTS = 3
_UNWEIGHTED = ("knn", "lda")  # Their ranking hardly depends on the class balance.
# Passes over the rows for a network: many for a small table, few for a large one.
_NETWORK_ROWS, _NETWORK_EPOCHS = 40_000, (10, 100)


def _network(genes: Mapping[str, Any], training: Training) -> dict[str, Any]:
    return {
        "hidden_layer_sizes": (genes["network_width"],),
        "alpha": genes["network_alpha"],
        "learning_rate_init": 0.01,
        "max_iter": int(np.clip(_NETWORK_ROWS // len(training.X), *_NETWORK_EPOCHS)),
    }


def tuned_choice(
    genes: Mapping[str, Any], training: Training, rows: int, trees: int = _TREES
) -> Choice:
    """The `classifier` gene with its settings, for a fit on about `rows` rows."""
    name, n_features = genes["classifier"], training.X.shape[1]
    params: dict[str, Any] = {}
    if name == "logistic_regression":
        params = {"C": genes["logistic_c"], "l1_ratio": int(genes["logistic_l1"])}
    elif name == "svm":
        params = {"C": genes["svm_c"], "gamma": genes["svm_gamma"] / n_features}
    elif name == "knn":
        params = {"n_neighbors": int(np.clip(genes["knn_reach"] * rows**0.5, 1, rows))}
    elif name == "lda":
        params = {"shrinkage": genes["lda_shrinkage"]}
    elif name in ("random_forest", "extra_trees"):
        params = {"n_estimators": trees, "min_samples_leaf": genes["leaf_rows"]}
    elif name == "gradient_boosting":
        params = {
            "n_estimators": _TREES,
            "max_depth": genes["boosting_depth"],
            "learning_rate": genes["boosting_rate"],
            "min_samples_leaf": genes["leaf_rows"],
            "subsample": 0.5,
        }
    elif name == "mlp":
        params = _network(genes, training)
    if "split_breadth" in genes:
        params["max_features"] = min(1.0, genes["split_breadth"] / n_features**0.5)
    return Choice(name, params)


def _balanced(choice: Choice, positives: Floats, negatives: Floats) -> Floats | None:
    """These weights, scaled so that the classes weigh the same and a row weighs 1 on average."""
    if choice.name in _UNWEIGHTED:
        return None
    half = (len(positives) + len(negatives)) / 2
    return np.concatenate([side * (half / side.sum()) for side in (positives, negatives)])


def weighted(training: Training, genes: Mapping[str, Any]) -> Predictor:
    """Biased learning: unlabelled rows count as negative, and both classes weigh the same."""
    positives, unlabelled = training.positives, training.unlabelled
    choice = tuned_choice(genes, training, len(training.X))
    weights = _balanced(choice, np.ones(len(positives)), np.ones(len(unlabelled)))
    return training.fit(choice, positives, unlabelled, "weighted", weights=weights)


def bagging(training: Training, genes: Mapping[str, Any]) -> Predictor:
    """Mordelet and Vert (2014): the mean of fits against small samples of the unlabelled rows."""
    size = max(5, round(genes["bag_ratio"] * len(training.positives)))
    size = min(size, len(training.unlabelled))
    choice = tuned_choice(genes, training, size + len(training.positives), 2 * _TREES // _BAGS)
    members = []
    for index in range(_BAGS):
        bag = np.sort(training.rng("bag", index).choice(training.unlabelled, size))
        members.append(training.fit(choice, training.positives, bag, "bag", index))
    return Mean(tuple(members))


def elkan_noto(training: Training, genes: Mapping[str, Any]) -> Predictor:
    """Elkan and Noto (2008): refit with each unlabelled row in both classes, by its chances."""
    X, positives, unlabelled = training.X, training.positives, training.unlabelled
    choice = tuned_choice(genes, training, len(X))
    chance = np.empty(len(X))
    halves = [
        np.array_split(training.rng("halves").permutation(rows), 2)
        for rows in (positives, unlabelled)
    ]
    for own, other in ((0, 1), (1, 0)):  # A model flatters the rows that it was fitted on.
        model = training.fit(choice, halves[0][other], halves[1][other], "chance", own)
        rows = np.concatenate([halves[0][own], halves[1][own]])
        chance[rows] = model.probability(X[rows]).clip(1e-6, 1 - 1e-6)
    label_rate = chance[positives].mean()
    odds = chance[unlabelled] / (1 - chance[unlabelled])
    hidden = np.minimum(odds * (1 - label_rate) / label_rate, 0.95)
    if choice.name in _UNWEIGHTED:
        drawn = training.rng("draw").random(len(hidden)) < hidden
        return training.fit(choice, np.union1d(positives, unlabelled[drawn]), unlabelled[~drawn])
    weights = _balanced(choice, np.concatenate([np.ones(len(positives)), hidden]), 1 - hidden)
    either = np.concatenate([positives, unlabelled])
    return training.fit(choice, either, unlabelled, "refit", weights=weights)


def nnpu(training: Training, genes: Mapping[str, Any]) -> Predictor:
    """Kiryo et al. (2017): a network trained on the non-negative PU risk."""
    from autopu_optuna.classifiers.mlp import fit_nnpu

    share, seed = genes["nnpu_hidden_share"], training.seed_for("nnpu")
    settings = _network(genes, training)
    return training.defer(
        lambda: fit_nnpu(training.X, training.labelled, share, seed, **settings),
        ("nnpu", training.labelled, share, seed, settings),
    )


def mixture(training: Training, genes: Mapping[str, Any]) -> Predictor:
    """The mean of a few runs of EM, because each ends in another local optimum."""
    settings = (training.labelled, genes["clusters"], genes["mixture_shrinkage"])

    def run(start: int) -> Predictor:
        return training.defer(
            lambda: fit_mixture(training.X, *settings, training.rng("em", start)),
            ("mixture", *settings, training.seed_for("em", start)),
        )

    return Mean(tuple(map(run, range(1 if genes["clusters"] == 1 else _MIXTURE_STARTS))))
