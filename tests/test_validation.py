import numpy as np
import pytest

from autopu_optuna import InputError, validation


@pytest.mark.parametrize(
    ("check", "good", "bad"),
    [
        (validation.whole_number, [1, np.int8(3)], [0, 1.0, True, "1", None]),
        (validation.positive_number, [1, np.float32(0.5)], [0, np.inf, np.nan, True, "1"]),
        (validation.share, [0, 0.5, 1], [-0.1, 1.1, np.nan, True, "0.5"]),
        (validation.seconds, [0.5, 60], [0, np.inf, np.nan, "60"]),
        (validation.flag, [True, np.False_, 0], ["False", "no", 2, None, [True]]),
    ],
)
def test_a_setting_is_returned_or_refused_by_name(check, good, bad):
    assert [check("size", value) for value in good] == good
    for value in bad:
        with pytest.raises(InputError, match=r"size is .*: give"):
            check("size", value)


@pytest.mark.parametrize("value", ["c", None, ["a"], np.array(["a", "b"])])
def test_a_wrong_choice_of_any_type_lists_the_right_ones(value):
    with pytest.raises(InputError, match="choose from a, b"):
        validation.check_choice("letter", value, {"a": 1, "b": 2})
