"""Brings each host's working folder up to date with its source. It deletes nothing."""

import base64
import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from pathspec import GitIgnoreSpec

from gpudeck.model.profile import FIRST_HOST, HostJob, Job
from gpudeck.services.copy_sources import (
    CALL_LIMIT_S,
    CopySource,
    Entry,
    Listing,
    OnDesktop,
    OnHost,
    Piece,
)
from gpudeck.services.monitor import Monitor
from gpudeck.services.threads import for_each
from gpudeck.transport.session import CallError, Done

T = TypeVar("T")
ALWAYS_EXCLUDED = (".git", ".ssh", "__pycache__/", ".gpudeck-*")
MOST_ENTRIES = 200_000
BATCH_BYTES = 512 << 10
BATCH_ENTRIES = 1000
ByHost = dict[str, int | str]


class _Comparison(NamedTuple):
    identity: str
    due: list[Entry]


class Copy:
    """Both methods give each host's number of files still to copy, or what went wrong."""

    def __init__(self, monitor: Monitor, job: Job) -> None:
        self._monitor, origin, first = monitor, job.profile.copy_from, job.hosts[0]
        self._excluded = job.profile.copy_exclude
        self._targets = job.hosts[origin == FIRST_HOST :] if origin else ()
        self._source: CopySource = (
            OnHost(monitor, first.host.name, first.workdir)
            if origin == FIRST_HOST
            else OnDesktop(Path(origin or "").expanduser())
        )
        self._lock = threading.Lock()
        self._due_bytes = self._sent_bytes = 0
        self.copied: dict[str, int] = {}

    def count(self) -> ByHost:
        return {
            part.host.name: found if isinstance(found, str) else _count_files(found.due)
            for part, found in self._compare_all()
        }

    def run(self, progress: Callable[[str], None]) -> ByHost:
        turns: dict[str, threading.Lock] = {}

        def update(part: HostJob, found: _Comparison | str) -> int | str:
            if isinstance(found, str):
                return found
            try:
                # Of hosts that share the folder, all but the first find nothing left to do.
                with turns.setdefault(found.identity, threading.Lock()):
                    self._send(part, self._compare(part, found.due).due, progress)
            except (OSError, CallError, ValueError) as error:
                return _explain(error)
            return 0

        return dict(for_each(self._compare_all(), lambda pair: (pair[0].host.name, update(*pair))))

    def _compare_all(self) -> list[tuple[HostJob, _Comparison | str]]:
        def compare(part: HostJob) -> tuple[HostJob, _Comparison | str]:
            try:
                return part, self._compare(part, entries)
            except CallError as error:
                return part, str(error)

        try:
            entries = self._walk() if self._targets else []
        except (OSError, CallError, ValueError) as error:
            return [(part, _explain(error)) for part in self._targets]
        return for_each(self._targets, compare)

    def _walk(self) -> list[Entry]:
        excluded = GitIgnoreSpec.from_lines([*ALWAYS_EXCLUDED, *self._excluded])
        entries: list[Entry] = []
        folders = [""]
        while folders:
            found = [e for some in _batches(folders, 20) for e in self._source.entries(some)]
            kept = [
                e for e in found if not excluded.match_file(e.path + "/" * (e.kind == "folder"))
            ]
            entries += kept
            folders = [entry.path for entry in kept if entry.kind == "folder"]
            if len(entries) > MOST_ENTRIES:
                raise ValueError(f"It has over {MOST_ENTRIES:,} files. Exclude its data.")
        return entries

    def _compare(self, part: HostJob, entries: Sequence[Entry]) -> _Comparison:
        listings = [
            self._monitor.call(
                *(part.host.name, "stat_files", Listing, CALL_LIMIT_S),
                folder=part.workdir,
                paths=[entry.path for entry in some],
            )
            for some in _batches(entries, BATCH_ENTRIES)
        ]
        there = {entry for listing in listings for entry in listing.entries}
        due = [entry for entry in entries if entry not in there]
        return _Comparison(listings[0].identity if listings else "", due)

    def _send(self, part: HostJob, due: list[Entry], progress: Callable[[str], None]) -> None:
        host, token = part.host.name, secrets.token_hex(8)
        with self._lock:
            self._due_bytes += sum(entry.size for entry in due)
        for pieces in _pieces(due):
            filled = [piece for piece in pieces if piece.length]
            data = dict(zip(filled, self._source.read(filled), strict=False))
            for piece in filled:
                if len(base64.b64decode(data.get(piece, ""))) != piece.length:
                    raise CallError(f"{piece.entry.path} changed while it was being copied.")
            order = [
                {"entry": p.entry.model_dump(), "offset": p.offset, "data": data.get(p, "")}
                for p in pieces
            ]
            self._monitor.call(
                host,
                "write_pieces",
                Done,
                CALL_LIMIT_S,
                folder=part.workdir,
                token=token,
                pieces=order,
            )
            with self._lock:
                self._sent_bytes += sum(piece.length for piece in pieces)
                progress(
                    f"Copying: {self._sent_bytes / 1e6:,.1f} of {self._due_bytes / 1e6:,.1f} MB"
                )
        self.copied[host] = _count_files(due)


def _pieces(entries: Sequence[Entry]) -> Iterator[list[Piece]]:
    """Cut large files up, and put small ones together."""
    batch: list[Piece] = []
    size = 0
    for entry in entries:
        for offset in range(0, max(1, entry.size), BATCH_BYTES):
            batch.append(Piece(entry, offset, min(BATCH_BYTES, entry.size - offset)))
            size += batch[-1].length
            if size >= BATCH_BYTES or len(batch) >= BATCH_ENTRIES:
                yield batch
                batch, size = [], 0
    if batch:
        yield batch


def _count_files(entries: Sequence[Entry]) -> int:
    return sum(entry.kind != "folder" for entry in entries)


def _batches(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _explain(error: Exception) -> str:
    return f"{error.filename}: {error.strerror}." if isinstance(error, OSError) else str(error)
