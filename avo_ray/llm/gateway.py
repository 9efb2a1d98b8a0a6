"""Through the gateway, a worker calls a model for confined code, counts calls and keeps the key."""

import logging
import math
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError

from avo_ray.config.fields import Settings, describe
from avo_ray.config.parts import GatewayPart
from avo_ray.config.run import Budget, Positive
from avo_ray.core.errors import AvoError, InputError, suggestion
from avo_ray.core.meter import Meter
from avo_ray.core.records import Cost
from avo_ray.core.text import duration, printable
from avo_ray.evalkit.model import GATEWAY
from avo_ray.llm.account import Account
from avo_ray.llm.client import Client, Endpoint, Message
from avo_ray.llm.faults import LimitError, OutageError, RejectedError
from avo_ray.llm.pipes import Answerer, PipeServer
from avo_ray.llm.session import SessionClient, SessionEndpoint
from avo_ray.store.files import remove

_KINDS = {
    "api": "avo_ray.llm.anthropic:AnthropicEndpoint",
    "openai": "avo_ray.llm.openai:OpenAIEndpoint",
    "session": "avo_ray.llm.session:SessionEndpoint",
}
_FOR_OPERATORS = {"timeout", "max_turns", "command_timeout", "single_turn", "context"}
_LOG = logging.getLogger("avo_ray")


class GatewayModel:
    """Validates and holds a gateway's settings. `field` is where the config has them."""

    def __init__(self, part: GatewayPart, where: str = "run.yaml", field: str = "gateway") -> None:
        if part.kind not in _KINDS:
            cure = suggestion(part.kind, _KINDS)
            raise InputError(f"{where}: {field}.kind: '{part.kind}' cannot serve. {cure}")
        for key in sorted(_FOR_OPERATORS & part.options.keys()):
            raise InputError(f"{where}: {field}.{key}: only an operator has this. Remove it.")
        for key in sorted(part.options.keys() - {"model"}) if part.kind == "session" else ():
            raise InputError(f"{where}: {field}.{key}: `session` has no such option. Remove it.")
        self.endpoint: Endpoint | SessionEndpoint = part.build(_KINDS, object, where, field)
        self.part, self.name, self._field = part, self.endpoint.model, field

    def announce(self, budget: Budget) -> str:
        with self.as_gateway_errors():
            return self.endpoint.announce(budget)

    def check_machine(self, environ: Mapping[str, str]) -> None:
        with self.as_gateway_errors():
            self.endpoint.check_machine(environ)

    @contextmanager
    def as_gateway_errors(self) -> Iterator[None]:
        """Reword the backends' errors, which name an operator's keys, to name the gateway's."""
        try:
            yield
        except AvoError as error:
            text = re.sub(r"\boperator\.(?=\w)", f"{self._field}.", str(error))
            raise type(error)(re.sub(r", or use `claude_cli`[^.]*", "", text)) from error


class _Message(Settings):
    role: Literal["system", "user", "assistant"]
    content: str = Field(pattern=r"\S")


class _Request(Settings):
    id: str
    messages: list[_Message] = Field(min_length=1)
    max_tokens: Positive | None = None


class Gateway(Account):
    """Serves one command, in a `with` block. A fault that a person must mend is raised at its end.

    `calls` is the cap, unless the config gives one. An outage longer than `patience` is a fault.
    """

    def __init__(
        self,
        model: GatewayModel,
        folder: Path,
        calls: int,
        meter: Meter,
        environ: Mapping[str, str],
        conceal: Callable[[str, str], None],
        session: SessionClient,
        patience: float = math.inf,
    ) -> None:
        super().__init__(model.endpoint, meter, environ, conceal)
        self.variables = {GATEWAY: str(folder)}
        self.calls = 0
        self.refused: str | None = None
        """It names the limit that refused a call, if one did."""
        self._model, self._folder, self._longest_outage = model, folder, patience
        self._session = session
        self._cap = model.part.max_calls or calls
        self._fault: Exception | None = None
        self._lock, self._closed = threading.Lock(), False
        self._waited = threading.local()

    def __enter__(self) -> Self:
        remove(self._folder)
        self._pipes = PipeServer(self._folder, self._model.part.parallel, self._answerer)
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self._closed = True
        self._pipes.close(wait=kind is None)
        remove(self._folder)
        if self._fault and kind is None:
            with self._model.as_gateway_errors():
                raise self._fault

    def wait_out(self, outage: OutageError, lost: float) -> None:
        if self._closed:
            raise RejectedError("nobody waits for the answer")
        if self._waited.seconds >= self._longest_outage:
            waited = duration(self._longest_outage)
            raise AvoError(
                f"{self._model.name} has not answered for {waited}: {outage}. "
                "No step was spent. Check the server or raise gateway.patience, then go on."
            )
        _LOG.warning("Waiting for %s: %s", self._model.name, printable(str(outage)))
        self._waited.seconds += lost + self._meter.wait(str(outage), outage.seconds)

    @contextmanager
    def _answerer(self) -> Iterator[Answerer]:
        """Give one pipe's thread a client of its own, which is made when it is first needed."""
        with ExitStack() as stack:
            if isinstance(endpoint := self._model.endpoint, SessionEndpoint):
                yield partial(self._answer, self._ask_session)
            else:
                connect = cache(lambda: stack.enter_context(closing(endpoint.connect(self))))
                yield partial(self._answer, lambda request: self._ask_api(request, connect()))

    def _answer(self, ask: Callable[[_Request], str], data: dict[str, Any]) -> dict[str, str]:
        try:
            if self._fault is None:
                request = _Request.model_validate(data)
                self._count_call()
                return {"text": ask(request)}
        except ValidationError as error:
            return {"error": describe(error)}
        except RejectedError as error:
            return {"error": str(error)}
        except LimitError as error:
            self.refused = str(error)
            return {"error": str(error)}
        except Exception as error:  # noqa: BLE001
            self._fault = error
        return {"error": "the model cannot be used now"}

    def _count_call(self) -> None:
        with self._lock:
            if self.calls >= self._cap:
                raise LimitError(f"stopped at the cap of {self._cap} model calls")
            if limit := self.limit():
                raise limit
            self.calls += 1
        self._meter.spend(Cost(model_calls=1))

    def _ask_session(self, request: _Request) -> str:
        def require_time() -> None:
            if self._closed:
                raise RejectedError("nobody waits for the answer")
            if limit := self.limit():
                raise limit

        messages = [message.model_dump() for message in request.messages]
        return self._session.ask(messages, request.max_tokens, self._meter, require_time)

    def _ask_api(self, request: _Request, client: Client) -> str:
        most = client.settings.max_tokens
        client.max_tokens = min(request.max_tokens or most, most)
        self._waited.seconds = 0.0
        conversation: list[Message] = []
        for message in request.messages:
            text = message.content.encode(errors="replace").decode()
            conversation.append(client.quoted(text) if message.role == "assistant" else text)
        return client.ask(conversation, {}).text
