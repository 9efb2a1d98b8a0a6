"""Loads Exercism's exercises as Aider's Polyglot benchmark lays them out."""

import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from code_blocks import files_in
from confined import Shell
from languages import LANGUAGES
from problem import DomainError, Problem, download, split_of

SOURCE = "https://github.com/Aider-AI/polyglot-benchmark"
_DOCS = ("introduction.md", "instructions.md", "instructions.append.md")


@dataclass(frozen=True)
class Exercise:
    language: str
    folder: Path
    solution: list[str]
    tests: list[str]
    given: list[str]
    """The agent is shown these files, and cannot change them."""


def problems(
    folder: Path,
    split: str,
    exercises: str,
    languages: Sequence[str] = tuple(LANGUAGES),
    skip: Sequence[str] = (),
    timeout: float = 60,
) -> Iterator[Problem]:
    """An exercise's name decides its split, so its versions in all the languages share one."""
    if type(timeout) not in (int, float) or not timeout > 0:
        raise DomainError("domain.yaml: timeout: give a number of seconds above 0.")
    for field, value in (("languages", languages), ("skip", skip)):
        if not isinstance(value, list | tuple):
            raise DomainError(f"domain.yaml: {field}: give a list, in square brackets.")
    root, found = download(folder, "exercises", exercises, SOURCE), []
    for language in (str(name).lower() for name in languages):
        for path in _folders(folder, root, language):
            if f"{language}/{path.name}" not in skip and split_of(path.name) == split:
                exercise = _read(folder, language, path)
                grade = cache(partial(_grade, exercise, folder, timeout))
                found.append(Problem(_describe(exercise), grade))
    yield from sorted(found, key=lambda problem: problem.id)  # which mixes the languages


def _folders(domain: Path, root: Path, language: str) -> list[Path]:
    """Return a language's exercises. It is never just left out, as that would change the score."""
    where, otherwise = "domain.yaml: languages", "name the others in target_params.languages"
    if language not in LANGUAGES:
        raise DomainError(
            f"{where}: there is no '{language}'. Choose from: {', '.join(LANGUAGES)}."
        )
    practice = f"{language}/exercises/practice"
    if not (folders := sorted(filter(Path.is_dir, root.glob(f"{practice}/[!.]*")))):
        raise DomainError(
            f"{where}: {root.name} has no {practice}. Put a whole clone of {SOURCE} there, or "
            f"{otherwise}."
        )
    if LANGUAGES[language].missing(domain):
        cure = LANGUAGES[language].cure
        raise DomainError(f"{where}: the tools for {language} are missing. {cure}, or {otherwise}.")
    return folders


def _read(domain: Path, language: str, folder: Path) -> Exercise:
    config = folder / ".meta/config.json"
    try:
        files = json.loads(config.read_bytes())["files"]
        solution = [name for name in files["solution"] if name != "Cargo.toml"]
        tests, given = files["test"], [n for n in files.get("editor", []) if "_test." not in n]
        names = [".docs/instructions.md", solution[0], tests[0], *solution, *tests, *given]
        absent = [name for name in names if ".." in name or not (folder / name).is_file()]
    except (OSError, ValueError, LookupError, TypeError):
        absent = ["list of solution and test files"]
    if absent:
        raise DomainError(
            f"{config.relative_to(domain)}: files: the exercise has no {absent[0]}. Download it "
            f"again, or add {language}/{folder.name} to `skip` in domain.yaml."
        )
    return Exercise(language, folder, solution, tests, given)


def _describe(exercise: Exercise) -> str:
    def shown(name: str) -> str:
        return f"{name}\n```\n{(exercise.folder / name).read_text('utf-8').rstrip()}\n```"

    docs = (exercise.folder / ".docs" / name for name in _DOCS)
    parts = [f"Language: {exercise.language}"]
    parts += [path.read_text("utf-8").strip() for path in docs if path.exists()]
    if exercise.given:
        parts += ["# Files that you cannot change", *map(shown, exercise.given)]
    return "\n\n".join([*parts, "# Files to change", *map(shown, exercise.solution)])


def _grade(exercise: Exercise, domain: Path, timeout: float, answer: str) -> float:
    _test(exercise, domain, timeout, files_in(answer, exercise.solution))
    return 1.0


def _test(exercise: Exercise, domain: Path, timeout: float, files: Mapping[str, str]) -> None:
    """Run the tests in a copy without the hidden folders, which hold the example solutions."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        copy = Path(scratch).resolve() / exercise.folder.name
        hidden = shutil.ignore_patterns(".*")
        shutil.copytree(exercise.folder, copy, ignore=hidden, copy_function=shutil.copyfile)
        for name, text in files.items():
            (copy / name).write_text(text, "utf-8")
        LANGUAGES[exercise.language].test(Shell(copy, timeout), exercise.tests, domain)
