"""The spaces by name."""

from autopu_optuna.search.genes import Space
from autopu_optuna.search.published_spaces import BASE, EXTENDED, NAS
from autopu_optuna.search.wide_space import WIDE

SPACES: dict[str, Space] = {"base": BASE, "extended": EXTENDED, "nas": NAS, "wide": WIDE}
