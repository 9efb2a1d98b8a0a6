"""Loads labelled rows from JSONL or CSV: a file for each split, or one that is split in three."""

import csv
import io
import json
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from problem import SPLITS, DomainError, Problem, download, matches, split_of


def problems(
    folder: Path,
    split: str,
    input: str | list[str] = "input",
    label: str = "label",
    group: str | None = None,
    optional: str | list[str] | None = None,
    file: str | None = None,
    source: str = "",
) -> Iterator[Problem]:
    """`input` names the columns that the agent is shown, and `label` the one it must give.

    Rows with the same value in the column `group` share a split. Only the `optional` inputs may be
    empty. `file` names the one table, and `source` says where a user can get it.
    """
    columns = _names(input)
    if label in columns:
        raise DomainError(f"domain.yaml: input: it holds the label, '{label}'. Take that out.")
    path = download(folder, "file", file, source) if file else _file_of(folder, split)
    if not path.is_file():
        raise DomainError(f"{path.name} is a folder. Put the table itself there.")
    divided = bool(file) or path.stem.lower() not in SPLITS
    if group and not divided:
        raise DomainError(
            f"domain.yaml: group: {path.name} is one split already. Put all the rows in one "
            f"data{path.suffix}, or take `group` out."
        )
    used, found = [*columns, str(label), *_names(group)], []
    may_be_empty = set(_names(optional)) - {label, group}
    for line, row in _rows(path, used):
        row |= {name: "" for name in may_be_empty if row.get(name) is None}
        for name in used:
            if row.get(name) in (None, "") and name not in may_be_empty:
                raise DomainError(
                    f"{path.name}: line {line}: {name}: missing. Fill it in, or name the columns "
                    "with `input` and `label` in domain.yaml."
                )
        parts = [f"{n}: {_text(row[n])}" if len(columns) > 1 else _text(row[n]) for n in columns]
        text, answer = "\n\n".join(parts), _text(row[str(label)])
        key = _text(row[str(group)]).strip().casefold() if group else text
        if not divided or split_of(key) == split:
            found.append(Problem(text, matches(answer), answer))
    # Shuffled, as a file that is sorted by label would give a sample with only one.
    yield from sorted(found, key=lambda problem: problem.id)


def _names(given: str | list[str] | None) -> list[str]:
    return [] if given is None else [*map(str, given if isinstance(given, list) else [given])]


def _file_of(folder: Path, split: str) -> Path:
    for stem in (split, "data"):
        names = (f"{stem}.jsonl", f"{stem}.csv")
        found = sorted(path.name for path in folder.iterdir() if path.name.lower() in names)
        if len(found) > 1:
            raise DomainError(f"{found[0]} and {found[1]} are both the {split} split. Keep one.")
        if found:
            return folder / found[0]
    raise DomainError(f"{split}.jsonl: no such file. Add it, {split}.csv or one data.jsonl.")


def _text(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value)
    return text.encode(errors="replace").decode()


def _rows(path: Path, columns: list[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each row with its line number. No error quotes a row, since it may be held out."""
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise DomainError(f"{path.name} is not UTF-8. Save it as that.") from None
    if path.suffix.lower() == ".csv":
        yield from _csv_rows(path.name, text, columns)
        return
    for number, line in enumerate(text.split("\n"), 1):
        try:
            row = json.loads(line) if line.strip() else None
        except ValueError:
            row = line
        if isinstance(row, dict):
            keys = [key for key, _ in json.loads(line, object_pairs_hook=list)]
            _refuse_repeats(f"{path.name}: line {number}", keys, columns)
            yield number, row
        elif line.strip():
            raise DomainError(f"{path.name}: line {number} is not a JSON object. Write one a line.")


def _refuse_repeats(where: str, present: list[str], wanted: Iterable[str]) -> None:
    for column in wanted:
        if len(places := [n for n, name in enumerate(present, 1) if name == column]) > 1:
            raise DomainError(
                f"{where}: columns {places[0]} and {places[1]} are both called '{column}'. "
                "Rename or delete one."
            )


def _refuse_open_quotes(name: str, text: str, separator: str) -> None:
    """A quote that is never closed would take the following rows into its cell."""
    trimmed = re.sub(rf'" +(?=[{separator}\r\n]|\Z)', '"', text)  # spaces may follow a quote
    reader = csv.reader(
        io.StringIO(trimmed, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    start = 1
    try:
        for _ in reader:
            start = reader.line_num + 1
    except csv.Error:
        raise DomainError(
            f"{name}: line {start}: a cell starts with a double quote, and does not end with one. "
            'Close the quote, and write any quote inside the cell as "".'
        ) from None


def _csv_rows(name: str, text: str, columns: list[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield the rows, split by the separator with which the header has all the columns."""
    csv.field_size_limit(sys.maxsize)
    wanted = {column: column.strip().casefold() for column in columns}
    if len(set(wanted.values())) < len(wanted):
        raise DomainError(
            f"domain.yaml: input and label name a column of {name} twice, as letter case does not "
            "tell columns apart. Name each once."
        )
    for separator in ",;\t":
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True
        )
        rows = ([cell.strip() for cell in row] for row in reader if "".join(row).strip())
        header = [cell.casefold() for cell in next(rows, [])]
        if set(wanted.values()) <= set(header):
            break
    else:
        raise DomainError(
            f"{name}: the first line must name the columns {', '.join(columns)}. Delete any lines "
            "above the header, or name the columns with `input` and `label` in domain.yaml."
        )
    _refuse_open_quotes(name, text, separator)
    _refuse_repeats(f"{name}: line {reader.line_num}", header, wanted.values())
    for row in rows:
        if any(row[len(header) :]):
            raise DomainError(
                f"{name}: line {reader.line_num} has more cells than the header. Put a text that "
                f"holds {separator!r} in double quotes."
            )
        cells = dict(zip(header, row, strict=False))
        yield reader.line_num, {column: cells.get(key) for column, key in wanted.items()}
