"""A meter tracks the time and money that one step may still spend."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from avo_ray.core.errors import PostponedError
from avo_ray.core.records import FREE, Allowance, Cost, Wait

FIRST_WAIT = 5.0
LONGEST_WAIT = 600.0
"""Our own back-off stops growing here. A service may ask for a longer wait."""


class Meter:
    """`charge` and `announce` put spending and waits in the journal."""

    def __init__(
        self, allowance: Allowance, charge: Callable[[Cost], None], announce: Callable[[Wait], None]
    ) -> None:
        self.spent = FREE
        self._allowance, self._charge, self.announce = allowance, charge, announce
        self._deadline = time.monotonic() + allowance.seconds
        self._rested = 0.0
        self._resting_since: float | None = None
        self._resters = 0
        self._outages = 0
        self._lock = threading.Lock()  # a gateway's calls run side by side

    def spend(self, cost: Cost) -> None:
        """Journal a cost at once, so that a crash cannot lose it."""
        with self._lock:
            self._charge(cost)
            self.spent += cost
        if cost.tokens:  # the service is back
            self._outages = 0

    def left(self) -> Allowance:
        """Return what this step may still spend of the run's budget."""
        return Allowance(
            seconds=self._deadline - time.monotonic(),
            usd=round(self._allowance.usd - self.spent.usd, 10),
            tokens=self._allowance.tokens - self.spent.tokens,
        )

    def exhausted(self) -> str | None:
        """Return `time`, `usd` or `tokens` if none of it is left."""
        left = self.left()
        amounts = {"time": left.seconds, "usd": left.usd, "tokens": left.tokens}
        return next((name for name, amount in amounts.items() if amount <= 0), None)

    def timer(self, limit: float = math.inf) -> Callable[[], float]:
        """Return a function for the seconds left of `limit` and of the run.

        Waits for a service count only against the run.
        """
        end = self.worked() + limit
        return lambda: min(end - self.worked(), self._deadline - time.monotonic())

    def worked(self) -> float:
        """Return the time on a clock that stands still during waits."""
        return (self._resting_since or time.monotonic()) - self._rested

    @contextmanager
    def resting(self) -> Iterator[None]:
        """Stop the clock of `worked` for as long as any thread is in this block."""
        with self._lock:
            self._resters += 1
            self._resting_since = since = self._resting_since or time.monotonic()
        try:
            yield
        finally:
            with self._lock:
                self._resters -= 1
                if not self._resters:
                    self._rested += time.monotonic() - since
                    self._resting_since = None

    def wait(self, reason: str, seconds: float | None = None) -> float:
        """Sleep through an outage, as long as the service asks or with back-off. Return how long.

        If the run's time ends first, this raises PostponedError, which the operator lets pass.
        """
        backoff = min(FIRST_WAIT * 2 ** min(self._outages, 20), LONGEST_WAIT)
        seconds = backoff if seconds is None else max(seconds, backoff / 100)
        self._outages += 1
        with self._lock:
            self.announce(Wait(reason, round(time.time() + seconds, 3)))
        with self.resting():
            time.sleep(max(min(seconds, self.left().seconds), 0))
        if self.left().seconds <= 0:
            raise PostponedError(f"The time budget ended during a wait: {reason}")
        return seconds
