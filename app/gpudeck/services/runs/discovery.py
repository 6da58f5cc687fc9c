"""Keeps the database in step with the run folders on a host."""

from collections.abc import Sequence
from contextlib import suppress

from gpudeck.executors.interface import Executor
from gpudeck.model.host import Host
from gpudeck.model.run import START_SEPARATOR, Run
from gpudeck.store.runs import RunStore
from gpudeck.transport.session import CallError

MAX_SOUGHT = 100


def runs_on(executor: Executor, host: Host, also: Sequence[str] = ()) -> list[Run]:
    """As `Executor.discover`, but a host that does not answer has no runs."""
    try:
        return executor.discover(host, also)
    except CallError:
        return []


def store_unknown_runs(
    executor: Executor, store: RunStore, host: Host, stored: Sequence[Run] | None = None
) -> None:
    """Adopt the runs that other desktops have started there.

    A part is taken only from the host that runs it, since names differ between desktops. `stored`
    are all runs in the store, if the caller has them at hand.
    """
    stored = store.all() if stored is None else stored
    in_part = [run.id for run in stored if run.unseen_hosts and host.name not in run.hosts]
    for run in runs_on(executor, host, in_part[:MAX_SOUGHT]):
        known = store.get(run.id)
        first_start = store.get(run.id.partition(START_SEPARATOR)[0])
        if first_start and not first_start.settings.is_adopted:
            continue
        tags = [part.tag for part in known.parts] if known else []
        if run.parts[0].tag not in tags:
            store.add(
                run.id, run.profile, run.started, run.grace_s, run.parts, settings=run.settings
            )


def remove_deleted_runs(executor: Executor, store: RunStore, host: str) -> bool:
    """Remove the folders of runs that were deleted here. Return whether none is left."""
    folders = store.leftovers(host)
    for folder in folders:
        with suppress(CallError):
            executor.remove(host, folder)
            store.forget_leftover(host, folder)
    return not (folders and store.leftovers(host))
