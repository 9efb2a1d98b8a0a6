"""With these commands, the user's agent is the model behind a gateway of kind `session`."""

import io
import json
import sys
from dataclasses import asdict
from functools import partial
from typing import Annotated

import typer

from avo_ray.cli import options
from avo_ray.cli.steer import on_run
from avo_ray.report.run import Run, open_run

app = typer.Typer()


@app.command()
def request(
    id: Annotated[str | None, typer.Argument(help="Show this one, even if it is answered.")] = None,
    wait: Annotated[float, typer.Option(min=0, metavar="SECONDS", help="Wait for one.")] = 0,
    after: Annotated[
        str | None, typer.Option(metavar="ID", help="Show only what follows this request.")
    ] = None,
    every: Annotated[bool, typer.Option("--all", help="Show all, not just the oldest.")] = False,
    run: options.RunDir = None,
    address: options.Address = None,
    as_json: options.Json = False,
) -> None:
    """Show a request that the evolving program has made of a `session` gateway."""
    from avo_ray.session import answering

    run = run if address else answering.asking_cell(run, id or after, wait)
    on_run(run, address, partial(_request, id, after, wait, every, as_json))


def _request(
    id: str | None, after: str | None, wait: float, every: bool, as_json: bool, run: Run
) -> str:
    from avo_ray.session import answering

    if id:
        offers = [answering.recorded(run.folder, id, after)]
    else:
        offers = answering.waiting(run.folder, after, wait)[: None if every else 1]
    if as_json:
        requests = [asdict(offer.request) | {"answer": offer.answer} for offer in offers]
        return json.dumps({"requests": requests, "running": run.status()["running"]}, indent=2)
    return answering.describe(run.folder, offers, after)


@app.command()
def answer(
    id: Annotated[str, typer.Argument(help="As `avo request` gave it.")],
    message: Annotated[
        str | None, typer.Option("--message", "-m", help="The reply. Default: read it from stdin.")
    ] = None,
    wait: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="Wait for the conversation to go on.")
    ] = 0,
    run: options.RunDir = None,
    address: options.Address = None,
) -> None:
    """Answer a request, as the model."""
    from avo_ray.session import answering

    if not address:  # A wrong id is refused before a reply is typed for it.
        run = answering.asking_cell(run, id)
        answering.recorded(open_run(run).folder, id, None)
    if message is None:
        if sys.stdin.isatty():
            typer.echo("Type the reply, and end it with Ctrl-D.", err=True)
        message = io.TextIOWrapper(sys.stdin.buffer, "utf-8-sig", "replace").read()
    on_run(run, address, partial(_answer, id, message, wait))


def _answer(id: str, text: str, wait: float, run: Run) -> str:
    from avo_ray.session import answering

    answering.answer(run.folder, id, text)
    return f"Answered {id}." + (f"\n{_request(None, id, wait, False, False, run)}" if wait else "")
