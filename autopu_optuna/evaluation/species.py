"""Presence-only records with independent surveys, laid out as the NCEAS data of Elith et al.

A folder has `species.csv` and, for each region, its presence, background and test files.
"""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from autopu_optuna.data.sample import FOLDS
from autopu_optuna.errors import InputError
from autopu_optuna.evaluation.splits import Split
from autopu_optuna.tables import Dataset

BACKGROUNDS = ("random", "target-group")


@lru_cache(maxsize=8)
def _read(file: Path) -> pd.DataFrame:
    try:
        return pd.read_csv(file)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {file} ({error}): give its folder with --data") from None


def species_names(folder: Path, only_development: bool) -> list[str]:
    """Those with enough records to cross-validate."""
    listed = _read(folder / "species.csv")
    kept = (listed.n_presence >= FOLDS) & ((listed.develop == 1) | (not only_development))
    return listed.spid[kept].tolist()


def species_table(folder: Path, name: str, background: str) -> tuple[Dataset, Split]:
    """The records, the background, and the surveyed sites, which alone have true classes.

    With the target-group background, the sites of the group's records join the background, and
    a bias column marks them, and the species' own records, as visited.
    """
    species: Any = _read(folder / "species.csv").set_index("spid").loc[name]
    records = _read(folder / f"{species.region}_presence.csv.gz")
    sites = records[records.target_group == species.target_group].drop_duplicates(["x", "y"])
    own, surveyed = records[records.spid == name], _read(folder / f"{species.test_file}.gz")
    visited = [own, sites] if background == "target-group" else [own]
    parts = [*visited, _read(folder / f"{species.region}_background.csv.gz"), surveyed]
    frame = pd.concat([part[species.predictors.split()] for part in parts], ignore_index=True)
    rows, end = np.arange(len(frame)), len(frame) - len(surveyed)
    positive = np.append(rows[:end] < len(own), surveyed[name] == 1)
    categorical = [] if pd.isna(species.categorical) else species.categorical.split()
    table = Dataset.from_arrays(frame, positive, categorical=categorical)
    column = (rows < sum(map(len, visited))).astype(float) if len(visited) > 1 else None
    return table, Split(rows[:end], rows[end:], positive[:end], column, knows_training=False)
