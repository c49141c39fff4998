"""Good, cheap and unlike learners with which the wide search starts, the cheapest first."""

from typing import Any


def _learner(family: str, classifier: str | None = None, **genes: Any) -> dict[str, Any]:
    plain: dict[str, Any] = {"family": family, "compress": False, "features": "all"}
    return plain | ({"classifier": classifier} if classifier else {}) | genes


# What anyone would try first. Results are shown beside its own.
BASELINE = _learner("weighted", "logistic_regression", logistic_c=1.0, logistic_l1=False)

PORTFOLIO = (BASELINE,)
