"""Name estimators and their settings in digests, labels and messages."""

import inspect
import re
from collections.abc import Mapping
from typing import Any

import numpy as np


def spelled(value: Any) -> str:
    """An estimator or a setting as text that is the same in every process.

    Modules and default settings are left out, because a library's upgrade changes those.
    """
    if isinstance(value, type) or (callable(value) and hasattr(value, "__qualname__")):
        return value.__qualname__
    if hasattr(value, "get_params"):
        arguments = inspect.signature(type(value)).parameters
        changed = {
            name: own
            for name, own in value.get_params(deep=False).items()
            if name not in arguments or spelled(own) != spelled(arguments[name].default)
        }
        return f"{spelled(type(value))}({spelled(changed)})"
    if isinstance(value, Mapping):
        return ", ".join(sorted(f"{key}={spelled(item)}" for key, item in value.items()))
    if isinstance(value, list | tuple | np.ndarray):
        return f"[{', '.join(map(spelled, value))}]"
    return re.sub(r" at 0x[0-9A-Fa-f]+", "", repr(value))
