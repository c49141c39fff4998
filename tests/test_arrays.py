"""The one stored form of arrays."""

import io

import numpy as np
import pytest

from autopu_optuna.arrays import pack, unpack

HEADER = {"name": "é", "numbers": [0.1, None]}
ARRAYS = {
    "file": np.array([[0.1, np.nan], [-0.0, 3]]),
    "flags": np.array([True, False]),
    "nothing": np.empty((0, 3), np.int8),
}


def described(header, arrays):
    return header, {name: (a.dtype, a.shape, a.tobytes()) for name, a in arrays.items()}


def test_what_is_packed_comes_back_and_numpy_reads_it_too():
    content = pack(HEADER, ARRAYS)
    assert described(*unpack(content)) == described(HEADER, ARRAYS)
    assert np.load(io.BytesIO(content))["flags"].tolist() == [True, False]


def test_objects_are_not_pickled():
    with pytest.raises(ValueError, match="allow_pickle"):
        pack(None, {"objects": np.array([{}])})


def test_damage_is_refused_or_changes_nothing():
    arrays = ARRAYS | {"long": np.arange(1_100.0)}  # More than zipfile reads ahead.
    content = pack(HEADER, arrays)
    for at in [*range(1_000), *range(len(content) - 400, len(content))]:
        with pytest.raises(ValueError, match="damaged"):
            unpack(content[:at])
        for bits in (1, 8, 255):
            changed = bytearray(content)
            changed[at] ^= bits
            try:
                found = unpack(bytes(changed))
            except ValueError:
                continue
            assert described(*found) == described(HEADER, arrays)
