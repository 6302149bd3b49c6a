"""The rows of a CSV file, as a program or a spreadsheet saved it."""

import csv
import difflib
from collections.abc import Iterator, Sequence
from pathlib import Path

from slotpush.core.errors import SlotpushError, require
from slotpush.core.formats.schema import Schema, parse

MAX_BYTES = 10_000_000
HEADER_WITHIN = 20  # lines
_DELIMITERS = ",;\t"


def read_rows(path: Path, schema: type[Schema]) -> Iterator[tuple[str, Schema]]:
    """Each row's place, for messages, and its values.

    Columns may come in any order, among others. Blank lines and lines above the header are skipped.
    """
    columns = tuple(schema.model_fields)
    numbers = {name for name, column in schema.model_fields.items() if column.annotation is float}
    require(path.is_file(), f"There is no file at {path}.")
    require(path.stat().st_size <= MAX_BYTES, f"{path} is over the limit of {MAX_BYTES:,} bytes. Split it.")
    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = file.readlines()
        start, delimiter, header = _header(lines, columns, path)
        reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
        for cells in ([cell.strip() for cell in cells] for cells in reader):
            where = f"{path}, line {start + reader.line_num}"
            require(
                not any(cells[len(header) :]),
                f"{where}: there are {len(cells)} values under {len(header)} columns. Use decimal points, "
                "and quote a name that holds a comma.",
            )
            if any(cells):
                # A comma within a number is a decimal one: metres and radians never run to thousands.
                row = {
                    name: cell.replace(",", ".") if name in numbers else cell
                    for name, cell in zip(header, cells, strict=False)
                    if name in columns
                }
                yield where, parse(schema, row, where)
    except UnicodeDecodeError as error:
        raise SlotpushError(f"{path} is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from error
    except csv.Error as error:
        raise SlotpushError(f"{path} is not valid CSV: {error}. Is a quote left open?") from error


def _header(lines: list[str], columns: Sequence[str], path: Path) -> tuple[int, str, list[str]]:
    """The header's line number, its delimiter and its names."""
    closest: list[str] = []
    for number, line in enumerate(lines[:HEADER_WITHIN], 1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            names = ["_".join(cell.lower().split()) for cell in cells]
            if set(columns) <= set(names):
                twice = [name for name in columns if names.count(name) > 1]
                require(not twice, f"{path} has two columns named {', '.join(twice)}. Keep one.")
                return number, delimiter, names
            closest = max(closest, names, key=lambda found: len(set(found) & set(columns)))
    missing = [name for name in columns if name not in closest]
    misspelt = difflib.get_close_matches(missing[0], [name for name in closest if name not in columns], 1)
    hint = f" Should `{misspelt[0]}` be `{missing[0]}`?" if misspelt else ""
    raise SlotpushError(
        f"{path} has no column {', '.join(missing)}.{hint} The header is {','.join(columns)}."
    )
