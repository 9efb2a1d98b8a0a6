"""These classes validate target.yaml's `params` and `train.options`. The defaults are there."""

from typing import Annotated, Literal

from inputs import Strict
from objective import Form, Repetition
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

AtLeastTwo = Annotated[int, Field(ge=2)]
Share = Annotated[float, Field(ge=0, le=1)]


class Params(Strict):
    model: str
    domain: str
    rank: PositiveInt
    layers: PositiveInt
    temperature: PositiveFloat
    votes: AtLeastTwo
    samples: PositiveInt
    proposals: AtLeastTwo
    batch: PositiveInt
    repetition: Repetition
    uncertainty: Literal["answered", "authors"]


class Learning(Strict):
    updates: NonNegativeInt
    tasks: PositiveInt
    minibatches: PositiveInt
    microbatch: PositiveInt
    learning_rate: PositiveFloat
    kl: Annotated[float, Field(ge=0)]


class CurriculumOptions(Learning):
    tasks: AtLeastTwo


class ExecutorOptions(Learning):
    method: Literal["adpo", "supervised"]
    pool: NonNegativeInt
    band: tuple[Share, Share]
    rollouts: AtLeastTwo
    adpo: Form
    labelled: str

    @field_validator("band")
    @classmethod
    def _ordered(cls, band: tuple[float, float]) -> tuple[float, float]:
        if band[0] > band[1]:
            raise ValueError("put the lower share first, as in [0.3, 0.8].")
        return band
