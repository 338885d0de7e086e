"""The `weighup` command. Commands import their work only when they run, so that help is instant."""

import atexit
import gc
import os
import signal
import sys
import warnings
from contextlib import suppress
from importlib import import_module
from typing import Annotated

import typer

from weighup.catalog import COMMANDS
from weighup.cli.command import Command, Group
from weighup.data.inputs import job
from weighup.errors import InputError, WeighupWarning
from weighup.flags import command_line


def _show_version(asked: bool) -> None:
    if asked:
        import weighup

        print(f"weighup {weighup.__version__}")
        raise typer.Exit


def _weighup(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Learn from past cases and what each mistake costs. Get the least-cost action for new ones."""


def _app(arguments: list[str]) -> typer.Typer:
    """With only the command that the arguments name, if they name one: each takes time to build."""
    app = typer.Typer(
        cls=Group,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_weighup)
    named = [name for name in arguments[:1] if name in COMMANDS]
    for name in named or COMMANDS:
        app.command(cls=Command)(getattr(import_module(f"weighup.cli.{name}"), name))
    return app


def run(arguments: list[str]) -> int:
    """Run a command in this process. The status is 0 if done, 2 if the user's input is wrong, and
    1 if the machine failed."""
    with warnings.catch_warnings(), command_line():
        warnings.simplefilter("default", WeighupWarning)
        warnings.showwarning = lambda message, *_, **__: print(
            f"Warning: {message}", file=sys.stderr
        )
        try:
            with job():
                _app(arguments)(arguments, prog_name="weighup")
        except InputError as error:
            print(f"Error: {error}", file=sys.stderr)
            return 2
        except OSError as error:  # a temporary file's disk is full, say
            reason = str(error.strerror or error).rstrip(".")
            print(f"Error: {reason}. No output was written.", file=sys.stderr)
            return 1
        except MemoryError:
            print(
                "Error: The machine ran out of memory. No output was written. Free some, or give "
                "fewer rows or columns.",
                file=sys.stderr,
            )
            return 1
        except SystemExit as stop:
            if stop.code == 130:
                print("Stopped. No file was left half written.", file=sys.stderr)
            return int(stop.code or 0)
    return 0


def main() -> None:
    """Tune this process for running one command, run it, and exit."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that drafts are cleared away
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Imports make many objects and little garbage, so looking for it is put off, also at exit.
    gc.set_threshold(1_000_000)
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


def process() -> None:
    """`main` as a whole process. After a success it ends without taking its modules apart."""
    # OpenBLAS starts threads on import, which wait for work by spinning for 2²⁸ cycles, a tenth of
    # a second. They would take the cores from Polars' threads and from weighup's.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    succeeded = False

    @atexit.register  # before any library's handler, so that it runs last
    def leave() -> None:
        if succeeded:
            with suppress(OSError, ValueError):  # which Python's own exit then reports
                sys.stdout.flush()
                sys.stderr.flush()
                os._exit(0)

    try:
        main()
    except SystemExit as stop:
        succeeded = not stop.code
        raise
