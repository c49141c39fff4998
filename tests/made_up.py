"""Small generated tables, and the command as a real process."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd

from autopu_optuna.tables import Dataset

AUTOPU = [sys.executable, "-m", "autopu_optuna"]


def blobs(rows=120, features=4, positives=40, hidden=15, gap=2.0, seed=0):
    """Features, observed labels and true classes. The first `positives` rows are positive."""
    X = np.random.default_rng(seed).normal(size=(rows, features))
    y = np.arange(rows) < positives
    X[y, :2] += gap
    return X, (np.arange(rows) < positives - hidden).astype(int), y


def dataset(**shape):
    return Dataset.from_arrays(*blobs(**shape)[:2])


def frame(**shape):
    X, s, _ = blobs(**shape)
    table = pd.DataFrame(X, columns=[f"x{i}" for i in range(X.shape[1])])
    return table.assign(name=[f"{i:03d}" for i in range(len(X))], known=s)


def environment():
    return {k: v for k, v in os.environ.items() if not k.startswith("AUTOPU_")}


def autopu(*arguments):
    command = [*AUTOPU, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=environment(), check=False)
