"""With a gateway of kind `session`, the user's agent answers the evolving program's requests."""

import hashlib
import json
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping

from pydantic import Field

from avo_ray.config.run import Budget
from avo_ray.core.meter import Meter
from avo_ray.core.records import Step
from avo_ray.llm.prices import Usage
from avo_ray.llm.settings import ModelSettings
from avo_ray.store.model_queue import ModelRequest, Poll

_POLL_EVERY = 0.2


class SessionEndpoint(ModelSettings):
    model: str = Field("session", min_length=1)
    """It is only a label, for the record."""

    def cost(self, usage: Usage, environ: Mapping[str, str], answering: str = "") -> float:
        return 0.0

    def announce(self, budget: Budget) -> str:
        return (
            "Your own agent is this run's model. The run waits until it answers each request: "
            "have it use `avo request` and `avo answer`."
        )

    def check_machine(self, environ: Mapping[str, str]) -> None:
        """Any machine will do, as the answers come through the run's folder."""


class SessionClient:
    """Posts one command's requests to the run's queue, and waits for their answers.

    A request's id comes from `seed`, its content, and how often the command has sent that content
    before. So a command that is repeated after a crash gets the answers that were already given.
    """

    def __init__(
        self, poll: Poll, seed: int, scrub: Callable[[str], str], step: Step | None = None
    ) -> None:
        self._poll, self._seed, self._scrub = poll, seed, scrub
        self._sender = (step.island, step.id) if step else (0, None)
        self._sent, self._lock = Counter[bytes](), threading.Lock()

    def ask(
        self,
        messages: list[dict[str, str]],
        max_tokens: int | None,
        meter: Meter,
        require_time: Callable[[], None],
    ) -> str:
        """Return the answer. `require_time` raises once there is no point in waiting longer."""
        # A worker's scratch folder, which a message may name, changes when the run is resumed.
        messages = [each | {"content": self._scrub(each["content"])} for each in messages]
        content = hashlib.sha256(json.dumps([self._seed, messages, max_tokens]).encode())
        with self._lock:
            self._sent[key := content.digest()] += 1
            content.update(b"%d" % self._sent[key])
        request = ModelRequest(content.hexdigest()[:12], messages, max_tokens, *self._sender)
        with meter.resting():
            answer = self._poll(request)
            while answer is None:
                require_time()
                time.sleep(_POLL_EVERY)
                answer = self._poll(request.id)
        return answer
