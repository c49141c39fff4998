"""`model.autopu`: a zip of one JSON description and plain arrays. It holds no code."""

import io
import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from autopu_optuna.checks import whole_number
from autopu_optuna.classifiers.guards import check_floats
from autopu_optuna.classifiers.plugin import NO_PLUGINS, Plugins
from autopu_optuna.classifiers.state import from_state, plugin_names, to_state
from autopu_optuna.ensemble.column_stats import ColumnStats
from autopu_optuna.ensemble.model import Branch, Model
from autopu_optuna.errors import InputError, option
from autopu_optuna.features.encoder_state import encoder_from_state, encoder_to_state
from autopu_optuna.learners import registry  # noqa: F401 - declares the learners' kinds
from autopu_optuna.metrics.calibration import Curves
from autopu_optuna.metrics.rank_calibration import Link
from autopu_optuna.tables import Schema, atomic_path

MODEL_FILE = "model.autopu"
_FORMAT = 2  # 2 adds members from plugins, several encoders, and what the model saw.
_DESCRIPTION = "model.json"
_MAX_BYTES = 4 * 2**30
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, LookupError, TypeError)


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    arrays: dict[str, dict[str, np.ndarray]] = {
        "curves": {} if model.curves is None else asdict(model.curves),
        "seen": {} if model.seen is None else asdict(model.seen),
    }
    described = []
    for index, branch in enumerate(model.branches):
        encoders = list(dict.fromkeys(branch.encoders))
        for place, encoder in enumerate(encoders):
            arrays[_encoder_folder(index, place)] = encoder_to_state(encoder)
        arrays[f"{index}/link"] = {} if branch.link is None else asdict(branch.link)
        predictors = []
        for place, predictor in enumerate(branch.predictors):
            description, arrays[f"{index}/{place}"] = to_state(predictor)
            predictors.append(description)
        described.append(
            {"predictors": predictors, "weights": branch.weights, "offset": branch.offset}
            | {"encoders": [*map(encoders.index, branch.encoders)]}
        )
    header = {
        "format": _FORMAT,
        "schema": json.loads(model.schema.to_json()),
        "threshold": model.threshold,
        "calibrated": model.curves is not None,
        "branches": described,
    }
    with (
        atomic_path(path) as temporary,
        zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        with archive.open(_DESCRIPTION, "w") as member:
            member.write(json.dumps(header).encode())
        for folder, named in arrays.items():
            for name, array in named.items():
                with archive.open(f"{folder}/{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def load_model(path: str | os.PathLike[str], plugins: Plugins = NO_PLUGINS) -> Model:
    """`path` is a model file, or a folder that holds one."""
    file = Path(path, MODEL_FILE) if Path(path).is_dir() else Path(path)
    try:
        opened = file.open("rb")
    except OSError as error:
        raise InputError(
            f"cannot read {file}: {error.strerror}; name the {MODEL_FILE} that a fit wrote"
        ) from None
    try:
        with opened, zipfile.ZipFile(opened) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_BYTES:
                raise ValueError("it unpacks to more than 4 GB")
            header = json.loads(archive.read(_DESCRIPTION))
            is_known = whole_number("its format", header["format"]) <= _FORMAT
            lacking = sorted(plugin_names(header["branches"]) - set(plugins)) if is_known else []
            if is_known and not lacking:
                return _read(archive, header, plugins)
    except (*_DAMAGE, OSError, RuntimeError, MemoryError) as error:
        raise InputError(
            f"{file} is damaged or is not a model ({error}): write it again with `autopu export`"
        ) from None
    if lacking:
        raise InputError(
            f"{file} holds the added classifier {lacking[0]!r}: give the {option('plugin')} that "
            "it was fitted with"
        )
    raise InputError(f"{file} has a newer format: upgrade autopu-optuna")


def _read(archive: zipfile.ZipFile, header: Any, plugins: Plugins) -> Model:
    schema = Schema.from_json(json.dumps(header["schema"]))
    branches = tuple(
        _branch(archive, index, description, schema, plugins)
        for index, description in enumerate(header["branches"])
    )
    curves = _curves(archive) if header["calibrated"] else None
    if not branches or (curves is None and len(branches) > 1):
        raise ValueError("it has the wrong number of branches")
    if not 0 <= header["threshold"] <= 1:
        raise ValueError("its threshold is no probability")
    stored = _arrays(archive, "seen/")
    seen = ColumnStats.from_state(stored, schema) if stored else None
    return Model(schema, branches, header["threshold"], curves, seen)


def _curves(archive: zipfile.ZipFile) -> Curves:
    arrays = _arrays(archive, "curves/")
    for name, array in arrays.items():
        check_floats(name, array, len(arrays["weights"]))
    if arrays["weights"].min() < 0:
        raise ValueError("a curve has a negative weight")
    return Curves(**arrays)


def _branch(
    archive: zipfile.ZipFile, index: int, description: Any, schema: Schema, plugins: Plugins
) -> Branch:
    places = description.get("encoders", [0] * len(description["predictors"]))
    folders = {place: f"{_encoder_folder(index, place)}/" for place in places}
    read = {at: encoder_from_state(_arrays(archive, name), schema) for at, name in folders.items()}
    encoders = tuple(read[place] for place in places)
    predictors = tuple(
        from_state(predictor, _arrays(archive, f"{index}/{member}/"), encoder.width, plugins)
        for member, (predictor, encoder) in enumerate(
            zip(description["predictors"], encoders, strict=True)
        )
    )
    numbers = np.array([*description["weights"], description["offset"]], dtype=np.float64)
    check_floats("weights", numbers, len(predictors) + 1)
    if not predictors:
        raise ValueError("a branch has no predictor")
    knots = _arrays(archive, f"{index}/link/")
    for name, array in knots.items():
        check_floats(name, array, len(knots["scores"]))
    link = Link(**knots) if knots else None
    return Branch(encoders, predictors, tuple(numbers[:-1].tolist()), float(numbers[-1]), link)


def _encoder_folder(branch: int, place: int) -> str:
    return f"{branch}/preparer{place or ''}"


def _arrays(archive: zipfile.ZipFile, folder: str) -> Mapping[str, np.ndarray]:
    arrays = {}
    for name in archive.namelist():
        if name.startswith(folder):
            # Read whole, so that the checksum is tested before numpy parses anything.
            content = io.BytesIO(archive.read(name))
            array = np.lib.format.read_array(content, allow_pickle=False)
            arrays[name.removeprefix(folder).removesuffix(".npy")] = array
    return arrays
