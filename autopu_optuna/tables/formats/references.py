"""Bibliographic exports (RIS, PubMed and Web of Science) as a table with a row for each work."""

import re

import pyarrow as pa
import rispy

from autopu_optuna.errors import InputError
from autopu_optuna.tables.limits import check_size
from autopu_optuna.tables.table import Table

# Each column's tags in RIS, PubMed and Web of Science. The first that a record has is used.
# The id is the same in every export of a work, so that one export can label another. Notes and
# custom fields are left out, as they often hold the reviewer's decision.
_TAGS = {
    "id": ("DO AN TI T1 ID", "PMID", "UT DI TI"),
    "title": ("TI T1 CT BT", "TI BTI", "TI"),
    "abstract": ("AB N2", "AB OAB", "AB"),
    "keywords": ("KW", "MH OT", "DE ID"),
    "authors": ("AU A1", "AU CN", "AU"),
    "year": ("PY Y1 DA", "DP", "PY EY"),
    "journal": ("JF T2 JO JA J2", "JT TA", "SO"),
    "type": ("TY", "PT", "DT PT"),
    "doi": ("DO", "AID LID", "DI"),
}
_PARTS = {"year": r"\d{4}", "doi": r"10\.\d{4,}/[^\s;]*(?:;\S+)*"}


class _PubMedParser(rispy.RisParser):
    """MEDLINE is RIS with tags of up to four letters. `read_references` ends its records."""

    START_TAG = "PMID"

    def parse_line(self, line: str) -> tuple[str | None, str]:
        tagged = re.match(r"([A-Z]{2,4}) *-(.*)", line)
        return (tagged[1], tagged[2].strip()) if tagged else (None, line.strip())


_FORMATS = (  # in the order of the tags, each with the line that starts a record
    (rispy.RisParser, r"^TY  - .*\n+[A-Z]\w  -"),
    (_PubMedParser, r"^PMID- *\d+ *\n"),
    (rispy.WokParser, r"^PT [A-Z] *\n[A-Z]\w "),
)


def read_references(text: str) -> Table | None:
    """None if the text is in none of the three formats."""
    top = re.sub(r'"[^"]*"?', "", text[:2000])  # A table's quoted cell may hold a reference.
    matching = [at for at, (_, start) in enumerate(_FORMATS) if re.search(start, top, re.MULTILINE)]
    if not matching:
        return None
    parser, start = _FORMATS[matching[0]]
    tags = {name: choices[matching[0]].split() for name, choices in _TAGS.items()}
    text = text.replace("\ufeff", "")  # Exports that were joined into one file have a mark each.
    # An editor may have changed a tag's spaces or its hyphen, which would lose the field.
    text = re.sub(r"(?m)^([A-Z][A-Z\d])[ \xa0]{2}[-\u2013\u2014]", r"\1  -", text)
    count = len(re.findall(start, text, re.MULTILINE))
    check_size(count, len(tags), len(text), are_objects=True)
    if parser is _PubMedParser:
        text = text.replace("\nPMID-", "\nER  -\nPMID-") + "\nER  -"
    used = [parser.START_TAG, *(tag for choices in tags.values() for tag in choices)]
    records = parser(
        mapping={tag: tag for tag in used}, list_tags=used, skip_unknown_tags=True
    ).parse(text)
    if len(records) < count:
        raise InputError(
            f"Only {len(records):,} of its {count:,} references end with an ER line, so it is "
            "damaged or cut short: export it again."
        )
    columns = [
        pa.array([_cell(record, name, choices) for record in records], pa.string())
        for name, choices in tags.items()
    ]
    return Table(list(tags), columns, range(1, len(records) + 1))


def _cell(record: dict[str, str | list[str]], column: str, tags: list[str]) -> str:
    for tag in tags:
        lines = record.get(tag, "")
        if not isinstance(lines, str):
            is_list = column in ("keywords", "authors", "type")
            lines = ("; " if is_list else " ").join(filter(None, lines))
        part = _PARTS.get("doi" if tag == "DO" else column, ".+")
        if found := re.search(part, lines):
            return found[0]
    return ""
