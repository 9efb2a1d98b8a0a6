"""Defines `avo`. Each command imports what it needs, so that the quick ones stay quick."""

import signal
import sys
from typing import Annotated

import typer

from avo_ray import __version__
from avo_ray.cli import answer, author, evolve, inspect, machine, repository, steer, sweep
from avo_ray.core.errors import AvoError, explained
from avo_ray.core.text import printable

app = typer.Typer(
    help="Evolve programs with a coding agent as the variation operator.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for commands in (repository, evolve, steer, answer, sweep, inspect, author, machine):
    app.add_typer(commands.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"avo-ray {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace", line_buffering=True)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        with explained():
            app(arguments, prog_name="avo")
    except AvoError as error:
        print(f"avo: {printable(str(error))}", file=sys.stderr)
        sys.exit(error.exit_status)
    except SystemExit as stop:
        if stop.code != 130:  # what typer makes of KeyboardInterrupt
            raise
        print("avo: interrupted. Everything recorded so far is safe.", file=sys.stderr)
        sys.exit(1)


def evaluate_main() -> None:
    main(["evaluate", *sys.argv[1:]])
