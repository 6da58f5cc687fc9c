"""The names and flags of `gpudeck profiles ...` and `gpudeck environments ...`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from gpudeck.cli.flags import TIMEOUT_S, HostNames, Json, Timeout

profiles = typer.Typer(help="Make launch profiles.", rich_markup_mode=None)
environments = typer.Typer(help="Make environments.", rich_markup_mode=None)
Name = Annotated[str, Argument(metavar="NAME")]


@profiles.command("from-command")
def from_command(
    name: Name,
    text: Annotated[str, Argument(metavar="LINES", help="In quotes, or - for standard input.")],
    host: Annotated[list[str] | None, Option(help="In place of the hosts that it names.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show it, and save nothing.")] = False,
    json: Json = False,
) -> None:
    """Make a profile of a torchrun, mpirun, horovodrun or other launch line."""
    from gpudeck.cli import drafts

    drafts.from_command(name, text, host or [], dry_run, json)


@environments.command("import")
def import_variables(
    name: Name, file: Annotated[Path, Argument(metavar="FILE")], json: Json = False
) -> None:
    """Add the variables of a .env file to an environment, which may be new."""
    from gpudeck.cli import drafts

    drafts.import_variables(name, file, json)


@environments.command()
def discover(hosts: HostNames = None, timeout: Timeout = TIMEOUT_S, json: Json = False) -> None:
    """List the hosts' venvs, conda environments and CUDA toolkits."""
    from gpudeck.cli import drafts

    drafts.show_discovered(hosts or [], timeout, json)
