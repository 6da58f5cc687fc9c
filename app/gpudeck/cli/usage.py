"""gpudeck usage and gpudeck record."""

import signal
import sys
import threading
import time

from gpudeck.cli import documents
from gpudeck.cli.session import open_deck
from gpudeck.cli.text import print_table
from gpudeck.model.usage import Hours, Usage
from gpudeck.model.wording import counted, dated, duration
from gpudeck.services.process import pace_threads
from gpudeck.services.usage_export import usage_as_csv

DAY_S = 86400


def show(days: int, as_csv: bool, as_json: bool) -> None:
    with open_deck() as deck:
        usage = deck.recorder.usage(days * DAY_S)
    if as_json:
        documents.print_json(**documents.of_usage(usage))
    elif as_csv:
        print(usage_as_csv(usage), end="")
    elif usage.watched:
        _print_tables(usage)
    else:
        print("Nothing was recorded then. An open window records, and so does `gpudeck record`.")


def record(seconds: float | None, as_json: bool) -> None:
    """Print each problem as it comes and goes, for the journal of a service."""
    ending, shown = threading.Event(), dict[str, str]()
    until = time.monotonic() + (float("inf") if seconds is None else seconds)
    handlers = {
        n: signal.signal(n, lambda *_: ending.set()) for n in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        with open_deck() as deck:
            hosts = deck.catalog.contents.require_inventory().hosts
            deck.recorder.prune(time.time())  # An unusable database ends it here.
            _say(f"Recording {counted(len(hosts), 'host')}.", as_json)
            pace_threads(deck.catalog)
            deck.keep_current()
            while not ending.wait(max(0.0, min(1.0, until - time.monotonic()))):
                standing = [s.finding for s in deck.surveyor.fleet.standings if not s.mute]
                found = {
                    f.key: f"{f.severity}: {f.message}" for f in standing if f.severity != "info"
                }
                for key in found.keys() - shown.keys():
                    _say(found[key], as_json)
                for key in shown.keys() - found.keys():
                    _say(f"no longer shown: {shown[key]}", as_json)
                shown = found
                if time.monotonic() >= until:
                    break
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if as_json:
        documents.print_json(recorded=[host.name for host in hosts])


def _say(text: str, as_json: bool) -> None:
    print(text, file=sys.stderr if as_json else sys.stdout, flush=True)


def _print_tables(usage: Usage) -> None:
    def figures(hours: Hours) -> list[str]:
        return [f"{each:,.1f}" for each in hours]

    kinds = ("WORKING", "IDLE", "UNKNOWN")
    print(f"GPU-hours since {dated(usage.since)}\n")
    print_table(("PERSON", *kinds), ([user, *figures(h)] for user, h in usage.people.items()))
    print()
    print_table(
        ("HOST", *kinds, "OBSERVED"),
        (
            [host, *figures(hours), duration(usage.watched[host].hours * 3600)]
            for host, hours in usage.hosts.items()
        ),
    )
