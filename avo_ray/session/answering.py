"""The user's agent reads and answers the requests of a `session` gateway with these functions."""

import shlex
import time
from dataclasses import dataclass
from pathlib import Path

from avo_ray.config import run as run_config
from avo_ray.config.parts import GatewayPart
from avo_ray.core.errors import AvoError, InputError
from avo_ray.store import journal, lock
from avo_ray.store.layout import CELLS, SWEEP, RunFolder
from avo_ray.store.model_queue import ModelQueue, ModelRequest


@dataclass(frozen=True)
class Offer:
    """Holds a request. `new` is the part of its messages that the agent has not seen."""

    request: ModelRequest
    new: list[dict[str, str]]
    answer: str | None = None


def asking_cell(path: Path | None, id: str | None, seconds: float = 0) -> Path | None:
    """If `path` is a sweep, return its cell with that request, or one that waits. Else `path`."""
    if path is None or not (path / SWEEP).is_file():
        return path
    if id:
        cells = [c for c in path.glob(f"{CELLS}/*/*/*") if id in ModelQueue(RunFolder(c).requests)]
        if len(cells) != 1:
            raise InputError(
                f"{len(cells)} cells of {path} have a request '{id[:40]}'. Give --run the cell's "
                "folder, as `avo request` printed it."
            )
        return cells[0]
    deadline = time.monotonic() + seconds
    while True:
        for cell in sorted(path.glob(f"{CELLS}/*/*/*")):
            if ModelQueue(RunFolder(cell).requests).waiting():
                return cell
        if time.monotonic() >= deadline:
            raise AvoError(f"No cell of {path} has a request waiting. Ask again while it goes on.")
        time.sleep(0.2)


def waiting(folder: RunFolder, after: str | None, seconds: float) -> list[Offer]:
    """Return the waiting requests, oldest first, once there is one or `seconds` have passed.

    With `after`, only those count that carry on from that request or come from the same step, and
    the wait ends when that step's operator has.
    """
    _require_session_gateway(folder)
    queue, deadline = ModelQueue(folder.requests), time.monotonic() + seconds
    earlier = queue.read(after) if after else None
    while True:
        requests = map(queue.read, queue.waiting())
        offers = [Offer(each, _unseen(each, earlier, queue)) for each in requests]
        offers = [offer for offer in offers if offer.new]
        if offers or time.monotonic() >= deadline or (earlier and _has_ended(folder, earlier)):
            return offers
        time.sleep(0.3)


def _has_ended(folder: RunFolder, request: ModelRequest) -> bool:
    """Return whether the operator that sent a request has handed in its edit."""
    if request.step is None:
        return False
    step = journal.read(folder.island(request.island).journal).in_flight.get(request.step)
    return step is None or bool(step.proposed)


def recorded(folder: RunFolder, id: str, after: str | None) -> Offer:
    """Return one request, with its answer if it has one."""
    queue = ModelQueue(folder.requests)
    request = queue.read(id)
    new = _unseen(request, queue.read(after) if after else None, queue)
    return Offer(request, new, queue.answer_to(id))


def _unseen(
    request: ModelRequest, earlier: ModelRequest | None, queue: ModelQueue
) -> list[dict[str, str]]:
    if earlier is None:
        return request.messages
    new, said = request.added_to(earlier), (queue.answer_to(earlier.id) or "").strip()
    repeats_answer = len(new) > 1 and new[0]["content"].strip() == said
    sender, before = ((each.island, each.step) for each in (request, earlier))
    if not new and request.step is not None and sender == before:
        return request.messages  # The conversation may be unable to go on until this is answered.
    return new[1:] if repeats_answer else new


def answer(folder: RunFolder, id: str, text: str) -> None:
    ModelQueue(folder.requests).answer(id, text)


def _require_session_gateway(folder: RunFolder) -> None:
    """Refuse a run that will never post a request, so that nobody waits for one."""
    config = run_config.load(folder.config, {})
    own = (operator.options.get("gateway") for operator in config.all_operators)
    gateways = [config.gateway, *map(GatewayPart.model_validate, filter(None, own))]
    if not any(gateway and gateway.kind == "session" for gateway in gateways):
        raise InputError(
            f"{folder.config}: gateway: none is of kind `session`, so this run has no requests. "
            "Name another run with --run, or see docs/self-improvement.md."
        )


def describe(folder: RunFolder, offers: list[Offer], after: str | None) -> str:
    """Return requests as the agent reads them, or else why there is none."""
    if offers:
        return "\n\n".join(_described(folder, offer, after) for offer in offers)
    if after and _has_ended(folder, ModelQueue(folder.requests).read(after)):
        return f"The conversation of {after} has ended."
    none = f"No request carries on from {after} yet." if after else "No request is waiting."
    if lock.holder(folder.lock) is None:
        return f"{none} Nothing is running this run now."
    return f"{none} The run is going on, so ask again."


def _described(folder: RunFolder, offer: Offer, after: str | None) -> str:
    request = offer.request
    is_whole = offer.new == request.messages
    head = f"Request {request.id}" + (":" if is_whole else f" carries on from {after}, and adds:")
    # The id is in each heading, so that a message cannot pass its own text off as another message.
    body = [f"--- {each['role']} ({request.id}) ---\n{each['content']}" for each in offer.new]
    if offer.answer is not None:
        return "\n".join([head, *body, f"--- the answer ({request.id}) ---", offer.answer])
    length = f", in at most {request.max_tokens} tokens" if request.max_tokens else ""
    command = f"avo answer {request.id} --run {shlex.quote(str(folder.root))}"
    foot = f"--- end ({request.id}) ---\nReply as the model{length}: `{command} < REPLY`"
    return "\n".join([head, *body, foot])
