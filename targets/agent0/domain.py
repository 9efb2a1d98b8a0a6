"""A domain is a file under domains/: what each role is told, the tools, and how answers compare."""

import re
import runpy
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import yaml
from answers import Same, last_boxed
from inputs import HERE, BadInputError, Strict, checked, choose, read_text
from pydantic import BeforeValidator, Field, PositiveInt, field_validator, model_validator

TASK = "{task}"


class Message(Strict):
    role: Literal["system", "user", "assistant"]
    content: str


class RoleConfig(Strict):
    messages: Annotated[tuple[Message, ...], Field(min_length=1)]
    begin: str = ""
    """The model's reply is made to begin with these words."""
    stop: re.Pattern[str] | None = None
    max_tokens: PositiveInt = 512
    template: Mapping[str, Any] = Field(default_factory=dict)
    """These arguments are passed to the model's chat template."""

    def filled(self, task: str) -> list[dict[str, str]]:
        return [{"role": m.role, "content": m.content.replace(TASK, task)} for m in self.messages]


class CurriculumConfig(RoleConfig):
    task: re.Pattern[str] = re.compile(r"(?s)<question>(.*?)</question>")
    """The task is the first group of its last match. A reply with none is malformed."""

    @field_validator("task")
    @classmethod
    def _grouped(cls, pattern: re.Pattern[str]) -> re.Pattern[str]:
        if not pattern.groups:
            raise ValueError("it has no group. Put brackets round the part that is the task.")
        return pattern

    def task_in(self, text: str) -> str | None:
        found = [match[1] or "" for match in self.task.finditer(text)]
        return found[-1].strip() or None if found else None


class Domain(Strict):
    curriculum: CurriculumConfig
    executor: RoleConfig
    tools: Annotated[
        tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)
    ] = ("python",)
    answer: re.Pattern[str] = re.compile(r"(?s).+")
    """A whole answer must match this. Otherwise a task's own sum could pass for its value."""
    checker: str = "maths"
    tool_error: re.Pattern[str] = re.compile(r"(?m)^\w*Error: ")
    """A tool's output holds this if the call failed. An answer given after that is a guess."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not any(TASK in message.content for message in self.executor.messages):
            raise ValueError(f"executor.messages: none holds {TASK}. Put it where the task goes.")
        for field, folder, name in (
            ("checker", "checkers", self.checker),
            *(("tools", "tools", tool) for tool in self.tools),
        ):
            known = [path.stem for path in HERE.glob(f"{folder}/*.py")]
            if name not in known:
                raise ValueError(f"{field}: there is no {folder}/{name}.py. {choose(name, known)}")
        return self

    @cached_property
    def _checker(self) -> Same:
        same: Same = runpy.run_path(str(HERE / "checkers" / f"{self.checker}.py"))["same"]
        return same

    def answer_in(self, text: str) -> str | None:
        found = last_boxed(text)
        return found if found and self.answer.fullmatch(found) else None

    def same(self, label: str, answer: str | None) -> bool:
        return answer is not None and (label == answer or self._checker(label, answer))


def load(name: str) -> Domain:
    known = [path.stem for path in HERE.glob("domains/*.yaml")]
    if name not in known:
        raise BadInputError(f"target_params.domain: there is no '{name}'. {choose(name, known)}")
    where = f"domains/{name}.yaml"
    try:
        data = yaml.safe_load(read_text(HERE / where, where))
    except yaml.YAMLError as error:
        raise BadInputError(
            f"{where} is not YAML. Mend it: {' '.join(str(error).split())}"
        ) from None
    return checked(Domain, data, f"{where}: ")
