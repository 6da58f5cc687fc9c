"""Every command's name and flags. Each imports its code when run, which keeps --help quick."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
hosts_app = typer.Typer(help="List and edit the inventory.", rich_markup_mode=None)
app.add_typer(hosts_app, name="hosts")

Json = Annotated[bool, Option("--json", help="Print one JSON document and nothing else.")]
Timeout = Annotated[float, Option(min=0, max=86400, help="Seconds to wait for hosts to answer.")]
HostName = Annotated[str, Argument(metavar="NAME")]
HostNames = Annotated[list[str] | None, Argument(metavar="[HOST]...", help="Names or @groups.")]
ProfileName = Annotated[str, Argument(metavar="PROFILE", help="A name, or the path of a file.")]
RunName = Annotated[str, Argument(metavar="RUN", help="An id, or PROFILE#NUMBER.")]
Text = Annotated[str | None, Option()]
Groups = Annotated[list[str] | None, Option("--group", help="May be repeated.")]
TIMEOUT_S = 10.0


@app.callback(invoke_without_command=True)
def gpudeck(
    context: typer.Context,
    version: Annotated[bool, Option("--version", help="Print the version.")] = False,
) -> None:
    """Watch a lab's GPU workstations, and start training jobs on them.

    With no command, open the window.
    """
    if version:
        from importlib import metadata

        print(f"gpudeck {metadata.version('gpudeck')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        from gpudeck.cli import window

        raise typer.Exit(window.open_window())


@app.command()
def demo() -> int:
    """Open the window on a simulated lab."""
    from gpudeck.cli import window

    return window.open_demo()


@hosts_app.command("list")
def list_hosts(json: Json = False) -> None:
    """List the hosts."""
    from gpudeck.cli import hosts

    hosts.show(json)


def save_host(
    context: typer.Context,
    name: HostName,
    address: Annotated[str | None, Option(help="By default NAME, as ssh resolves it.")] = None,
    user: Text = None,
    port: Annotated[int | None, Option()] = None,
    identity: Annotated[str | None, Option(help="A private key file.")] = None,
    jump: Annotated[str | None, Option(help="Jump hosts, as for ssh -J.")] = None,
    group: Groups = None,
    note: Text = None,
    python: Annotated[str | None, Option(help="The node's Python, if not python3.")] = None,
    run_dir: Annotated[str | None, Option(help="Where the node keeps runs' logs.")] = None,
    local: Annotated[bool | None, Option(help="This computer, without SSH.")] = None,
    maintenance: Annotated[bool | None, Option(help="Do not connect or launch.")] = None,
    unset: Annotated[list[str] | None, Option(metavar="KEY", help="Remove a key.")] = None,
    json: Json = False,
) -> None:
    from gpudeck.cli import hosts

    keys = {
        "address": address,
        "user": user,
        "port": port,
        "identity": identity,
        "jump": jump,
        "groups": group,
        "note": note,
        "python": python,
        "run_dir": run_dir,
        "local": local,
        "maintenance": maintenance,
    }
    hosts.save(name, keys, unset or [], is_new=context.info_name == "add", as_json=json)


hosts_app.command("add", help="Add a host.")(save_host)
hosts_app.command("edit", help="Change the given keys of a host.")(save_host)


@hosts_app.command()
def remove(names: Annotated[list[str], Argument(metavar="NAME...")], json: Json = False) -> None:
    """Remove hosts from the inventory. Nothing on them changes."""
    from gpudeck.cli import hosts

    hosts.remove(names, json)


@hosts_app.command()
def trust(
    name: HostName,
    fingerprint: Annotated[str | None, Option(help="Approve without asking if it is this.")] = None,
    timeout: Timeout = TIMEOUT_S,
    json: Json = False,
) -> None:
    """Approve a host's new key."""
    from gpudeck.cli import hosts

    hosts.trust(name, fingerprint, timeout, json)


@app.command()
def status(
    hosts: HostNames = None,
    watch: Annotated[bool, Option("--watch", help="Print a reading each second.")] = False,
    timeout: Timeout = TIMEOUT_S,
    json: Json = False,
) -> None:
    """Show one reading of each host."""
    from gpudeck.cli import fleet

    fleet.status(hosts or [], watch, timeout, json)


@app.command()
def check(hosts: HostNames = None, timeout: Timeout = TIMEOUT_S, json: Json = False) -> int:
    """Check the health of each host, and between hosts."""
    from gpudeck.cli import fleet

    return fleet.check(hosts or [], timeout, json)


@app.command()
def plan(profile: ProfileName, timeout: Timeout = TIMEOUT_S, json: Json = False) -> int:
    """Show what would run where."""
    from gpudeck.cli import launch

    return launch.plan(profile, timeout, json)


@app.command()
def preflight(profile: ProfileName, timeout: Timeout = TIMEOUT_S, json: Json = False) -> int:
    """Say whether a profile would run, and if not, why."""
    from gpudeck.cli import launch

    return launch.preflight(profile, timeout, json)


@app.command()
def run(
    profile: ProfileName,
    wait: Annotated[bool, Option("--wait", help="Return once the run has ended.")] = False,
    force: Annotated[bool, Option("--force", help="Start in spite of errors.")] = False,
    timeout: Timeout = TIMEOUT_S,
    json: Json = False,
) -> int:
    """Run the preflight, then start the job."""
    from gpudeck.cli import launch

    return launch.run(profile, wait, force, timeout, json)


@app.command()
def jobs(timeout: Timeout = TIMEOUT_S, json: Json = False) -> None:
    """List runs, newest first."""
    from gpudeck.cli import runs

    runs.show(timeout, json)


@app.command()
def logs(
    run: RunName,
    follow: Annotated[bool, Option("--follow", "-f", help="Go on until the run ends.")] = False,
    timeout: Timeout = TIMEOUT_S,
    json: Json = False,
) -> None:
    """Print the output of a run's processes."""
    from gpudeck.cli import runs

    runs.logs(run, follow, timeout, json)


@app.command()
def metrics(
    run: Annotated[str | None, Argument(metavar="[RUN]")] = None,
    log: Annotated[Path | None, Option(exists=True, dir_okay=False, help="Read this file.")] = None,
    timeout: Timeout = TIMEOUT_S,
    json: Json = False,
) -> None:
    """Print a run's throughput and loss, or those in a log file."""
    from gpudeck.cli import runs

    if run and not log:
        runs.metrics_of_run(run, timeout, json)
    elif log and not run:
        runs.metrics_of_file(log, json)
    else:
        raise typer.BadParameter("give either RUN or --log FILE")


@app.command()
def stop(run: RunName, timeout: Timeout = TIMEOUT_S, json: Json = False) -> int:
    """Stop a run, and verify that nothing of it is left."""
    from gpudeck.cli import runs

    return runs.stop(run, timeout, json)
