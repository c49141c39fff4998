"""Optuna's own sampler contract, with a population small enough to get past the random start."""

from functools import partial

import pytest
from optuna.testing import pytest_samplers

from autopu_optuna.samplers import BOSampler, EBOSampler, GASampler


class TestOptunaContract(
    pytest_samplers.BasicSamplerTestCase,
    pytest_samplers.RelativeSamplerTestCase,
    pytest_samplers.SingleOnlySamplerTestCase,
):
    @pytest.fixture(params=[GASampler, BOSampler, EBOSampler])
    def sampler(self, request):
        return partial(request.param, seed=0, population_size=4)
