"""Fit a rival that takes a table as it is, with the unlabelled rows as negative.

This file runs in the rival's environment, without our package. It serves one order for each line
of its input, and an error ends it.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.stats import rankdata
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    QuantileTransformer,
    StandardScaler,
    normalize,
)

_FEW_ROWS = 10_000
_FOLDS = 5
_NETWORK_PARTS = ("weights", "indices", "indptr")
_NETWORKS: dict[str, Any] = {}  # The arrays of the table in hand, by part and column.
# Fits on a frame and its labels, and gives the probabilities of another frame's rows.
Learner = Callable[[Any, Any, Any], Any]


def _frame(values: Any, columns: list[dict[str, Any]]) -> Any:
    """Columns are named for their kind: n numbers, c categories, t text, s sets and l links."""
    cells = {}
    for at, column in enumerate(columns):
        if column["kind"] in ("number", "date"):
            cells[f"n{at}"] = values[:, at]
            continue
        codes = np.nan_to_num(values[:, at], nan=-1).astype(int)
        if column["kind"] == "category":
            cells[f"c{at}"] = pd.Categorical(codes + 1)
        if column["kind"] == "links":
            cells[f"l{at}"] = codes
        if column["texts"]:
            cells[f"{'s' if column['kind'] == 'set' else 't'}{at}"] = np.array(
                [*column["texts"], ""], dtype=object
            )[codes]
    return pd.DataFrame(cells)


def _named(X: Any, kinds: str) -> list[str]:
    return [name for name in X.columns if name[0] in kinds]


def _for_trees(X: Any) -> Any:
    """They read no text. A table of nothing else gives them each whole text as a category."""
    if names := _named(X, "nc"):
        return X[names]
    return X.apply(lambda texts: pd.Categorical(pd.util.hash_array(texts.to_numpy(object)) % 2**20))


def _lightgbm(X: Any, s: Any, seed: int, params: dict[str, Any]) -> Learner:
    settings = {"n_estimators": 200, "learning_rate": 0.04, "min_child_samples": 40}
    settings |= {"colsample_bytree": 0.6, "reg_lambda": 10, "verbose": -1, "n_jobs": 1, **params}
    model = import_module("lightgbm").LGBMClassifier(random_state=seed, **settings)
    return lambda X, s, new: model.fit(_for_trees(X), s).predict_proba(_for_trees(new))[:, 1]


def _linear(X: Any, s: Any, seed: int, params: dict[str, Any]) -> Learner:
    numbers = make_pipeline(
        SimpleImputer(strategy="median"),
        QuantileTransformer(n_quantiles=min(200, len(X) // 2), random_state=seed),
    )
    categories = OneHotEncoder(min_frequency=2, handle_unknown="infrequent_if_exist")
    terms = {"analyzer": "char_wb", "ngram_range": (2, 4)} if len(X) < _FEW_ROWS else {}
    parts: list[Any] = [("n", numbers, _named(X, "n")), ("c", categories, _named(X, "c"))]
    parts += [(name, TfidfVectorizer(min_df=2, **terms), name) for name in _named(X, "t")]
    parts += [(name, _set_encoder(), name) for name in _named(X, "s")]
    settings = {"C": 0.3, "class_weight": "balanced", "max_iter": 300, **params}
    model = make_pipeline(ColumnTransformer(parts), LogisticRegression(**settings))
    return lambda X, s, new: model.fit(X, s).predict_proba(new)[:, 1]


def _set_encoder() -> Any:
    return TfidfVectorizer(min_df=2, token_pattern="[^;]+")


def _links(X: Any) -> tuple[str, Any]:
    """The first column of links, and its network, with a last node for rows without one."""
    if not (names := _named(X, "l")):
        raise ValueError("this rival needs `links`")
    weights, indices, starts = (_NETWORKS[f"{part} {names[0][1:]}"] for part in _NETWORK_PARTS)
    parts = weights.astype(float), indices, np.append(starts, starts[-1])
    return names[0], csr_array(parts, shape=(len(starts), len(starts)))


def _walk(X: Any, s: Any, seed: int, params: dict[str, Any]) -> Learner:
    """A random walk with restart from the known positives."""
    (name, links), restart = _links(X), params.get("restart", 0.3)
    strengths = np.maximum(links.sum(axis=1), 1e-9)

    def fit(X: Any, s: Any, new: Any) -> Any:
        starts = np.bincount(X[name][(s == 1) & (X[name] >= 0)], minlength=len(strengths))
        visits = starts = starts / max(starts.sum(), 1)
        for _ in range(30):
            visits = restart * starts + (1 - restart) * (links @ (visits / strengths))
        return visits[new[name]]

    return fit


def _neighbours(X: Any, s: Any, seed: int, params: dict[str, Any]) -> Learner:
    """Logistic regression on a row's line of the adjacency matrix, as in GenePlexus.

    The table's numbers, text and sets stand beside it, so that it has the same inputs as a search.
    """
    name, links = _links(X)
    lines = TfidfTransformer().fit_transform(links)
    numbers = make_pipeline(SimpleImputer(strategy="median"), QuantileTransformer(n_quantiles=200))
    parts: list[Any] = [("l", FunctionTransformer(lambda nodes: lines[nodes.to_numpy()]), name)]
    parts += [("n", numbers, _named(X, "n")), *((n, _set_encoder(), n) for n in _named(X, "s"))]
    parts += [(each, TfidfVectorizer(min_df=2), each) for each in _named(X, "t")]
    settings = {"C": 0.3, "class_weight": "balanced", "solver": "liblinear", "dual": True, **params}
    regression = LogisticRegression(random_state=seed, **settings)
    model = make_pipeline(ColumnTransformer(parts, sparse_threshold=1), regression)
    return lambda X, s, new: model.fit(X, s).predict_proba(new)[:, 1]


def _both(X: Any, s: Any, seed: int, params: dict[str, Any]) -> Learner:
    learners = _lightgbm(X, s, seed, params), _linear(X, s, seed, {})
    return lambda X, s, new: sum(rankdata(fit(X, s, new)) for fit in learners) / (2 * len(new))


def _flaml(X: Any, s: Any, seed: int, params: dict[str, Any]) -> Learner:
    """It spends its whole budget on the search. The fits of its winner come on top."""
    automl = import_module("flaml").AutoML
    settings = {"task": "classification", "metric": "ap", "n_jobs": 1, "verbose": 0, "seed": seed}
    search = automl()
    search.fit(_for_trees(X), s, retrain_full=False, **{**settings, "time_budget": 60, **params})
    name = search.best_estimator
    winner = {
        "estimator_list": [name],
        "max_iter": 1,
        "starting_points": {name: search.best_config},
    }

    def fit(X: Any, s: Any, new: Any) -> Any:
        model = automl()
        model.fit(_for_trees(X), s, **settings, **winner)
        return model.predict_proba(_for_trees(new))[:, 1]

    return fit


def _maxent(X: Any, s: Any, seed: int, params: dict[str, Any]) -> Learner:
    def fit(X: Any, s: Any, new: Any) -> Any:
        # Its encoder refuses a category that it has not seen, so it gets them as indicators.
        both = pd.get_dummies(_for_trees(pd.concat([X, new])), dtype=float)
        both = both.fillna(both.median()).loc[:, both[: len(X)].nunique() > 1].to_numpy()
        model = import_module("elapid").MaxentModel(n_cpus=1, random_state=seed, **params)
        model.fit(both[: len(X)], s)
        return np.ravel(model.predict(both[len(X) :]))

    return fit


def _joined_texts(X: Any) -> list[str]:
    return [" ".join(texts) for texts in X[_named(X, "t")].to_numpy(object)]


def _centroid(X: Any, s: Any, seed: int, params: dict[str, Any]) -> Learner:
    """The cosine between a row and the mean of the known positives, each of length 1."""
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    categories = OneHotEncoder(handle_unknown="ignore")
    parts: list[Any] = [("n", numbers, _named(X, "n")), ("c", categories, _named(X, "c"))]
    if _named(X, "t"):
        settings = {"sublinear_tf": True, "stop_words": "english", "min_df": 2, **params}
        parts.append(("t", TfidfVectorizer(**settings), "words"))
    encoder = ColumnTransformer(parts)

    def fit(X: Any, s: Any, new: Any) -> Any:
        rows = normalize(encoder.fit_transform(X.assign(words=_joined_texts(X))))
        mean = normalize(np.asarray(rows[np.flatnonzero(s)].mean(axis=0)).reshape(1, -1))[0]
        if new is not X:
            rows = normalize(encoder.transform(new.assign(words=_joined_texts(new))))
        return rows @ mean

    return fit


class _ASReview:
    """Its default model, which learns from the labelled and checked rows alone."""

    def start(self, frame: Any, seed: int) -> None:
        default = import_module("asreview.models.models").get_ai_config()["value"]
        self._cycle = import_module("asreview").ActiveLearningCycle.from_meta(default)
        self._cycle.classifier.set_params(random_state=seed)
        # It joins the two columns with a space, too.
        texts = pd.DataFrame({"title": _joined_texts(frame), "abstract": ""})
        self._features = self._cycle.transform(texts)

    def shortlist(self, labels: Any) -> Any:
        known, listed = np.flatnonzero(labels), np.flatnonzero(labels == 0)
        self._cycle.fit(self._features[known], (labels[known] > 0).astype(int))
        return listed[self._cycle.rank(self._features[listed])]


_RIVALS = {
    "centroid": _centroid,
    "walk": _walk,
    "neighbours": _neighbours,
    "lightgbm": _lightgbm,
    "linear": _linear,
    "lightgbm-and-linear": _both,
    "flaml": _flaml,
    "maxent": _maxent,
}


def _given_frame(given: Any) -> Any:
    _NETWORKS.update({name: given[name] for name in given if name.startswith(_NETWORK_PARTS)})
    return _frame(given["values"], json.loads(given["columns"].tobytes()))


def _predictions(order: dict[str, Any], given: Any) -> dict[str, Any]:
    frame, s = _given_frame(given), given["s"].astype(int)
    X, X_test, s = frame[: len(s)][given["is_used"]], frame[len(s) :], s[given["is_used"]]
    fit, answer = _RIVALS[order["name"]](X, s, order["seed"], order["params"]), dict[str, Any]()
    if given["needs_shortlist"]:
        # No unlabelled row enters the centroid or the walk, so none needs to be held out.
        if s.sum() < _FOLDS or order["name"] in ("centroid", "walk"):
            own = fit(X, s, X)
        else:
            own = np.empty(len(s))
            folds = StratifiedKFold(_FOLDS, shuffle=True, random_state=order["seed"])
            for training, rows in folds.split(X, s):
                own[rows] = fit(X.iloc[training], s[training], X.iloc[rows])
        # In a random order first, so that ties owe nothing to the table's.
        listed = np.random.default_rng(order["seed"]).permutation(np.flatnonzero(s == 0))
        answer["shortlist"] = listed[np.argsort(-own[listed], kind="stable")]
    scores = fit(X, s, X_test) if len(X_test) else np.empty(0)
    return answer | {"scores": scores, "predicted": scores > 0.5}


def main() -> None:
    # What a library prints must not pass for an answer.
    replies = os.dup(1)
    os.dup2(2, 1)
    reviewer = _ASReview()
    for line in sys.stdin:
        order = json.loads(line)
        os.chdir(os.path.dirname(order["given"]))  # Importing ASReview leaves a cache file there.
        import_module(order["package"])  # Before the clock starts.
        with np.load(order["given"]) as given:
            start = time.process_time()
            if order["name"] != "asreview":
                answer = _predictions(order, given)
            else:
                if "values" in given:
                    reviewer.start(_given_frame(given), order["seed"])
                answer = {"shortlist": reviewer.shortlist(given["labels"])}
        np.savez(order["answered"], cpu_seconds=time.process_time() - start, **answer)
        os.write(replies, b"\n")


if __name__ == "__main__":
    main()
