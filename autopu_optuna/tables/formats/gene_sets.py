"""Gene sets (GMT) and Gene Ontology annotations (GAF) as a long table of ids and terms."""

import re
from collections.abc import Container
from pathlib import Path

import pyarrow as pa

from autopu_optuna.errors import InputError
from autopu_optuna.tables.formats.content import decode, unpacked
from autopu_optuna.tables.options import ReadOptions
from autopu_optuna.tables.remarks import Remarks
from autopu_optuna.tables.table import Table

_GAF_START = re.compile(
    rb"(\xef\xbb\xbf)?(!gaf-version|(!.*\n)*+([^\t\n]*\t){4}GO:\d+(\t[^\t\n]*){10})"
)
_ACCESSION, _SYMBOL, _QUALIFIER, _TERM = 1, 2, 3, 4  # the columns of a GAF file, from 0

Lines = dict[int, list[str]]  # the cells of each line, by its number
Members = list[tuple[int, str, str]]  # a line's number, an id and a term


def read_gene_sets(path: Path, options: ReadOptions, ids: Container[str]) -> Table | None:
    """A table of `id` and `term`, or None if the file is neither GMT nor GAF.

    A GAF file has a symbol and an accession for each gene. The one found more in `ids` is used.
    """
    data, suffixes = unpacked(path), [suffix.lower() for suffix in path.suffixes]
    is_gmt = ".gmt" in suffixes  # Its content is like any other rows with tabs.
    if not (is_gmt or ".gaf" in suffixes or _GAF_START.match(data)):
        return None
    remarks = Remarks()
    lines = {
        number: [cell.strip(' "') for cell in line.split("\t")]
        for number, line in enumerate(decode(data, options, remarks)[0].split("\n"), 1)
        if line.strip() and not line.lstrip('"').startswith(("!", "#"))
    }
    kind, fewest = ("GMT", 2) if is_gmt else ("GAF", _TERM + 1)
    if short := [number for number, cells in lines.items() if len(cells) < fewest]:
        raise InputError(
            f"Line {short[0]} has too few cells for a {kind} file: separate them with tabs."
        )
    members = _gmt_members(lines, ids, remarks) if is_gmt else _gaf_members(lines, ids, remarks)
    columns = [pa.array([member[at] for member in members], pa.string()) for at in (1, 2)]
    return Table(["id", "term"], columns, [member[0] for member in members], remarks=remarks)


def _gmt_members(lines: Lines, ids: Container[str], remarks: Remarks) -> Members:
    """Each line is a set's name, its description and its genes."""
    remarks.warn_rows(
        "An id stands second, where a set's description belongs, and was not read as a member",
        (number for number, cells in lines.items() if cells[1] in ids and cells[1] != cells[0]),
    )
    return [
        (number, gene, cells[0]) for number, cells in lines.items() for gene in cells[2:] if gene
    ]


def _gaf_members(lines: Lines, ids: Container[str], remarks: Remarks) -> Members:
    denied = {number for number, cells in lines.items() if "NOT" in cells[_QUALIFIER].split("|")}
    remarks.note_rows("Skipped annotations that say NOT", sorted(denied))
    at = max((_SYMBOL, _ACCESSION), key=lambda at: sum(row[at] in ids for row in lines.values()))
    return [
        (number, cells[at], cells[_TERM]) for number, cells in lines.items() if number not in denied
    ]
