"""GPU-seconds by person and host. They are kept by the hour, and for speed also by the day."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import groupby

from gpudeck.model.gpu_time import GpuTime, InstalledGpus, capacity_h
from gpudeck.model.usage import DAY_S, HOUR_S, Activity, Hours, Moment, Share, Usage, Watched
from gpudeck.store.database import Database

STEPS_S = (HOUR_S, DAY_S)
FAR_FUTURE = 2.0**40
_ADD = (
    "ON CONFLICT DO UPDATE SET working_s = working_s + excluded.working_s, "
    "idle_s = idle_s + excluded.idle_s, unknown_s = unknown_s + excluded.unknown_s"
)
_SUMS = f"sum(working_s) / {HOUR_S}, sum(idle_s) / {HOUR_S}, sum(unknown_s) / {HOUR_S}"
# `checked_s` is the part of `gpu_s` in which faults were looked for. Releases did not look.
_WATCHED = (
    "seconds", "gpu_s", "checked_s", "broken_s",
    "unowned_working_s", "unowned_idle_s", "unowned_unknown_s",
)  # fmt: skip
_ADD_WATCHED = (
    f"INSERT INTO watched (step, time, host, {', '.join(_WATCHED)}) "
    f"VALUES (?, ?, ?{', ?' * len(_WATCHED)}) ON CONFLICT DO UPDATE SET "
    + ", ".join(f"{column} = {column} + excluded.{column}" for column in _WATCHED)
)
_WATCHED_SUMS = ", ".join(f"sum({column}) / {HOUR_S}" for column in _WATCHED)
_SPANS = "WITH spans (step, start, stop) AS (VALUES (?, ?, ?), (?, ?, ?), (?, ?, ?))"
_WITHIN = "USING (step) WHERE time >= start AND time < stop"


def add_usage(db: sqlite3.Connection, host: str, moments: Iterable[Moment]) -> None:
    moments = list(moments)
    _follow_gpu_count(db, host, moments)
    for hour, group in groupby(moments, lambda moment: moment.start_of(HOUR_S)):
        seconds = gpu_s = broken_s = 0.0
        unowned = dict.fromkeys(Activity, 0.0)
        used: dict[str, dict[Activity, float]] = defaultdict(lambda: dict.fromkeys(Activity, 0.0))
        for moment in group:
            seconds += moment.seconds
            gpu_s += moment.seconds * moment.gpus
            broken_s += moment.seconds * moment.broken
            for tenancy in moment.tenancies:
                if not tenancy.users:
                    unowned[tenancy.activity] += moment.seconds
                for user in tenancy.users:
                    used[user][tenancy.activity] += moment.seconds / len(tenancy.users)
        keys = [(step, hour // step * step, host) for step in STEPS_S]
        db.executemany(
            _ADD_WATCHED,
            [(*key, seconds, gpu_s, gpu_s, broken_s, *unowned.values()) for key in keys],
        )
        db.executemany(
            f"INSERT INTO usage VALUES (?, ?, ?, ?, ?, ?, ?) {_ADD}",
            [(*key, user, *spent.values()) for key in keys for user, spent in used.items()],
        )
        spendings = (unowned, *used.values())
        totals = (sum(spent[activity] for spent in spendings) for activity in Activity)
        db.execute(f"INSERT INTO totals VALUES (?, ?, ?, ?) {_ADD}", (hour, *totals))


def _follow_gpu_count(db: sqlite3.Connection, host: str, moments: list[Moment]) -> None:
    """Note each change in a host's number of GPUs. A moment that knows of none changes nothing."""
    changes = groupby(moments, lambda moment: moment.gpus + moment.unreadable)
    for gpus, group in changes:
        first = next(group)
        since = first.time - first.seconds
        before = db.execute(
            "SELECT gpus FROM gpu_counts WHERE host = ? AND since <= ? ORDER BY since DESC LIMIT 1",
            (host, since),
        ).fetchone()
        if gpus and (before is None or before["gpus"] != gpus):
            db.execute("REPLACE INTO gpu_counts VALUES (?, ?, ?)", (host, since, gpus))


def prune_usage(db: sqlite3.Connection, before: float) -> None:
    """Delete old usage, by whole days, so that the hourly and the daily figures agree."""
    midnight = before // DAY_S * DAY_S
    db.execute("DELETE FROM totals WHERE time < ?", [midnight])
    for table in ("usage", "watched"):
        db.execute(f"DELETE FROM {table} WHERE step IN (?, ?) AND time < ?", (*STEPS_S, midnight))


def read_usage(
    database: Database, since: float, until: float, listed: Collection[str] | None = None
) -> Usage:
    """Read the hours that begin in a period. Hosts that are not `listed` have been removed."""
    stop = min(until, FAR_FUTURE)
    first = min(-(-since // DAY_S) * DAY_S, stop)
    last = max(first, stop // DAY_S * DAY_S)
    spans = (HOUR_S, since, first, DAY_S, first, last, HOUR_S, last, stop)
    rows = database.query(
        f"{_SPANS} SELECT user, host, {_SUMS} FROM spans CROSS JOIN usage {_WITHIN} GROUP BY 1, 2",
        spans,
    )
    watched = database.query(
        f"{_SPANS} SELECT host, {_WATCHED_SUMS} FROM spans CROSS JOIN watched {_WITHIN} GROUP BY 1",
        spans,
    )
    shares = tuple(Share(user, host, Hours(*rest)) for user, host, *rest in rows)
    owned: dict[str, Hours] = defaultdict(Hours)
    for share in shares:
        owned[share.host] = owned[share.host].plus(share.hours)
    unowned = {row[0]: Hours(*row[-3:]) for row in watched}
    observed = {
        host: _observed(owned[host].plus(unowned[host]), gpu_h, checked_h, broken_h)
        for host, _, gpu_h, checked_h, broken_h, *_ in watched
    }
    counts = _gpu_counts(database, listed)
    gpu_time = {}
    for host in sorted(observed.keys() | counts.keys()):
        capacity = capacity_h(counts.get(host, ()), since, stop)
        if (own := observed.get(host, GpuTime()).filled_to(capacity)).total:
            gpu_time[host] = own
    return Usage(
        since,
        until,
        shares,
        {host: Watched(hours, gpu_h) for host, hours, gpu_h, *_ in watched},
        _totals(database, since, stop),
        gpu_time,
        {host: counts.get(host, []) for host in gpu_time},
        unowned,
    )


def read_hours(database: Database, since: float, until: float) -> dict[int, GpuTime]:
    used = _totals(database, since, until)
    rows = database.query(
        "SELECT time, sum(gpu_s), sum(checked_s), sum(broken_s) FROM watched "
        "WHERE step = ? AND time >= ? AND time < ? GROUP BY 1",
        (HOUR_S, since, until),
    )
    return {
        hour: _observed(used.get(hour, Hours()), *(seconds / HOUR_S for seconds in sums))
        for hour, *sums in rows
    }


def _totals(database: Database, since: float, stop: float) -> dict[int, Hours]:
    rows = database.query(
        f"SELECT time, {_SUMS} FROM totals WHERE time >= ? AND time < ? GROUP BY 1", (since, stop)
    )
    return {hour: Hours(*rest) for hour, *rest in rows}


def _observed(used: Hours, gpu_h: float, checked_h: float, broken_h: float) -> GpuTime:
    free = max(0.0, gpu_h - used.total - broken_h)
    return GpuTime(*used, free, broken_h, unchecked=max(0.0, gpu_h - checked_h))


def _gpu_counts(
    database: Database, listed: Collection[str] | None
) -> dict[str, list[InstalledGpus]]:
    counts: dict[str, list[InstalledGpus]] = defaultdict(list)
    for host, since, gpus in database.query("SELECT * FROM gpu_counts ORDER BY host, since"):
        counts[host].append(InstalledGpus(since, gpus))
    for host, until in database.query("SELECT host, until FROM recorded"):
        if listed is not None and host not in listed and host in counts:
            counts[host].append(InstalledGpus(until, 0))
    return dict(counts)
