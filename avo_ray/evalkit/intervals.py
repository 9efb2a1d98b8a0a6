"""How sure an evaluator can be of a share."""

import math

_Z = 1.96


def wilson(share: float, count: float) -> tuple[float, float]:
    """The 95% interval for a share of `count` trials."""
    middle = (share * count + _Z**2 / 2) / (count + _Z**2)
    reach = _Z * math.sqrt(share * (1 - share) * count + _Z**2 / 4) / (count + _Z**2)
    return max(middle - reach, 0.0), min(middle + reach, 1.0)
