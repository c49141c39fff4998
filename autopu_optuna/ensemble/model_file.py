"""`model.autopu`: a zip of one JSON description and plain arrays. It holds no code."""

import io
import json
import os
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit

from autopu_optuna.arrays import Floats, pack, unpack
from autopu_optuna.classifiers.guards import check_floats
from autopu_optuna.classifiers.plugin import NO_PLUGINS, Plugins
from autopu_optuna.classifiers.state import from_state, plugin_names, to_state
from autopu_optuna.digests import digest
from autopu_optuna.ensemble.column_stats import ColumnStats
from autopu_optuna.ensemble.model import Branch, Calibration, Model
from autopu_optuna.ensemble.released_encoders import convert_encoder
from autopu_optuna.errors import InputError, option
from autopu_optuna.features.encoder_state import encoder_from_state, encoder_to_state
from autopu_optuna.learners import features, linear, mean, mixture  # noqa: F401 - for their kinds
from autopu_optuna.tables import Schema, atomic_path
from autopu_optuna.validation import whole_number
from autopu_optuna.written_files import latest_version

MODEL_FILE = "model.autopu"
# 2 added members from plugins, several encoders and the columns' statistics. 3 added `Calibration`.
_FORMAT = 3
_DESCRIPTION = "model.json"
_MAX_BYTES = 4 * 2**30
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, LookupError, TypeError)

_Arrays = Mapping[str, np.ndarray]  # By path, such as "0/preparer/means".


@dataclass(frozen=True)
class _Sigmoids:
    """The calibration of formats 1 and 2: a weighted sum of sigmoids."""

    weights: Floats
    slopes: Floats
    intercepts: Floats

    def __call__(self, scores: Floats) -> Floats:
        total = np.zeros(len(scores))
        for weight, slope, intercept in zip(*vars(self).values(), strict=True):
            total += weight * expit(slope * scores + intercept)
        return np.minimum(total, 1.0)


@dataclass(frozen=True)
class _Link:
    """In format 2, a branch's score may pass through this rising function."""

    scores: Floats
    values: Floats

    def __call__(self, scores: Floats) -> Floats:
        return np.interp(scores, self.scores, self.values)


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    described, arrays = _branches_state(model.branches)
    arrays, repeats = _without_repeats(arrays)
    arrays |= _within("curves", model.calibration) | _within("seen", model.column_stats)
    header = {
        "format": _FORMAT,
        "schema": json.loads(model.schema.to_json()),
        "threshold": model.threshold,
        "calibrated": model.calibration is not None,
        "branches": described,
        "repeats": repeats,
    }
    with (
        atomic_path(path) as temporary,
        zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        with archive.open(_DESCRIPTION, "w") as member:
            member.write(json.dumps(header).encode())
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def load_model(path: str | os.PathLike[str], plugins: Plugins = NO_PLUGINS) -> Model:
    """`path` is a model file, or a folder that holds one."""
    file = latest_version(Path(path, MODEL_FILE)) if Path(path).is_dir() else Path(path)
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
                return _model(header, _read_arrays(archive), plugins)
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


def branches_to_bytes(branches: Sequence[Branch]) -> bytes:
    """As a study stores them."""
    described, arrays = _branches_state(branches)
    arrays, repeats = _without_repeats(arrays)
    return pack({"branches": described, "repeats": repeats}, arrays)


def branches_from_bytes(content: bytes, schema: Schema, plugins: Plugins) -> tuple[Branch, ...]:
    header, arrays = unpack(content)
    return _branches(header["branches"], _by_folder(header, arrays), schema, plugins)


def _branches_state(branches: Sequence[Branch]) -> tuple[list[Any], dict[str, np.ndarray]]:
    described: list[Any] = []
    arrays: dict[str, np.ndarray] = {}
    for index, branch in enumerate(branches):
        encoders = list(dict.fromkeys(branch.encoders))
        for place, encoder in enumerate(encoders):
            arrays |= _within(f"{index}/{_encoder_name(place)}", encoder_to_state(encoder))
        arrays |= _within(f"{index}/link", branch.link)
        predictors = []
        for place, predictor in enumerate(branch.predictors):
            description, own = to_state(predictor)
            predictors.append(description)
            arrays |= _within(f"{index}/{place}", own)
        described.append(
            {"predictors": predictors, "weights": branch.weights, "offset": branch.offset}
            | {"encoders": [*map(encoders.index, branch.encoders)]}
        )
    return described, arrays


def _without_repeats(arrays: _Arrays) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """Many encoders hold the same nodes or terms. For each repeat's path comes its first's."""
    firsts: dict[bytes, str] = {}
    repeats = {
        path: first
        for path, array in arrays.items()
        if (first := firsts.setdefault(digest(np.asarray(array)), path)) != path
    }
    return {path: array for path, array in arrays.items() if path not in repeats}, repeats


def _within(folder: str, part: Any) -> dict[str, np.ndarray]:
    """`part` is a mapping of arrays, a dataclass of them, or None."""
    named = {} if part is None else part if isinstance(part, Mapping) else vars(part)
    return {f"{folder}/{name}": array for name, array in named.items()}


def _read_arrays(archive: zipfile.ZipFile) -> _Arrays:
    # Each is read whole, so that its checksum is tested before numpy parses anything.
    return {
        name.removesuffix(".npy"): np.lib.format.read_array(
            io.BytesIO(archive.read(name)), allow_pickle=False
        )
        for name in archive.namelist()
        if name != _DESCRIPTION
    }


def _by_folder(header: Any, arrays: _Arrays) -> Mapping[str, _Arrays]:
    """A branch's parts lie two levels down, and the model's own parts one."""
    folders: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    repeats = {path: arrays[first] for path, first in dict(header.get("repeats", {})).items()}
    for path, array in {**arrays, **repeats}.items():
        *folder, name = path.split("/", 2 if path[0].isdecimal() else 1)
        folders["/".join(folder)][name] = array
    return folders


def _model(header: Any, arrays: _Arrays, plugins: Plugins) -> Model:
    schema, folders = Schema.from_json(json.dumps(header["schema"])), _by_folder(header, arrays)
    branches = _branches(header["branches"], folders, schema, plugins)
    if not branches or (not header["calibrated"] and len(branches) > 1):
        raise ValueError("it has the wrong number of branches")
    if not 0 <= header["threshold"] <= 1:
        raise ValueError("its threshold is no probability")
    calibration, curves = None, folders["curves"]
    if header["calibrated"]:
        calibration = _curve(_Sigmoids if "weights" in curves else Calibration, curves)
        if "weights" in curves and curves["weights"].min() < 0:
            raise ValueError("a curve has a negative weight")
    stats = ColumnStats.from_state(folders["seen"], schema) if folders["seen"] else None
    return Model(schema, branches, header["threshold"], calibration, stats)


def _curve(kind: Any, arrays: _Arrays) -> Any:
    for name, array in arrays.items():
        check_floats(name, array, max(*map(len, arrays.values()), 1))
    return kind(**arrays)


def _branches(
    described: Any, folders: Mapping[str, _Arrays], schema: Schema, plugins: Plugins
) -> tuple[Branch, ...]:
    branches = []
    for index, description in enumerate(described):
        places = description.get("encoders", [0] * len(description["predictors"]))
        read = {
            place: encoder_from_state(
                convert_encoder(folders[f"{index}/{_encoder_name(place)}"]), schema
            )
            for place in set(places)
        }
        encoders = tuple(read[place] for place in places)
        pairs = enumerate(zip(description["predictors"], encoders, strict=True))
        predictors = tuple(
            from_state(predictor, folders[f"{index}/{place}"], encoder.width, plugins)
            for place, (predictor, encoder) in pairs
        )
        numbers = np.array([*description["weights"], description["offset"]], dtype=np.float64)
        check_floats("weights", numbers, len(predictors) + 1)
        if not predictors:
            raise ValueError("a branch has no predictor")
        link = _curve(_Link, knots) if (knots := folders[f"{index}/link"]) else None
        weights = tuple(numbers[:-1].tolist())
        branches.append(Branch(encoders, predictors, weights, float(numbers[-1]), link))
    return tuple(branches)


def _encoder_name(place: int) -> str:
    return f"preparer{place or ''}"
