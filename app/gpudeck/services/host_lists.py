"""Imports and exports host lists."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from gpudeck.inventory.changes import Change
from gpudeck.inventory.export import as_csv, as_hostfile
from gpudeck.inventory.listing import Source
from gpudeck.inventory.text import read_file
from gpudeck.model.host import Host
from gpudeck.services.deck import Deck
from gpudeck.store.problems import BadFile, Problem


def open_list(deck: Deck, path: Path) -> Source:
    text, is_own = read_file(path), False
    with suppress(OSError):
        is_own = path.samefile(deck.access.config.file)
    return Source(text, path, is_own)


def apply_import(deck: Deck, changes: Iterable[Change]) -> None:
    deck.catalog.save_hosts([(c.before, c.after) for c in changes if c.kind != "unchanged"])


def export_text(deck: Deck, hosts: Sequence[Host], kind: str) -> str:
    """A hostfile counts the GPUs of the hosts that are being watched. It connects to none."""
    if kind == "csv":
        return as_csv(hosts)
    return as_hostfile(hosts, {s.name: len(s.gpus) for s in deck.monitor.statuses() if s.gpus})


def export_file(deck: Deck, hosts: Sequence[Host], kind: str, path: Path) -> None:
    """Without a byte order mark, Excel would not read a CSV file as UTF-8."""
    try:
        path.write_bytes(
            export_text(deck, hosts, kind).encode("utf-8-sig" if kind == "csv" else "utf-8")
        )
    except OSError as error:
        raise BadFile(Problem(path, f"It could not be written: {error.strerror}.")) from None
