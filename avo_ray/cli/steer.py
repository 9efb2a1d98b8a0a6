"""These commands steer a run, whether or not it is going on."""

import shlex
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from avo_ray.cli import activity, options, show
from avo_ray.config.run import parse_override
from avo_ray.core.errors import InputError
from avo_ray.core.text import duration, listed, number
from avo_ray.report.run import Run, open_run, row

app = typer.Typer()
_Island = Annotated[int | None, typer.Option(help="Default: the best version's.")]


def on_run(run: Path | None, address: str | None, action: Callable[[Run], str]) -> None:
    """Do something to a run, here or on a cluster's head, and print what came of it."""
    if address:
        from avo_ray.report import remote

        show.say(remote.steer(address, run, action))
    else:
        with activity.shown():
            said = action(open_run(run))
        show.say(said)


@app.command()
def pause(run: options.RunDir = None, address: options.Address = None) -> None:
    """Let the steps in flight end, and begin no other until `avo resume`."""
    on_run(run, address, _pause)


def _pause(run: Run) -> str:
    run.pause()
    return f"Paused {show.short(run.path)}. Steps in flight still end. `avo resume` goes on."


@app.command()
def resume(run: options.RunDir = None, address: options.Address = None) -> None:
    """Let a paused run go on."""
    on_run(run, address, _resume)


def _resume(run: Run) -> str:
    run.resume()
    return f"{show.short(run.path)} may go on.{_how_to_go_on(run)}"


def _how_to_go_on(run: Run) -> str:
    if run.status()["running"]:
        return ""
    path = shlex.quote(show.short(run.path))
    return (
        f" Nothing is running it now: use `avo run --resume {path}`, or `avo prompt` in a session."
    )


@app.command()
def stop(run: options.RunDir = None, address: options.Address = None) -> None:
    """End a run once the steps in flight have ended."""
    on_run(run, address, _stop)


def _stop(run: Run) -> str:
    run.stop()
    if (status := run.status())["stopping"]:
        asks = " They wait for `avo answer`. Ctrl-C ends the run now, and keeps the answers so far."
        ends = f"{show.short(run.path)} stops once the steps in flight have ended."
        return ends + asks * bool(status["requests_waiting"])
    return f"Stopped {show.short(run.path)}. A session's open steps can still be submitted."


@app.command()
def budget(
    steps: Annotated[str | None, typer.Option("--max-steps", "--steps", metavar="N")] = None,
    time: Annotated[str | None, typer.Option(metavar="DURATION", help="Such as 1h30m.")] = None,
    usd: Annotated[str | None, typer.Option(metavar="DOLLARS")] = None,
    tokens: Annotated[str | None, typer.Option(metavar="N")] = None,
    evaluations: Annotated[str | None, typer.Option(metavar="N")] = None,
    run: options.RunDir = None,
    address: options.Address = None,
) -> None:
    """Show the budget, or change it. Each limit is a total over resumes, and `none` lifts it."""
    given = {"steps": steps, "time": time, "usd": usd, "tokens": tokens, "evaluations": evaluations}
    for name in (name for name, text in given.items() if text is not None and not text.strip()):
        raise InputError(f"--{name} is empty. Give a limit, or `none` to lift it.")
    limits = {
        name: None if text.lower() == "none" else parse_override(f"budget.{name}={text}")[1]
        for name, text in given.items()
        if text is not None
    }
    on_run(run, address, partial(_budget, limits))


def _budget(limits: dict[str, Any], run: Run) -> str:
    now = (run.set_budget(**limits) if limits else run.config.budget).model_dump(exclude_none=True)
    words = [f"{name} {(duration if name == 'time' else number)(now[name])}" for name in now]
    said = f"The budget of {show.short(run.path)}: {', '.join(words) or 'no limit'}."
    return said + (_how_to_go_on(run) if limits else "")


@app.command()
def inject(
    source: Annotated[
        str, typer.Argument(metavar="FOLDER_OR_COMMIT", help="The whole program, as you want it.")
    ],
    message: Annotated[str, typer.Option("--message", "-m", help="What changed, and why.")] = "",
    island: _Island = None,
    run: options.RunDir = None,
    as_json: options.Json = False,
) -> None:
    """Have your own candidate judged like any other. It spends no step."""
    from avo_ray.session import steering

    folder = open_run(run).folder
    with activity.shown():
        done = steering.inject(folder, source, message, island)
    if done.left_out:
        typer.echo(f"Left out, as a candidate may not add them: {listed(done.left_out)}", err=True)
    if as_json:
        show.say_json({"attempt": done.attempt and row(done.attempt), "left_out": done.left_out})
    elif attempt := done.attempt:
        show.say(f"{show.attempt_line(row(attempt), len(folder.islands()) > 1)}\n{attempt.reason}")
    else:
        show.say("The run will judge it next. `avo lineage --all` then shows the verdict.")


@app.command()
def disqualify(
    version: Annotated[str, typer.Argument(help="Such as v3, or best.")],
    why: Annotated[str, typer.Option("--message", "-m", help="What is wrong. Agents read it.")],
    island: _Island = None,
    run: options.RunDir = None,
    address: options.Address = None,
) -> None:
    """Rule out a version that cheats, with its descendants. The run goes on from the best left."""
    on_run(run, address, partial(_disqualify, version, why, island))


def _disqualify(version: str, why: str, island: int | None, run: Run) -> str:
    hit, several = run.disqualify(version, why, island=island), len(run.folder.islands()) > 1
    best = run.best
    assert best is not None
    names = [each.name + f" of island {each.island}" * several for each in (*hit, best)]
    figure = number(best.primary)
    return f"Disqualified {listed(names[:-1], 20)}. The best is now {names[-1]}, at {figure}."
