"""CSV lines as rows of cells.

Python's csv module cannot go back after a quote that is never closed, and does not tell whether a cell was
quoted, which decides whether the spaces around it are data.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from registry.event_files.entries import Entry, broken, oversized
from registry.event_files.text import Line

_UP_TO_QUOTE = re.compile(r'(?:[^"]++|"")*+')


class Row(NamedTuple):
    line: int
    cells: list[str]


class _Malformed(Exception):
    pass


class RowReader:
    """Gives each row that is not blank, or an Entry for a broken one."""

    def __init__(self, lines: Iterable[Line], separator: str, limit: int, width: int | None = None) -> None:
        self._lines = iter(lines)
        self._separator = separator
        self._limit = limit
        self._width = width
        self._opening_quote = re.compile(r' *"')
        self._returned: list[Line] = []
        self._borrowed: list[Line] = []
        self._size = 0

    def __iter__(self) -> Iterator[Row | Entry]:
        while line := self._next_line():
            if line.text is None:
                yield oversized(line.number, self._limit)
                continue
            self._borrowed, self._size = [], len(line.text)
            try:
                if any(cells := self._cells(line.text)):
                    yield Row(line.number, self._fitted(cells))
            except _Malformed as fault:
                # A stray quote may have swallowed good rows, so they are read again.
                self._returned += reversed(self._borrowed)
                yield broken(line.number, str(fault))

    def _next_line(self) -> Line | None:
        return self._returned.pop() if self._returned else next(self._lines, None)

    def _cells(self, text: str) -> list[str]:
        if '"' not in text:
            return [cell.strip() for cell in text.split(self._separator)]
        cells: list[str] = []
        position = 0
        while position <= len(text):
            quoted = None
            if opening := self._opening_quote.match(text, position):
                quoted, text, position = self._quoted(text, opening.end())
            end = text.find(self._separator, position)
            end = len(text) if end < 0 else end
            bare, position = text[position:end].strip(), end + 1
            if quoted is not None and bare:
                raise _Malformed('expected a separator after a closing quote; inside quotes, write " as ""')
            cells.append(bare if quoted is None else quoted)
            if self._borrowed and self._width and len(cells) > self._width and cells[-1]:
                raise _Malformed("expected a closing quote")
        return cells

    def _quoted(self, text: str, position: int) -> tuple[str, str, int]:
        """A quoted cell, the line on which it ends, and the place after its closing quote."""
        parts = []
        while True:
            inside = _UP_TO_QUOTE.match(text, position)
            assert inside is not None
            parts.append(inside[0])
            if inside.end() < len(text):
                return "".join(parts).replace('""', '"'), text, inside.end() + 1
            if line := self._next_line():
                self._borrowed.append(line)
                self._size += len(line.text or "")
            if line is None or line.text is None or self._size > self._limit:
                raise _Malformed("expected a closing quote")
            text, position = line.text, 0

    def _fitted(self, cells: list[str]) -> list[str]:
        width = self._width
        if width is not None and (len(cells) < width or any(cells[width:])):
            hint = "; put quotes around a cell that holds the separator" if len(cells) > width else ""
            raise _Malformed(f"expected {width} cells, as the header has, got {len(cells)}{hint}")
        return cells[:width]
