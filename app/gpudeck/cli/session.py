"""What every command does around its own work."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import typer

from gpudeck.model.host import Host, UnknownName
from gpudeck.model.mistakes import Invalid
from gpudeck.model.status import HostStatus
from gpudeck.services.deck import Deck
from gpudeck.store.problems import BadFile
from gpudeck.transport.stream import ConnectError


class UsageError(typer.TyperException):
    """Ends the command with status 2."""


@contextmanager
def open_deck() -> Iterator[Deck]:
    try:
        with Deck.open() as deck:
            yield deck
    except (BadFile, Invalid, UnknownName, ConnectError) as error:
        raise UsageError(str(error)) from None


def connect(deck: Deck, hosts: Sequence[Host], timeout_s: float, as_json: bool) -> list[HostStatus]:
    """Wait for the hosts. At a terminal, ask about keys that are new, as ssh would."""
    statuses = deck.monitor.settle(hosts, timeout_s)
    if as_json or not sys.stdin.isatty():
        return statuses
    for status in statuses:
        if status.key_offer and confirm_key(status):
            deck.monitor.trust(status.key_offer)
    return deck.monitor.settle(hosts, timeout_s) if any(s.key_offer for s in statuses) else statuses


def confirm_key(status: HostStatus) -> bool:
    return typer.confirm(f"{status.name}: {status.detail}\nTrust it?", err=True)
