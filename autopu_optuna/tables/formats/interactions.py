"""Cytoscape's simple interaction format (SIF) as a table of sources and targets."""

from pathlib import Path

import pyarrow as pa

from autopu_optuna.tables.formats.content import decode, unpacked
from autopu_optuna.tables.limits import check_size
from autopu_optuna.tables.options import ReadOptions
from autopu_optuna.tables.remarks import Remarks
from autopu_optuna.tables.table import Table


def read_sif(path: Path, options: ReadOptions) -> Table:
    """A line has a source, a kind of link and any targets. With tabs, ids may have spaces."""
    remarks = Remarks()
    text, _ = decode(unpacked(path), options, remarks)
    check_size(text.count("\n"), 3, len(text), are_objects=True)
    separator = "\t" if "\t" in text else None
    numbers, sources, targets = [], [], []
    for number, line in enumerate(text.split("\n"), 1):
        cells = [cell.strip(' "') for cell in line.split(separator)]
        for target in cells[2:]:
            numbers.append(number)
            sources.append(cells[0])
            targets.append(target)
    columns = [pa.array(cells, pa.string()) for cells in (sources, targets)]
    return Table(["source", "target"], columns, numbers, remarks=remarks)
