"""A kind of column that the package does not have needs only its encoder."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from autopu_optuna.ensemble.members import fit_member
from autopu_optuna.ensemble.model import Branch
from autopu_optuna.ensemble.model_file import branches_from_bytes, branches_to_bytes
from autopu_optuna.features.column_encoder import ColumnEncoder, Cost, Encoding, Inputs
from autopu_optuna.features.registry import COLUMN_ENCODERS
from autopu_optuna.features.shape import Shape
from autopu_optuna.metrics.scores import auc
from autopu_optuna.search.recipe import Recipe
from autopu_optuna.search.request import Request
from autopu_optuna.tables import Dataset
from tests.made_up import problem


@dataclass(frozen=True, eq=False)
class Angles(ColumnEncoder):
    """How near an angle is to the mean `direction` of the training positives."""

    source: int
    direction: float

    @classmethod
    def fit(cls, fitting):
        task = fitting.task
        for at, column in enumerate(task.schema.columns):
            if column.kind == "angle":
                yield cls(at, np.angle(np.exp(1j * task.values[task.labelled, at]).sum())), None

    def dense(self, schema, values, contents):
        return Inputs(unscaled=[np.nan_to_num(np.cos(values[:, self.source] - self.direction))])

    def sparse(self, schema, values, contents):
        return Inputs(scaled=[np.column_stack(self.dense(schema, values, contents).unscaled)])

    @staticmethod
    def count(dataset):
        return {"angles": sum(column.kind == "angle" for column in dataset.schema.columns)}

    @staticmethod
    def cost(counts, rows, encoding):
        return Cost(counts["angles"], nanoseconds=20 * counts["angles"])


@pytest.fixture
def table(monkeypatch):
    """Of noise and an angle. As a plain number, the angle tells nothing."""
    monkeypatch.setitem(COLUMN_ENCODERS, "angles", Angles)
    X = np.random.default_rng(0).uniform(-1000, 1000, size=(300, 2))
    plain = Dataset.from_arrays(X, np.cos(X[:, 1] - 2) > 0.7)
    noise, angle = plain.schema.columns
    columns = noise, replace(angle, kind="angle")
    return replace(plain, schema=replace(plain.schema, columns=columns))


@pytest.mark.parametrize("family", ["linear", "forest"])
def test_it_is_fitted_encoded_saved_and_loaded(table, family):
    folds = problem(table, "auto", space="encoded")
    params = next(each for each in folds.recipe.space.portfolio if each["family"] == family)
    fold = folds.prepare(0, folds.encoding(params))
    member = fit_member(fold, params)
    assert auc(folds.task.labelled[fold.held_out], member.held_out) > 0.95

    branch = Branch((member.encoder,), (member.predictor,))
    [loaded] = branches_from_bytes(branches_to_bytes([branch]), table.schema, {})
    np.testing.assert_array_equal(loaded.score(table.values), branch.score(table.values))


def test_it_counts_in_the_plan_of_the_search(table):
    recipe = Request.of("auto").for_table(Shape.of(table)).recipe
    assert recipe.settings.space == "encoded"
    assert Recipe.from_json(recipe.to_json()).shape.cost(Encoding()).width == 2
