import json
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest

from autopu_optuna.classifiers import Predictor, fit_classifier
from autopu_optuna.classifiers.linear import Linear
from autopu_optuna.classifiers.state import from_state, to_state

X = np.random.default_rng(0).normal(size=(30, 2))
LINE = Linear(np.array([1.0, -2.0]), 0.5)


@dataclass(frozen=True)
class Committee(Predictor):
    kind: ClassVar[str] = "test_committee"
    members: tuple
    power: float

    def probability(self, X):
        return np.mean([member.probability(X) for member in self.members], axis=0) ** self.power

    def check(self, n_features):
        for member in self.members:
            member.check(n_features)


def test_nested_predictors_of_another_package_round_trip():
    stock = fit_classifier("lda", X, X[:, 0] > 0, seed=0, engine="sklearn")
    model = Committee((Committee((stock, LINE), np.float32(2)), LINE), 1)
    description, arrays = to_state(model)
    loaded = from_state(json.loads(json.dumps(description)), arrays, 2)
    np.testing.assert_allclose(loaded.probability(X), model.probability(X))


def test_arrays_from_a_machine_of_the_other_byte_order_load():
    description, arrays = to_state(LINE)
    swapped = {name: array.astype(array.dtype.newbyteorder()) for name, array in arrays.items()}
    np.testing.assert_array_equal(from_state(description, swapped, 2).slopes, LINE.slopes)


def linear(**changes):
    return {"kind": "linear", "fields": {"slopes": {"array": "a0"}, "intercept": 0.5, **changes}}


@pytest.mark.parametrize(
    ("description", "reason"),
    [
        (None, "no predictor"),
        ({}, "neither"),
        ({"kind": "no_such_kind", "fields": {}}, "unknown kind"),
        ({"kind": [], "fields": {}}, "wrong form"),
        ({"kind": "linear", "fields": []}, "wrong form"),
        (linear(extra=1), "needs the fields"),
        (linear(slopes={"array": "a9"}), "missing"),
        (linear(slopes={"array": "text"}), "numbers"),
        (linear(slopes=[1.0, 2.0]), "slopes"),
        (linear(intercept=float("nan")), "intercept"),
        ({"kind": "test_committee", "fields": {"members": [3], "power": 1}}, "wrong form"),
    ],
)
def test_damaged_description_is_refused(description, reason):
    with pytest.raises(ValueError, match=reason):
        from_state(description, {"a0": LINE.slopes, "text": np.array(["a", "b"])}, 2)


def test_endless_nesting_is_refused():
    description = []
    for _ in range(5000):
        description = [description]
    with pytest.raises(ValueError, match="wrong form"):
        from_state(description, {}, 2)


def test_a_field_outside_the_format_cannot_be_saved():
    with pytest.raises(TypeError, match="dict"):
        to_state(Committee((LINE,), {}))
