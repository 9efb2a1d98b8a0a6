"""A run keeps the requests of a `session` gateway, and their answers, as files in one folder."""

import json
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from avo_ray.core.errors import InputError
from avo_ray.store.disk import replace_file
from avo_ray.store.lock import queued

ABANDONED_AFTER = 10.0
"""A request that no caller has polled for this many seconds is no longer offered."""
MAX_ANSWER = 2**20


@dataclass(frozen=True)
class ModelRequest:
    id: str
    messages: list[dict[str, str]]
    max_tokens: int | None
    island: int = 0
    step: int | None = None
    """The operator of this step sent it. An evaluation's request has none."""

    def added_to(self, earlier: "ModelRequest") -> list[dict[str, str]]:
        """Return the messages that this adds to an earlier request, or none if it is unrelated."""
        count = len(earlier.messages)
        return self.messages[count:] if self.messages[:count] == earlier.messages else []


Poll = Callable[[ModelRequest | str], str | None]
"""It posts a request, or takes the id of one that is posted, and returns the answer if any."""


@dataclass(frozen=True)
class ModelQueue:
    """Holds ID.json for each request, ID.txt for its answer, and waiting/ID while it has none.

    It has a lock of its own, because whoever waits for an answer holds the run's.
    """

    folder: Path

    def poll(self, request: ModelRequest | str) -> str | None:
        """Post a request unless it is here already. Return its answer, or None for now."""
        id = request if isinstance(request, str) else request.id
        (self.folder / "waiting").mkdir(parents=True, exist_ok=True)
        with queued(self.folder / ".lock"):
            if (answer := self.answer_to(id)) is not None:
                return answer
            if not isinstance(request, str) and not (path := self.folder / f"{id}.json").exists():
                replace_file(path, json.dumps(asdict(request)).encode(), durable=True)
            (self.folder / "waiting" / id).touch()
        return None

    def waiting(self) -> list[str]:
        """Return the ids of the requests that a caller is waiting on, oldest first."""
        posted = {}
        for marker in self.folder.glob("waiting/*"):
            with suppress(FileNotFoundError):  # It may have been answered just now.
                is_polled = time.time() - marker.stat().st_mtime < ABANDONED_AFTER
                if is_polled and self.answer_to(marker.name) is None:
                    posted[marker.name] = (self.folder / f"{marker.name}.json").stat().st_mtime
        return sorted(posted, key=posted.__getitem__)

    def __contains__(self, id: str) -> bool:
        return bool(re.fullmatch("[0-9a-f]{12}", id)) and (self.folder / f"{id}.json").is_file()

    def read(self, id: str) -> ModelRequest:
        if id not in self:
            raise InputError(
                f"{self.folder} has no request '{id[:40]}'. `avo request` shows one that is "
                "waiting, and --run names another run."
            )
        return ModelRequest(**json.loads((self.folder / f"{id}.json").read_bytes()))

    def answer_to(self, id: str) -> str | None:
        path = self.folder / f"{id}.txt"
        return path.read_bytes().decode() if path.exists() else None

    def answer(self, id: str, text: str) -> None:
        """Store an answer durably. Repeating it is harmless, and a different one is refused."""
        self.read(id)
        data = text.encode(errors="replace")
        if not text.strip():
            raise InputError(f"The answer to {id} is empty. Give the model's reply as its text.")
        if len(data) > MAX_ANSWER:
            raise InputError(f"The answer to {id} is over {MAX_ANSWER >> 20} MiB. Shorten it.")
        with queued(self.folder / ".lock"):
            if self.answer_to(id) not in (None, data.decode()):
                raise InputError(
                    f"Request {id} has another answer already, which stands. `avo request` shows "
                    "one that is waiting."
                )
            replace_file(self.folder / f"{id}.txt", data, durable=True)
            (self.folder / "waiting" / id).unlink(missing_ok=True)
