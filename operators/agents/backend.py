"""The settings, limits and accounts that every model backend has."""

import importlib.util
import math
from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Annotated, Literal

from pydantic import Field

from avo_ray.config.fields import Duration, Settings, Word
from avo_ray.config.run import Budget, Positive
from avo_ray.errors import AvoError, InputError
from avo_ray.meter import Meter
from avo_ray.operators.agents.faults import LimitError, OutageError, RejectedError
from avo_ray.operators.agents.prices import Price, Usage, list_price
from avo_ray.records import Cost, Variation
from avo_ray.text import duration, last_line
from avo_ray.workspace import Workspace

CLAUDE = "claude-opus-5-6"
Effort = Annotated[Literal["low", "medium", "high", "xhigh", "max"], Word]
_GIVE_PRICE = (
    "Set operator.price to {input: 3, output: 15}, say, in dollars for a million tokens, "
    "or to 0 for a free model."
)


class Backend(Settings):
    model: Annotated[str, Field(min_length=1)]
    price: Price | None = None
    timeout: Duration = 7200
    """This and the next two are for one step, and again for one answer of the supervisor's."""
    max_turns: Positive = 200
    max_usd: Annotated[float, Field(gt=0)] | None = None
    command_timeout: Duration = 3600
    idle_timeout: Duration = 900
    """A reply that is silent for this long is given up, and asked for again."""

    @abstractmethod
    def converse(self, shift: "Shift") -> str:
        """Put the brief to the model and let it work. Returns its last words."""

    def priced(self) -> bool:
        return bool(self.price or list_price(self.model))

    def announce(self, budget: Budget) -> str:
        if not self.priced() and (budget.usd or self.max_usd):
            limit = "budget.usd" if budget.usd else "operator.max_usd"
            raise InputError(f"{limit}: the price of {self.model} is unknown. {_GIVE_PRICE}")
        if self.price and self.price.free:
            return f"This run calls {self.model}, which the config says is free."
        if not self.priced():
            return f"This run calls {self.model}, which may cost money. Its price is unknown."
        cap = f"It stops at ${budget.usd:g}." if budget.usd else "No budget.usd limits it."
        return f"This run spends money: it calls {self.model}. {cap}"

    def vary(self, workspace: Workspace) -> Variation:
        try:
            words = self.converse(Shift(self, workspace, advising=False))
        except LimitError as limit:
            workspace.log(f"[engine] {limit}\n")
            return Variation(summary=f"({limit})")
        except RejectedError as error:
            workspace.log(f"[engine] {error}\n")
            return Variation(error=str(error))
        return Variation(summary=last_line(words))

    def advise(self, workspace: Workspace) -> str:
        try:
            return self.converse(Shift(self, workspace, advising=True))
        except (LimitError, RejectedError) as error:
            workspace.log(f"[engine] {error}\n")
            return ""


class Account:
    """A run of requests to a model, held to the backend's limits and the meter's."""

    def __init__(
        self,
        backend: Backend,
        meter: Meter,
        environ: Mapping[str, str],
        conceal: Callable[[str, str], None],
        log: Callable[[str], None],
    ) -> None:
        self.backend, self.environ, self.conceal = backend, environ, conceal
        self.turns = 0
        self._meter, self._log = meter, log
        self._end = meter.worked() + backend.timeout

    def log(self, speaker: str, text: str) -> None:
        if text.strip():
            self._log(f"[{speaker}] {text.rstrip()}\n")

    def seconds_left(self) -> float:
        return min(self._end - self._meter.worked(), self._meter.left().seconds)

    def usd_left(self) -> float:
        own = (self.backend.max_usd or math.inf) - self._meter.spent.usd
        return min(round(own, 10), self._meter.left().usd)

    def limit(self) -> LimitError | None:
        """The one that forbids another request."""
        if spent := self._meter.exhausted():
            return LimitError(f"stopped by budget.{spent}")
        if self.seconds_left() <= 0:
            return LimitError(f"timed out after {duration(self.backend.timeout)}")
        if self.usd_left() <= 0:
            return LimitError(f"stopped at max_usd, ${self.backend.max_usd:g}")
        if self.turns >= self.backend.max_turns:
            return LimitError(f"stopped at max_turns, {self.backend.max_turns}")
        return None

    def silence(self) -> LimitError | OutageError:
        """What it means that a wait for the model has timed out."""
        quiet = duration(self.backend.idle_timeout)
        return self.limit() or OutageError(f"no word from the model in {quiet}")

    def charge(self, usage: Usage, before: Usage | None = None, model: str = "") -> None:
        """Journal one request's usage, less what was charged for it `before`."""
        if not (new := usage.beyond(before or Usage())).tokens:
            return
        model, prompt = model or self.backend.model, usage.tokens - usage.output
        if price := self.backend.price or list_price(model, prompt):
            self._meter.spend(Cost(tokens=new.tokens, usd=round(price.of(new), 10)))
            return
        self._meter.spend(Cost(tokens=new.tokens, unpriced=int(new == usage)))
        if math.isfinite(self.usd_left()):
            raise AvoError(f"The price of {model} is unknown, so no limit holds. {_GIVE_PRICE}")

    def charge_unknown(self) -> None:
        """For a request that the service worked on, and gave no account of."""
        if not (self.backend.price and self.backend.price.free):
            self._meter.spend(Cost(unpriced=1))

    def sit_out(self, outage: OutageError, lost: float) -> None:
        """`lost` is the time that the failed request took. The step gets it back."""
        self._end += lost
        self.log("engine", f"waiting: {outage}")
        self._meter.wait(str(outage), outage.seconds)


class Shift(Account):
    """A model's work on one brief."""

    def __init__(self, backend: Backend, workspace: Workspace, advising: bool) -> None:
        super().__init__(
            backend, workspace.meter, workspace.environ, workspace.conceal, workspace.log
        )
        self.workspace, self.advising = workspace, advising

    def prompt(self, resumed: bool) -> str:
        backend = self.backend
        limits = [duration(backend.timeout), f"{backend.max_turns} turns"]
        limits += [f"${backend.max_usd:g}"] if backend.max_usd else []
        text = (
            f"{self.workspace.brief().rstrip()}\n\nYou have at most {', '.join(limits)} for this."
        )
        if not resumed:
            return text
        return f"That step is over, and the workspace has been reset as told below.\n\n{text}"


def require(module: str, extra: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise InputError(
            f"operator.kind: this backend needs the package {module.replace('_', '-')}. Install "
            f"the extra `{extra}`: pip install '.[{extra}]' in avo-ray's folder."
        )
