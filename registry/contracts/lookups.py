"""The values in a lookup rule's reference file, however a spreadsheet saved it."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

from registry.contracts.files import Files, read_text
from registry.contracts.yaml_text import read_yaml
from registry.errors import ContractError, suggestion

_TABLES = (".csv", ".tsv", ".txt")
_LISTS = (".json", ".yaml", ".yml")
_SEPARATORS = ",;\t|"
_HEADER_WITHIN_ROWS = 30

_Row = tuple[int, list[str]]


def read_lookup(files: Files, path: Path, column: str | None) -> list[str]:
    suffix = path.suffix.lower()
    if suffix not in _TABLES + _LISTS:
        raise ContractError(f"a lookup file must be one of {', '.join(_TABLES + _LISTS)}")
    text = read_text(files, path)
    if suffix in _LISTS:
        values = list(_listed(text, str(path), column))
    elif column is not None:
        values = list(_column(text, str(path), column))
    elif suffix == ".txt":
        values = text.split("\n")
    else:
        raise ContractError("say which 'column' of the file holds the values")
    values = [value.strip() for value in values if value.strip()]
    if not values:
        raise ContractError("the file holds no values, so every event would fail", file=str(path))
    return values


def _listed(text: str, file: str, column: str | None) -> Iterator[str]:
    for document in read_yaml(text, file):
        if not isinstance(document.value, list):
            raise document.error(f"expected a list, got {document.sort}")
        for item in document.value:
            if column is None and isinstance(item.value, dict):
                raise item.error("the list holds mappings, so the lookup needs a 'column'")
            yield (item.need(column) if column else item).text("")


def _column(text: str, file: str, column: str) -> Iterator[str]:
    headers = [
        (sum(map(bool, cells)), -line, separator)
        for separator in _SEPARATORS
        for line, cells in _first_rows(text, separator)
        if _label(column) in map(_label, cells)
    ]
    if not headers:
        names = {cell for sep in _SEPARATORS for _, cells in _first_rows(text, sep)[:1] for cell in cells}
        raise ContractError(f"there is no column '{column}'{suggestion(column, names)}", file=file, line=1)
    # A title may hold the column's name too. The header is the widest row that does, and then the first.
    _, header_line, separator = max(headers, key=lambda header: header[:2])
    rows = (row for row in _rows(text, separator, file) if row[0] >= -header_line)
    line, header = next(rows)
    labels = [_label(cell) for cell in header]
    if labels.count(_label(column)) > 1:
        raise ContractError(f"two columns are called '{column}'", file=file, line=line)
    index, width = labels.index(_label(column)), max(n for n, label in enumerate(labels, 1) if label)
    for line, cells in rows:
        if len(cells) < width or any(cells[len(header) :]):
            cause = f"the header has {width} cells, and this row has {len(cells)}"
            raise ContractError(cause, file=file, line=line)
        if [_label(cell) for cell in cells] != labels:  # joined exports repeat their header
            yield cells[index]


def _first_rows(text: str, separator: str) -> list[_Row]:
    head = "\n".join(text.split("\n", _HEADER_WITHIN_ROWS)[:_HEADER_WITHIN_ROWS])
    return list(_rows(head[: csv.field_size_limit()], separator, None))


def _rows(text: str, separator: str, file: str | None) -> Iterator[_Row]:
    """Rows that are not blank. Quoting is judged only where there is a `file` to blame."""
    lines = io.StringIO(re.sub(f'(?<!")" +(?=[{separator}\n]|$)', '"', text))  # spaces after a closing quote
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=file is not None)
    line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise ContractError(f"a quoted cell is malformed: {error}", file=file, line=line) from None


def _label(name: str) -> str:
    return "_".join(name.casefold().replace("-", " ").split())
