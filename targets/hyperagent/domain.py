"""A domain is a folder with a domain.yaml, which names a loader and gives its options."""

import difflib
import inspect
import runpy
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from problem import DomainError, Problem

HERE = Path(__file__).parent
Loader = Callable[..., Iterable[Problem]]
EXTRAS = {
    **dict.fromkeys(("reasoning_gym", "minigrid", "gymnasium"), "domains"),
    "nle": "nethack",
    "mujoco": "robot",
}
"""It maps each package that a shipped loader imports to the extra of avo-ray that has it."""


@dataclass(frozen=True)
class Domain:
    name: str
    instructions: str
    threshold: float
    """The sample's score must be above it."""
    problems: list[Problem]

    def task(self, text: str) -> dict[str, str]:
        return {"domain": self.name, "instructions": self.instructions, "input": text}


def load(name: str, split: str, count: int, chosen: Mapping[str, object] | None = None) -> Domain:
    """Load a domain with the first `count` distinct problems of a split, or all that it has.

    The `chosen` options replace those of its domain.yaml, if its loader takes them.
    """
    known = sorted(spec.parent.name for spec in HERE.glob("domains/*/domain.yaml"))
    if name not in known:
        raise DomainError(f"target_params.domains: there is no '{name}'. {_choose(name, known)}")
    folder = HERE / "domains" / name
    try:
        return _load(folder, split, count, chosen or {})
    except DomainError as error:
        raise DomainError(f"domains/{name}/{error}") from None
    except ModuleNotFoundError as error:
        package = str(error.name).partition(".")[0]
        what = f"avo-ray's `{EXTRAS[package]}` extra" if package in EXTRAS else "it"
        raise DomainError(
            f"domains/{name}/domain.yaml: loader: Python cannot import `{package}`. Install {what} "
            f"with pip, beside avo-ray, or take {name} out of target_params.domains."
        ) from None


def _load(folder: Path, split: str, count: int, chosen: Mapping[str, object]) -> Domain:
    options = _read(folder / "domain.yaml")
    instructions, threshold = options.pop("instructions", ""), options.pop("threshold", 0)
    if type(threshold) not in (int, float) or not threshold < 1:
        raise DomainError("domain.yaml: threshold: give a number below 1, for a sample to beat.")
    loader = _loader(folder, str(options.pop("loader", "")))
    signature = inspect.signature(loader)
    options |= {key: value for key, value in chosen.items() if key in signature.parameters}
    try:
        signature.bind(folder, split, **options)
    except TypeError as error:
        takes = ", ".join(list(signature.parameters)[2:]) or "no options"
        raise DomainError(f"domain.yaml: the loader {error}. It takes {takes}.") from None
    problems: dict[str, Problem] = {}
    for problem in loader(folder, split, **options):
        problems.setdefault(problem.id, problem)
        if len(problems) == count:
            break
    if not problems:
        raise DomainError(f"domain.yaml: the {split} split has no problems. Add some.")
    return Domain(folder.name, str(instructions).strip(), threshold, list(problems.values()))


def _read(path: Path) -> dict[str, Any]:
    try:
        options = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise DomainError(f"domain.yaml is not YAML. Mend it: {error}") from None
    if not isinstance(options, dict):
        raise DomainError("domain.yaml should be a mapping. Begin it with `loader: table`.")
    return {str(key): value for key, value in options.items()}


def _loader(folder: Path, name: str) -> Loader:
    files = {path.stem: path for path in HERE.glob("loaders/*.py")}
    files |= {path.name: path for path in folder.glob("*.py")}
    if name not in files:
        raise DomainError(f"domain.yaml: loader: there is no '{name}'. {_choose(name, files)}")
    loader: Loader | None = runpy.run_path(str(files[name])).get("problems")
    if loader is None:
        raise DomainError(f"{name} lacks problems(folder, split). Add it.")
    return loader


def _choose(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(known), n=1)
    return f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(sorted(known))}."
