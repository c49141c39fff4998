import pytest

from autopu_optuna.evaluation.experiment import read_experiment

BAYES = 'bayes = { estimator = "sklearn.naive_bayes.GaussianNB" }'
IRIS = 'iris = { sklearn = "iris", positive = 2 }'


@pytest.fixture
def define(tmp_path):
    """Write an experiment's file."""

    def write(methods=BAYES, datasets=IRIS, head="folds = 2", name="trial"):
        path = tmp_path / f"{name}.toml"
        path.write_text(f"{head}\n[methods]\n{methods}\n[datasets]\n{datasets}\n")
        return path

    return write


@pytest.fixture
def experiment(define):
    return lambda *parts, **named: read_experiment(define(*parts, **named))
