"""The spaces by name."""

from autopu_optuna.search.genes import Space
from autopu_optuna.search.published_spaces import BASE, EXTENDED, NAS

SPACES: dict[str, Space] = {"base": BASE, "extended": EXTENDED, "nas": NAS}
