"""Reads what users write: settings, and labelled tasks in JSONL."""

import difflib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

HERE = Path(__file__).parent
MAX_FILE = 64 * 2**20
_ALIASES = {"task": ("task", "question", "problem"), "answer": ("answer",)}


class BadInputError(Exception):
    """The user must fix an input. The message names the file, the field and the fix."""


class Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _blank_means_default(cls, data: Any) -> Any:
        return {k: v for k, v in data.items() if v is not None} if isinstance(data, dict) else data


Checked = TypeVar("Checked", bound=Strict)


def checked(kind: type[Checked], data: Any, where: str) -> Checked:
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        problems = sorted(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        first = problems[0]
        place, message = first["loc"], first["msg"].removeprefix("Value error, ")
        if first["type"] == "extra_forbidden":
            owner: Any = kind
            for part in filter(lambda part: isinstance(part, str), place[:-1]):
                owner = owner.model_fields[part].annotation
                owner = next(iter(get_args(owner)), owner)  # a list's item
            message = f"unknown key. {choose(str(place[-1]), owner.model_fields)}"
        elif first["type"] == "model_type":
            message = "should be a mapping of keys to values."
        field = f"{'.'.join(map(str, place))}: " if place else ""
        raise BadInputError(f"{where}{field}{message}") from None


def choose(word: str, known: Iterable[str]) -> str:
    names = sorted(known)
    close = difflib.get_close_matches(word, names, n=1)
    return f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(names)}."


def read_text(path: Path, name: str) -> str:
    if not path.is_file():
        raise BadInputError(f"{name}: no such file. Add it with target_files in the run's config.")
    if path.stat().st_size > MAX_FILE:
        raise BadInputError(f"{name} is larger than {MAX_FILE >> 20} MiB. Keep a part of it.")
    data = path.read_bytes()
    try:
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError:
        raise BadInputError(f"{name} is not UTF-8. Save it as that.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


@dataclass(frozen=True)
class Labelled:
    task: str
    answer: str
    solution: str = ""
    level: str = ""


def labelled(path: Path, name: str) -> list[Labelled]:
    """Read one JSON object a line. No error message quotes a row, since it may be held out."""
    rows = []
    for number, line in enumerate(read_text(path, name).split("\n"), 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line, parse_int=str, parse_float=str)
        except (ValueError, RecursionError):
            row = None
        if not isinstance(row, dict):
            raise BadInputError(f"{name}: line {number} is not a JSON object. Write one a line.")
        texts = {k.strip().lower(): v.strip() for k, v in row.items() if isinstance(v, str)}
        found = {"solution": texts.get("solution", ""), "level": _level(texts.get("level", ""))}
        for field, keys in _ALIASES.items():
            if not (value := next(filter(None, map(texts.get, keys)), None)):
                fix = 'Write lines such as {"task": "What is 2 + 3?", "answer": "5"}.'
                raise BadInputError(f"{name}: line {number}: {field}: missing. {fix}")
            found[field] = value
        rows.append(Labelled(**{k: v.encode(errors="replace").decode() for k, v in found.items()}))
    return rows


def _level(text: str) -> str:
    """Return a level as a part of a metric's name: 3, 3.0 and "Level 3" all give "3"."""
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"^level|\.0+$", "", text.lower())))
