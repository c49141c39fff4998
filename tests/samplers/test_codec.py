import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from autopu_optuna.samplers.codec import codec_for
from autopu_optuna.samplers.layout import GenomeLayout
from tests.samplers.problems import FLAG

THRESHOLD = FloatDistribution(0.05, 0.5, step=0.05)


def mutants(distribution, value):
    codec = codec_for("x", distribution)
    codes = codec.mutate(np.full(4000, codec.encode(value)), np.random.default_rng(0))
    return [codec.decode(code) for code in codes]


def test_flag_flips():
    assert set(mutants(FLAG, True)) == {False}
    assert set(mutants(FLAG, False)) == {True}


def test_choice_is_redrawn_uniformly():
    values = mutants(CategoricalDistribution(tuple("abcd")), "a")
    assert [values.count(each) / 4000 for each in "abcd"] == pytest.approx([0.25] * 4, abs=0.03)


def test_stepped_number_moves_one_step_either_way_onto_round_values():
    values = mutants(THRESHOLD, 0.1)
    assert set(values) == {0.05, 0.15}
    assert values.count(0.15) / 4000 == pytest.approx(0.5, abs=0.03)


def test_stepped_number_at_a_bound_moves_inward():
    assert set(mutants(THRESHOLD, 0.05)) == {0.1}
    assert set(mutants(IntDistribution(1, 10), 10)) == {9}


def test_wide_range_jumps_by_a_tenth_of_its_width():
    assert np.std(mutants(IntDistribution(0, 1000), 500)) == pytest.approx(100, rel=0.05)


def test_log_range_jumps_on_the_log_scale():
    values = mutants(FloatDistribution(1e-10, 1, log=True), 1e-5)
    assert np.std(np.log10(values)) == pytest.approx(1, rel=0.05)


def test_small_log_integer_still_moves():
    assert 1 not in mutants(IntDistribution(1, 4, log=True), 1)


def test_end_values_of_a_grid_are_drawn_as_often_as_the_rest():
    genomes = GenomeLayout({"x": THRESHOLD}).random(20_000, np.random.default_rng(0))
    assert np.unique(genomes, return_counts=True)[1] == pytest.approx([2000] * 10, rel=0.08)


@st.composite
def distributions(draw):
    low, steps = draw(st.integers(-50, 50)), draw(st.integers(0, 80))
    choices = [
        IntDistribution(low, low + 3 * steps, step=3),
        IntDistribution(abs(low) + 1, abs(low) + 1 + steps, log=True),
        FloatDistribution(low / 100, (low + 7 * steps) / 100, step=0.07),
        FloatDistribution(low, low + steps),
        FloatDistribution(10.0**low, 10.0 ** (low + steps), log=True),
        CategoricalDistribution((None, "a", 2.5, True)),
    ]
    return draw(st.sampled_from(choices))


@given(distributions(), st.integers(0, 1000))
def test_drawn_and_mutated_values_are_valid_and_survive_a_round_trip(distribution, seed):
    codec, rng = codec_for("x", distribution), np.random.default_rng(seed)
    drawn = codec.draw(np.array([0, 1 - 2**-53, *rng.random(20)]))
    for code in [*drawn, *codec.mutate(drawn, rng)]:
        value = codec.decode(code)
        assert distribution._contains(distribution.to_internal_repr(value))
        assert codec.decode(codec.encode(value)) == value


def test_published_spaces_have_58_and_61_surrogate_columns():
    classifier = CategoricalDistribution(tuple("abcdefghijklmnopqr"))
    base = {"parts": IntDistribution(1, 10), "flag": FLAG, "t1": THRESHOLD, "t2": THRESHOLD}
    base |= dict.fromkeys(["c1", "c2", "c3"], classifier)
    spies = {
        "spy": FLAG,
        "rate": FloatDistribution(0.05, 0.35, step=0.05),
        "tolerance": FloatDistribution(0, 0.1, step=0.01),
    }
    for layout, width in [(GenomeLayout(base), 58), (GenomeLayout(base | spies), 61)]:
        assert layout.columns(layout.random(3, np.random.default_rng(0))).shape == (3, width)
