import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from autopu_optuna import InputError
from autopu_optuna.data.sample import Sample, Sampling, draw_sample
from autopu_optuna.data.task import Task
from autopu_optuna.tables import Dataset
from tests.made_up import blobs, dataset


def drawn_from(data, seed, **limits):
    return draw_sample(Task.of(data), Sampling(**limits), seed)


@given(st.integers(5, 30), st.integers(5, 400), st.integers(0, 2**32 - 1))
def test_every_fold_of_a_sorted_table_has_both_kinds_of_row(labelled, unlabelled, seed):
    data = dataset(rows=labelled + unlabelled, positives=labelled, hidden=0)
    drawn = Sample.from_bytes(drawn_from(data, seed).to_bytes())
    assert drawn.rows.tolist() == list(range(labelled + unlabelled))
    assert set(drawn.folds[data.labelled]) == set(drawn.folds[~data.labelled]) == set(range(5))


def test_a_large_table_keeps_its_positives_and_a_sample_of_the_rest():
    data = dataset()
    kept = data.labelled[drawn_from(data, 0, unlabelled=50).rows]
    assert (kept.sum(), (~kept).sum()) == (25, 50)


def test_a_group_stays_in_one_fold():
    X, s, _ = blobs()
    groups = np.arange(len(X)) // 3
    folds = drawn_from(Dataset.from_arrays(X, s, groups), 0).folds
    assert (folds.reshape(-1, 3) == folds[::3, None]).all()


def test_positives_in_too_few_groups_are_refused():
    X, s, _ = blobs()
    with pytest.raises(InputError, match="groups with labelled positives"):
        drawn_from(Dataset.from_arrays(X, s, np.arange(len(X)) // 10), 0)
