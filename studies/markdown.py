"""Result tables as Markdown."""

import os
import platform
from collections.abc import Mapping, Sequence
from pathlib import Path

from autopu_optuna.environment import cpu_type

RESULTS = Path(__file__).parent / "results"
Row = dict[str, object]


def markdown_table(rows: Sequence[Mapping[str, object]]) -> str:
    lines = [rows[0].keys(), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def write_result(path: Path, title: str, command: str, *blocks: str) -> None:
    machine = f"{os.cpu_count()} cores ({cpu_type()}), Python {platform.python_version()}"
    text = "\n\n".join([f"# {title}", f"From `{command}` on {machine}.", *blocks]) + "\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    print(text)
