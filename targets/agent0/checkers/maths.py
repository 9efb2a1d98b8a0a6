"""Answers are the same if they are mathematically equal: 0.5, 1/2 and \\frac{1}{2}."""

import logging
import re
from decimal import Decimal
from functools import lru_cache
from typing import Any

import math_verify

logging.getLogger("math_verify").setLevel(logging.CRITICAL)
_INTEGER = re.compile(r"-?[0-9]+(\.0*)?")


def same(label: str, answer: str) -> bool:
    if _INTEGER.fullmatch(label) and _INTEGER.fullmatch(answer):  # most are, and sympy is slow
        return Decimal(label) == Decimal(answer)
    return bool(math_verify.verify(_parsed(label), _parsed(answer), timeout_seconds=2))


@lru_cache(4096)
def _parsed(answer: str) -> Any:
    """Only as LaTeX. The fallback would read `3 apples or 4` as its last number."""
    latex = [math_verify.LatexExtractionConfig()]
    return math_verify.parse(f"\\boxed{{{answer}}}", latex, parsing_timeout=2)
