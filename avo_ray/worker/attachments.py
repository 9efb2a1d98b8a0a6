"""Attachments are the user's own classes and scripts, which a cluster's workers need copies of."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel

from avo_ray.config import yamlfile
from avo_ray.config.parts import OperatorPart
from avo_ray.config.run import Overrides, RunConfig, Source
from avo_ray.store.disk import replace_file
from avo_ray.store.files import EXECUTABLE, REGULAR, File, Files, read_all, write_files
from avo_ray.store.layout import RunFolder
from avo_ray.target import Target

PARTS = "parts"
_PATH_KEYS = ("command", "frozen_from")
Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True)
class Attachments:
    files: Files = field(default_factory=dict)
    places: Mapping[str, str] = field(default_factory=dict)
    """It maps each path in the config to its place among the files."""

    @classmethod
    def kept_in(cls, folder: RunFolder) -> Self:
        home = folder.root / PARTS
        return cls(read_all(home), {str(home): ""}) if home.is_dir() else cls()

    @classmethod
    def of(
        cls,
        config: RunConfig,
        target: Target,
        source: Source | None,
        overrides: Overrides,
        run: Path | None = None,
    ) -> Self:
        """Collect the user's classes, and the files that commands name relative to the config.

        A path that the user spelt out in full is each node's own. The target's private paths, and
        what is in the folder `run` already, are left out.
        """
        base, data = Path(), source
        if isinstance(source, Path):
            base, data = source.parent, yamlfile.read_mapping(source)
        bases, written = {str(base.absolute()), os.getcwd()} - {"/"}, f"{data} {overrides}"
        leave = [origin / path for origin in target.origins for path in target.spec.secrets]
        leave = [Path(os.path.abspath(path)) for path in (*leave, *filter(None, [run]))]
        named = {
            text: Path(os.path.abspath(text))
            for key, word in _words(config)
            for text in ([word.rpartition(":")[0]] if key == "kind" else _paths_in(word, bases))
            if key == "kind" or not re.search(rf"{re.escape(text)}(?![\w./-])", written)
        }
        named = {text: path for text, path in named.items() if _travels(path, leave)}
        if not named:
            return cls()
        top = os.path.commonpath([p if p.is_dir() else p.parent for p in named.values()])
        files = {
            os.path.relpath(path, top): file
            for chosen in named.values()
            for path, file in _read(chosen)
            if _travels(path, leave)
        }
        return cls(files, {text: os.path.relpath(path, top) for text, path in named.items()})

    def keep(self, folder: RunFolder, config: RunConfig) -> RunConfig:
        """Copy the files into the run, and return the config that names the copies."""
        for path, file in self.files.items():
            replace_file(
                folder.root / PARTS / path, file.data, mode=file.mode & 0o777, durable=True
            )
        return self._moved(folder.root / PARTS, config)

    def unpack(self, home: Path) -> Callable[[OperatorPart], OperatorPart]:
        """Write the files under `home`, and return a function that points an operator at them."""
        write_files(home / PARTS, self.files)
        return partial(self._moved, home / PARTS)

    def _moved(self, home: Path, model: Model) -> Model:
        if not self.places:
            return model
        longest_first = sorted(self.places, key=len, reverse=True)
        pattern = re.compile(rf"({'|'.join(map(re.escape, longest_first))})(?![\w.-])")
        return _rewritten(
            model, lambda _, word: pattern.sub(lambda m: str(home / self.places[m[1]]), word)
        )


def portable(folder: RunFolder, config: RunConfig) -> RunConfig:
    """Return the config with the run's copies named from run.yaml, so that the run can move."""
    home = str(folder.root / PARTS)
    return _rewritten(
        config,
        lambda key, word: word.replace(home, PARTS if key == "kind" else f"{{config}}/{PARTS}"),
    )


def _words(config: RunConfig) -> list[tuple[str, str]]:
    """Return the texts that may hold a path: a user's class or folder, and a command's words."""
    found: list[tuple[str, str]] = []

    def note(key: str, word: str) -> str:
        found.append((key, word))
        return word

    _rewritten(config, note)
    return found


def _mapped(data: Any, key: str, change: Callable[[str, str], str]) -> Any:
    if isinstance(data, dict):
        return {name: _mapped(item, name, change) for name, item in data.items()}
    if isinstance(data, list):
        return [_mapped(item, key, change) for item in data]
    holds_path = isinstance(data, str) and (key in _PATH_KEYS or (key == "kind" and ":" in data))
    return change(key, data) if holds_path else data


def _rewritten(model: Model, change: Callable[[str, str], str]) -> Model:
    before = model.model_dump(mode="json")
    after = _mapped(before, "", change)
    return model if after == before else model.model_validate(after)


def _paths_in(word: str, bases: Collection[str]) -> Iterator[str]:
    """Yield the word if it is a path, or the paths within it, as in --prompt=PATH."""
    for base in bases:
        if word.startswith(f"{base}/") and os.path.exists(word):
            yield word
        else:
            yield from re.findall(rf"{re.escape(base)}(?![\w.-])[^\s'\";,:|&<>()]*", word)


def _travels(path: Path, leave: Collection[Path]) -> bool:
    """Return whether to copy a path. A virtual environment works only on its own machine."""
    places = (path, *path.parents)
    left = any(place in leave or os.path.exists(place / "pyvenv.cfg") for place in places)
    return os.path.exists(path) and not left


def _read(path: Path) -> Iterator[tuple[Path, File]]:
    """Read a folder without its hidden files, or a Python file with the modules beside it."""
    if path.is_dir():
        shown = ((inner, file) for inner, file in read_all(path).items() if "/." not in f"/{inner}")
        yield from ((path / inner, file) for inner, file in shown)
        return
    beside = path.parent.glob("*.py") if path.suffix == ".py" else ()
    for each in filter(Path.is_file, {path, *beside}):
        yield each, File(EXECUTABLE if each.stat().st_mode & 0o100 else REGULAR, each.read_bytes())
