"""Readings and GPU use over time, rolled up as they are written.

Each host has a mark up to which it has been recorded. It moves in the same transaction as the
figures, so every second is counted once, however many windows and recorders are watching.
"""

import json
import math
import sqlite3
import struct
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import groupby, zip_longest
from operator import mul

from gpudeck.model.gpu_time import GpuTime
from gpudeck.model.health import ChangeKind, TimelineEvent
from gpudeck.model.settings import DEFAULTS, Settings
from gpudeck.model.usage import DAY_S, HOUR_S, Activity, Hold, Moment, Usage
from gpudeck.store.database import Database
from gpudeck.store.usage import add_usage, prune_usage, read_hours, read_usage

MINUTE_S = 60
HALF_HOUR_S = 1800
KEPT_S = {MINUTE_S: 2 * DAY_S, HALF_HOUR_S: 90 * DAY_S}
CLOCK_SET_BACK_S = 300
LARGEST_VALUE = 1e30
GAP_S = 0.001
_GPU_USE = slice(Moment._fields.index("gpus"), None)

Weighted = tuple[float, Sequence[float]]


class HistoryStore:
    """Hosts' readings, GPU usage and idle holds, in the database."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, moments: Mapping[str, Sequence[Moment]], now: float) -> None:
        """Record each host's moments, which must be in the order in which they were taken."""
        with self._database.transaction() as db:
            for host, own in moments.items():
                if new := _joined(_unrecorded(db, host, own, now)):
                    for step, kept_s in KEPT_S.items():
                        _add_readings(db, host, step, [m for m in new if m.time > now - kept_s])
                    add_usage(db, host, new)
                    _follow_holds(db, host, new)
                    db.execute("REPLACE INTO recorded VALUES (?, ?)", (host, new[-1].time))

    def prune(self, now: float, settings: Settings = DEFAULTS) -> None:
        kept = KEPT_S | {HALF_HOUR_S: settings.history_days * DAY_S}
        with self._database.transaction() as db:
            hosts = db.execute("SELECT host FROM recorded").fetchall()
            db.executemany(
                "DELETE FROM readings WHERE host = ? AND step = ? AND time < ?",
                [(host, step, now - kept_s) for (host,) in hosts for step, kept_s in kept.items()],
            )
            prune_usage(db, now - settings.usage_days * DAY_S)

    def readings(self, host: str, step: int, since: float) -> list[tuple[int, Sequence[float]]]:
        """Return the start of each step in which the host was observed, with its means."""
        rows = self._database.query(
            "SELECT time, means FROM readings WHERE host = ? AND step = ? AND time > ? "
            "ORDER BY time",
            (host, step, since - step),
        )
        return [(time, _unpack(means)) for time, means in rows]

    def holds(self) -> dict[tuple[str, str], Hold]:
        rows = self._database.query("SELECT * FROM holds")
        return {(row["host"], row["uuid"]): _hold(row) for row in rows}

    def usage(self, since: float, until: float, listed: Collection[str] | None = None) -> Usage:
        """Return the GPU usage of a period. `since` is rounded down to its hour.

        A host that is not `listed` has been removed, and counts up to its last record.
        """
        return read_usage(self._database, since // HOUR_S * HOUR_S, until, listed)

    def hours(self, since: float, until: float) -> dict[int, GpuTime]:
        """Return the observed time of all GPUs together, by the start of each hour."""
        return read_hours(self._database, since, until)

    def driver_changes(self, since: float, until: float) -> list[TimelineEvent]:
        """List a period's changes of the kernel module or the driver's library, newest first."""
        rows = self._database.query(
            "SELECT time, host, kind, text FROM changes WHERE kind IN (?, ?) "
            "AND time BETWEEN ? AND ? ORDER BY time DESC, id DESC",
            (ChangeKind.DRIVER, ChangeKind.LIBRARY, since, until),
        )
        return [TimelineEvent(at, host, ChangeKind(kind), text) for at, host, kind, text in rows]


def _unrecorded(
    db: sqlite3.Connection, host: str, moments: Iterable[Moment], now: float
) -> list[Moment]:
    row = db.execute("SELECT until FROM recorded WHERE host = ?", [host]).fetchone()
    mark = row[0] if row else -math.inf
    new = []
    for moment in moments:
        if moment.time < now + CLOCK_SET_BACK_S < mark:
            mark = -math.inf
        if moment.time > mark:
            overlaps = moment.seconds > moment.time - mark
            new.append(moment._replace(seconds=moment.time - mark) if overlaps else moment)
            mark = moment.time
    return new


def _joined(moments: Iterable[Moment]) -> list[Moment]:
    """Join the moments that follow on from each other within a minute, with the same GPU use."""
    spells: list[list[Moment]] = []
    last: tuple[object, ...] = ()
    for moment in moments:
        start = moment.time - moment.seconds
        key = moment.start_of(MINUTE_S), moment[_GPU_USE]
        if key != last or start > spells[-1][-1].time + GAP_S:
            spells.append([])
        spells[-1].append(moment)
        last = key
    means = (_mean_of([(each.seconds, each.values) for each in spell]) for spell in spells)
    return [
        spell[-1]._replace(seconds=seconds, values=values)
        for spell, (seconds, values) in zip(spells, means, strict=True)
    ]


def _add_readings(db: sqlite3.Connection, host: str, step: int, moments: Iterable[Moment]) -> None:
    for time, group in groupby(moments, lambda moment: moment.start_of(step)):
        key = (host, step, time)
        parts: list[Weighted] = [(moment.seconds, moment.values) for moment in group]
        stored = db.execute(
            "SELECT seconds, means FROM readings WHERE (host, step, time) = (?, ?, ?)", key
        )
        parts += [(seconds, _unpack(means)) for seconds, means in stored]
        total_s, means = _mean_of(parts)
        packed = struct.pack(f"<{len(means)}f", *means)
        db.execute("REPLACE INTO readings VALUES (?, ?, ?, ?, ?)", (*key, total_s, packed))


def _mean_of(parts: Sequence[Weighted]) -> Weighted:
    """Return the weighted mean of rows. A column's sum is NaN where a value is not known."""
    weights, rows = zip(*parts, strict=True)
    columns = list(zip_longest(*rows, fillvalue=math.nan))
    total = sum(weights)
    sums = [sum(map(mul, column, weights)) for column in columns]
    return total, [
        whole / total if abs(whole) < LARGEST_VALUE else _mean_of_known(column, weights)
        for whole, column in zip(sums, columns, strict=True)
    ]


def _mean_of_known(values: Sequence[float], weights: Sequence[float]) -> float:
    known = [(v, w) for v, w in zip(values, weights, strict=True) if abs(v) < LARGEST_VALUE]
    return sum(v * w for v, w in known) / sum(w for _, w in known) if known else math.nan


def _unpack(means: bytes) -> Sequence[float]:
    return struct.unpack(f"<{len(means) // 4}f", means)


def _follow_holds(db: sqlite3.Connection, host: str, moments: Iterable[Moment]) -> None:
    """Update since when each of a host's GPUs has been held idle.

    A moment in which no GPU could be read neither ends a hold nor adds to it.
    """
    rows = db.execute("SELECT * FROM holds WHERE host = ?", [host])
    stored = holds = {row["uuid"]: _hold(row) for row in rows}
    for moment in (each for each in moments if each.gpus > each.broken):
        before = holds
        holds = {}
        for each in (t for t in moment.tenancies if t.users and t.activity is Activity.IDLE):
            old = before.get(each.uuid)
            if old is None or not old.holders & each.holders:
                old = Hold(each.holders, moment.time - moment.seconds, 0.0)
            holds[each.uuid] = Hold(each.holders, old.since, old.observed_s + moment.seconds)
    if holds == stored:
        return
    db.execute("DELETE FROM holds WHERE host = ?", [host])
    db.executemany(
        "INSERT INTO holds VALUES (?, ?, ?, ?, ?)",
        [(host, u, json.dumps(list(h.holders)), h.since, h.observed_s) for u, h in holds.items()],
    )


def _hold(row: sqlite3.Row) -> Hold:
    return Hold(frozenset(json.loads(row["holders"])), row["since"], row["observed_s"])
