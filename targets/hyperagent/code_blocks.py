"""Reads the files in an answer that is written as fenced code blocks."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from problem import WrongAnswer

_BLOCK = re.compile(r"^( {0,3})(`{3,})([^`\n]*)\n(.*?)^ {0,3}\2`*[ \t]*$", re.M | re.S)


def files_in(answer: str, names: Sequence[str]) -> dict[str, str]:
    """Return the content of each of `names` that the answer gives, and of no other file.

    A block is named on its fence, or on the last line before it. A later block replaces an earlier
    one. If there is only one name and no block has it, the longest block or the bare text is taken.
    """
    answer = answer.replace("\r\n", "\n").encode(errors="replace").decode()
    named, unnamed, end = {}, [], 0
    for block in _BLOCK.finditer(answer):
        before = answer[end : block.start()].strip().rpartition("\n")[2]
        code, end = re.sub(rf"(?m)^{block[1]}", "", block[4]), block.end()
        if name := _last_named(f"{before} {block[3]}", names):
            named[name] = code
        else:
            unnamed.append(code)
    if named:
        return named
    if len(names) > 1:
        raise WrongAnswer(f"no code block is named as one of {', '.join(names)}")
    return {names[0]: max(unnamed, key=len, default=answer + "\n")}


def _last_named(line: str, names: Sequence[str]) -> str | None:
    by_base = {PurePosixPath(name).name: name for name in names}
    words = (word.strip(".") for word in re.findall(r"[\w.-]+", line))
    return next((by_base[word] for word in reversed([*words]) if word in by_base), None)
