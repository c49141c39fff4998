"""The saved forms of tree ensembles and cascades, and the cascade's growth."""

from dataclasses import replace

import numpy as np
import pytest

from autopu_optuna.classifiers import binning, cascade, fit_classifier, trees
from autopu_optuna.classifiers.kernels.tree_nodes import add_trees

X = np.random.default_rng(0).normal(size=(100, 3))
Y = X[:, 0] > 0


def stump(**changes):
    fields = {
        "feature": np.array([2, 0, 0], np.uint32),
        "threshold": np.array([0.5, np.inf, np.inf]),
        "step": np.array([1, 0, 0], np.uint32),
        "value": np.array([0.0, 0.25, 1.0]),
        "roots": np.zeros(1, np.uint32),
    }
    for name, value in changes.items():
        fields[name] = np.array(value, fields[name].dtype) if isinstance(value, list) else value
    return trees.Trees(**fields)


def scripted_cascade(wrong_rows):
    """A cascade whose layers get these numbers of rows wrong, and the widths that they saw."""
    widths = []

    def fit_layer(bins, y, seeds):
        votes = (y ^ (np.arange(len(y)) < wrong_rows[len(widths)])).astype(float)
        widths.append(len(bins))
        return [(stump(), votes)] * len(seeds)

    return cascade._fit(fit_layer, X, Y, 0, None), widths


@pytest.mark.parametrize(("precision", "just_over"), [(32, 0.25), (64, 1.0)])
def test_a_value_on_the_threshold_goes_left_at_the_models_precision(precision, just_over):
    model = stump(precision=precision)
    model.check(3)
    rows = np.tile([[0.5], [0.5 + 1e-12], [0.6]], 3)
    assert model.probability(rows).tolist() == [0.25, just_over, 1.0]


@pytest.mark.parametrize(
    "damage",
    [
        {"feature": [3, 0, 0]},
        {"step": [2, 0, 0]},
        {"step": [1, 0, 2**32 - 1]},
        {"step": np.array([1, 0, -2])},
        {"threshold": [0.5, np.inf, 0.0]},
        {"threshold": [np.nan, np.inf, np.inf]},
        {"value": [0.0, 1.0]},
        {"value": [0.0, 2.0, 0.0]},
        {"value": [0.0, np.inf, 0.0], "link": "logistic"},
        {"roots": [3]},
        {"roots": []},
        {"roots": 0},
        {"link": "other"},
        {"offset": np.nan, "link": "logistic"},
        {"precision": 16},
    ],
    ids=str,
)
def test_damaged_trees_are_refused(damage):
    with pytest.raises(ValueError, match="invalid tree model"):
        stump(**damage).check(3)


@pytest.mark.parametrize(
    "damage",
    [
        {"forests": ()},
        {"forests": (stump(),) * 3},
        {"forests": (stump(),) * 8},
        {"forests": (1, 2, 3, 4)},
        {"forests": (stump(feature=[3, 0, 0]),) * 4},
        {"edges": np.zeros((3, 254))},
        {"edges": np.full((3, 255), np.nan)},
    ],
)
def test_a_damaged_cascade_is_refused(damage):
    model, _ = scripted_cascade([0])
    model.check(3)
    with pytest.raises(ValueError, match="invalid tree model"):
        replace(model, **damage).check(3)


@pytest.mark.parametrize(
    ("wrong_rows", "kept"),
    [([9, 9, 9], 1), ([9, 12, 8, 8, 20], 3), ([9, 0], 2), (list(range(40, 20, -1)), 20)],
)
def test_the_cascade_keeps_its_best_depth(wrong_rows, kept):
    model, widths = scripted_cascade(wrong_rows)
    model.check(3)
    assert len(model.forests) == 4 * kept
    assert widths == [3] + [11] * (len(wrong_rows) - 1)


def test_a_later_layer_sees_the_binned_votes_of_the_one_before():
    edges = np.full((11, 255), np.inf)
    edges[:, 0] = [0, 0, 0, *[0.5] * 8]
    reads_a_negative_vote = stump(feature=[9, 0, 0])
    model = cascade.Cascade(edges, (stump(),) * 4 + (reads_a_negative_vote,) * 4)
    np.testing.assert_array_equal(model.probability(X), np.where(X[:, 2] > 0, 0.25, 1.0))


@pytest.mark.parametrize("name", ["random_forest", "deep_forest"])
def test_predicting_in_chunks_changes_nothing(name, monkeypatch):
    model, many = fit_classifier(name, X, Y, seed=0), np.tile(X, (12, 1))
    monkeypatch.setattr(trees, "_CHUNK_CELLS", 1)
    monkeypatch.setattr(cascade, "_CHUNK_CELLS", 1)
    np.testing.assert_array_equal(model.probability(many), np.tile(model.probability(X), 12))


def test_read_only_and_strided_input_compile_nothing_new():
    frozen = X.copy()
    frozen.flags.writeable = False
    for rows in (X, frozen, X[::2], np.asfortranarray(X), X[:1], X[:0]):
        assert len(stump(precision=64).probability(rows)) == len(rows)
    assert len(add_trees.signatures) == 1


@pytest.mark.parametrize("n_rows", [256, 511, 1000])
def test_bin_edges_are_numpys_percentiles(n_rows):
    values, shares = np.random.default_rng(0).normal(size=(n_rows, 1)), np.linspace(0, 100, 256)
    for method, edges in [
        ("midpoint", binning.midpoint_edges(values)),
        ("averaged_inverted_cdf", binning.inverted_cdf_edges(values, None)),
    ]:
        np.testing.assert_allclose(
            edges[0, :-1], np.percentile(values, shares[1:-1], method=method)
        )
        bins = binning.binned_columns(values, edges)[0]
        np.testing.assert_array_equal(bins, np.searchsorted(edges[0], values[:, 0]))
