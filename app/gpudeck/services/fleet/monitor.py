"""The live status of hosts, and the way to ask them things."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from gpudeck.model.host import Host
from gpudeck.model.login import Answer, Question
from gpudeck.model.run import Run
from gpudeck.model.sample import Sample
from gpudeck.model.status import HostStatus, KeyOffer
from gpudeck.services.fleet.sample_reader import SampleReader
from gpudeck.services.fleet.watcher import Observe, Watcher
from gpudeck.services.history.recent import RecentHistory
from gpudeck.services.threads import Listeners, join_all, start_thread
from gpudeck.transport.attempt import ConnectRequest
from gpudeck.transport.client import NodeClient
from gpudeck.transport.connector import Connector
from gpudeck.transport.login.limiter import LoginLimiter
from gpudeck.transport.login.prompts import Prompts
from gpudeck.transport.session import CallError, ErrorCode

# A login mostly waits for its host, but more than these at once would hold up the window.
MAX_LOGINS = 32
FRESH_SAMPLE_WAIT_S = 1.5
GPUS_WAIT_S = 300.0  # A node calls its GPUs hung well before this.
VITALS_WAIT_S = 5.0  # After a host has answered.


class Monitor:
    """Keeps a `Watcher` for each host, and gives the hosts' statuses and clients.

    `observe` is called with each new status and its row of history, and must return at once.
    """

    def __init__(self, connector: Connector, prompts: Prompts) -> None:
        self.changed = Listeners()
        self.interval_s = 1
        self.observe: Observe = lambda status, row: None
        self._connector = connector
        self._prompts = prompts
        self._ask: Callable[[Question], Answer | None] | None = None
        self._limiter = LoginLimiter(MAX_LOGINS)
        self._reader = SampleReader()
        self._lock = threading.Lock()
        self._progress = threading.Condition()
        self._waiting = 0
        self._watchers: dict[str, Watcher] = {}  # Replaced whole, so that readers need no lock.
        self._retired: list[threading.Thread] = []
        self._runs: dict[str, tuple[str, ...]] = {}
        self._closed = False

    def watch_only(self, hosts: Sequence[Host]) -> None:
        """Watch exactly these hosts, in this order. Connections that still fit are kept."""
        with self._lock:
            self._replace(hosts)
        self._notify()

    def watch_also(self, hosts: Iterable[Host], insist: bool = False) -> None:
        """Watch these hosts too. With `insist`, retry logins that were refused before."""
        with self._lock:
            if new := [host for host in hosts if host.name not in self._watchers]:
                self._replace([*(status.host for status in self.statuses()), *new], insist)

    def note_runs(self, runs: Iterable[Run]) -> None:
        """Put into each host's status which of these runs are still on it."""
        titles: dict[str, tuple[str, ...]] = {}
        for run in runs:
            for name in {part.host for part in run.parts if not (part.is_over or part.slurm)}:
                titles[name] = (*titles.get(name, ()), run.title)
        with self._lock:
            self._runs = titles
            self._show_runs()

    def ask_while_settling(self, ask: Callable[[Question], Answer | None]) -> None:
        """For a front end with one thread: have `settle` put logins' questions to the user."""
        self._ask = ask
        self._prompts.attend(self._notify)

    def statuses(self) -> tuple[HostStatus, ...]:
        return tuple(watcher.status for watcher in self._watchers.values())

    def status(self, name: str) -> HostStatus | None:
        watcher = self._watchers.get(name)
        return watcher.status if watcher else None

    def history(self, name: str) -> RecentHistory:
        watcher = self._watchers.get(name)
        return watcher.history if watcher else RecentHistory()

    def settle(self, hosts: Sequence[Host], timeout_s: float) -> list[HostStatus]:
        """Watch these hosts, and wait until each has answered or failed, or the time is up."""
        self.watch_also(hosts)

        def current() -> list[HostStatus]:
            return [self.status(host.name) or HostStatus(host) for host in hosts]

        def has_question() -> bool:
            pending = self._prompts.pending
            return bool(self._ask and pending and not pending.done.is_set())

        while True:
            self._wait_for(lambda: has_question() or all(s.settled for s in current()), timeout_s)
            if not (self._ask and has_question() and (pending := self._prompts.pending)):
                return current()
            self._prompts.reply(pending, self._ask(pending.question))

    def await_vitals(self, hosts: Sequence[Host], timeout_s: float) -> list[HostStatus]:
        """After `settle`: wait for the slow facts of the hosts that are online."""

        def has_all() -> bool:
            statuses = filter(None, (self.status(host.name) for host in hosts))
            return all(status.vitals or not status.online for status in statuses)

        self._wait_for(has_all, timeout_s)
        return self.settle(hosts, 0)

    def await_gpus(
        self, names: Sequence[str], go_on: Callable[[list[str]], bool] = lambda slow: True
    ) -> None:
        """Wait until each GPU of these hosts has answered once, or its node has called it hung.

        `go_on` is given the hosts that are waited for, about once a second, and may end the wait.
        """
        answered: set[tuple[str, int | None]] = set()
        deadline = time.monotonic() + GPUS_WAIT_S

        def slow_hosts() -> list[str]:
            slow = []
            for name in names:
                status = self.status(name)
                if status and status.online and status.sample:
                    is_slow = _slow_parts(status.sample)
                    answered.update((name, part) for part in is_slow if not is_slow[part])
                    if any((name, part) not in answered for part in is_slow):
                        slow.append(name)
            return slow

        while not self._closed and (slow := slow_hosts()) and go_on(slow):
            if time.monotonic() > deadline:
                return
            self._wait_for(lambda: not slow_hosts(), 1.0)

    def refresh(self, name: str) -> None:
        """Bring a host's facts and sample up to this moment. Raise `CallError` if it is offline."""
        watcher = self._watchers.get(name)
        asked_at = time.time()
        facts = self.client(name).refresh()
        if watcher:
            watcher.update(facts=facts)
            self._wait_for(
                lambda: (watcher.status.sampled_at or 0) >= asked_at, FRESH_SAMPLE_WAIT_S
            )

    def client(self, name: str) -> NodeClient:
        """Return the way to send a host requests. Raise `CallError` if it is not connected."""
        watcher = self._watchers.get(name)
        session = watcher.session if watcher else None
        if session is None:
            raise CallError("It is not connected.", ErrorCode.NOT_CONNECTED)
        return NodeClient(session)

    @contextmanager
    def visit(self, host: Host, timeout_s: float) -> Iterator["Monitor"]:
        """Connect to a host in maintenance for a moment, while it stays in maintenance here."""
        visitor = Monitor(self._connector, self._prompts)
        try:
            visitor.settle([host.model_copy(update={"maintenance": False})], timeout_s)
            yield visitor
        finally:
            visitor.close()

    def reconnect(self, name: str) -> None:
        """Try a host again now, and every other host that has failed on the same obstacle."""
        status = self.status(name)
        request = ConnectRequest(insists=True)
        obstacle = status.problem.obstacle if status else None
        for other, watcher in self._watchers.items():
            if other == name or (obstacle and watcher.status.problem.obstacle == obstacle):
                watcher.reconnect(request)

    def trust(self, offer: KeyOffer) -> None:
        """Add an approved key to known_hosts. Raise `ConnectError` if that cannot be written."""
        from gpudeck.transport import known_hosts

        known_hosts.trust(offer)
        for status in self.statuses():
            if status.key_offer == offer:
                self.reconnect(status.name)

    def close(self) -> None:
        with self._lock:
            watchers = self._watchers.values()
            self._closed = True
            self._replace(())
        self._notify()

        def hang_up() -> None:
            for watcher in watchers:
                watcher.hang_up()

        join_all([start_thread("hang up", hang_up), *self._retired])
        self._reader.close()

    def _replace(self, hosts: Sequence[Host], insist: bool = False) -> None:
        old = dict(self._watchers)
        new = {}
        request = ConnectRequest(insists=insist)
        for host in () if self._closed else hosts:
            if host.name in old and old[host.name].status.host.connects_like(host):
                new[host.name] = old.pop(host.name)
                new[host.name].update(host=host)
            else:
                new[host.name] = Watcher(
                    host,
                    request,
                    self._connector,
                    self._limiter,
                    self._notify,
                    lambda: self.interval_s,
                    self._reader,
                    lambda status, row: self.observe(status, row),
                    _if_same_machine(old.get(host.name), host),
                )
        self._watchers = new
        self._show_runs()
        for watcher in old.values():
            watcher.close()
        ending = [*self._retired, *(watcher.thread for watcher in old.values())]
        self._retired = [thread for thread in ending if thread.is_alive()]

    def _show_runs(self) -> None:
        for name, watcher in self._watchers.items():
            if watcher.status.runs != (titles := self._runs.get(name, ())):
                watcher.update(runs=titles)

    def _wait_for(self, condition: Callable[[], bool], timeout_s: float) -> None:
        with self._progress:
            self._waiting += 1
            try:
                self._progress.wait_for(lambda: self._closed or condition(), timeout_s)
            finally:
                self._waiting -= 1

    def _notify(self) -> None:
        if self._waiting:
            with self._progress:
                self._progress.notify_all()
        self.changed.notify()


def _if_same_machine(watcher: Watcher | None, host: Host) -> Watcher | None:
    """Return the watcher if its host has only gone into maintenance, or come out of it."""
    if watcher is None:
        return None
    before = watcher.status.host.model_copy(update={"maintenance": host.maintenance})
    return watcher if before.connects_like(host) else None


def _slow_parts(sample: Sample) -> dict[int | None, bool]:
    """Whether each GPU is being waited for, by its index, and under None the driver as a whole."""
    parts: dict[int | None, bool] = {None: sample.is_waiting}
    for gpu in sample.gpus:
        has_readings = gpu.processes is not None or gpu.memory_used_mib is not None
        parts[gpu.index] = sample.is_waiting or (gpu.waited_s is not None and not has_readings)
    return parts
