"""The tables that the speed benchmarks use. 40% of their positives are hidden."""

import numpy as np
from sklearn.datasets import load_breast_cancer, load_wine, make_classification


def hidden(y: np.ndarray, share: float = 0.4) -> np.ndarray:
    positives, labelled = np.flatnonzero(y), y.astype(bool)
    count = round(share * len(positives))
    labelled[np.random.default_rng(0).choice(positives, count, replace=False)] = False
    return labelled


def generated(rows: int, features: int, positives: float = 0.3) -> tuple[np.ndarray, np.ndarray]:
    X, y = make_classification(
        rows, features, n_informative=10, n_redundant=5, weights=[1 - positives], random_state=0
    )
    return X, y == 1


def true_table(name: str) -> tuple[np.ndarray, np.ndarray]:
    if name == "wine":
        X, cultivar = load_wine(return_X_y=True)
        return X, cultivar == 1
    if name == "wisconsin":
        X, benign = load_breast_cancer(return_X_y=True)
        return X, benign == 0
    return generated(*{"wide": (200, 200), "tall": (4_000, 20)}[name])


def table(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Features and observed labels."""
    X, y = true_table(name)
    return X, hidden(y)
