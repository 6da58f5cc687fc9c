"""The `gpudeck` command. Only `window` leads to Qt, and only when a window is asked for."""

import io
import json
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

import typer

from gpudeck.cli.commands import app


def run(arguments: Sequence[str]) -> int:
    """Carry out one command line, and return its exit status."""
    try:
        status: int | None = app(list(arguments), prog_name="gpudeck", standalone_mode=False)
    except typer.Abort:
        return 130
    except typer.TyperException as error:
        message = getattr(error, "format_message", error.__str__)()
        if "--json" in arguments:
            print(json.dumps({"error": {"message": message}}))
        else:
            print(f"gpudeck: {message}", file=sys.stderr)
        return 2
    return status or 0


def main() -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):  # Names may have letters that the locale lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = run(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:  # As with `| head`. Python would complain again while exiting.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 0
    sys.exit(status)
