"""All services, put together over one home folder."""

import importlib
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from gpudeck.model.host import Host
from gpudeck.services.catalog import Catalog
from gpudeck.services.fleet.access import Access
from gpudeck.services.fleet.clusters import Clusters
from gpudeck.services.fleet.monitor import Monitor
from gpudeck.services.health.evaluation import Health
from gpudeck.services.health.poller import HealthPoller
from gpudeck.services.history.recorder import HistoryRecorder
from gpudeck.services.status_page.service import StatusPage
from gpudeck.services.threads import Tasks
from gpudeck.store.database import LazyDatabase
from gpudeck.store.home import Home
from gpudeck.store.logins import LoginStore
from gpudeck.store.problems import DatabaseError
from gpudeck.transport.connector import Connector, NodeConnector
from gpudeck.transport.login.memory import Logins
from gpudeck.transport.ssh_config import SshConfig

if TYPE_CHECKING:
    from gpudeck.services.admin.processes import Processes
    from gpudeck.services.admin.reboots import Reboots
    from gpudeck.services.admin.sharing import Sharing
    from gpudeck.services.alerts.notifier import Notifier
    from gpudeck.services.history.reports import Reports
    from gpudeck.services.incidents.history import IncidentHistory
    from gpudeck.services.launch.preflight import Preflight
    from gpudeck.services.launch.queue.dispatcher import Dispatcher
    from gpudeck.services.launch.service import LaunchService
    from gpudeck.services.runs.jobs import Jobs
    from gpudeck.services.runs.results import Results


class Deck:
    """The services of one home folder, which is all that a front end holds.

    It connects to no host until asked to, and closing it changes nothing for running jobs.
    Without a `connector`, it reaches real nodes. What takes long to import is made on first use.
    """

    def __init__(self, home: Home, config: SshConfig, connector: Connector | None = None) -> None:
        self._database = LazyDatabase(home.database)
        logins = Logins(LoginStore(self._database.open))
        self.prompts = logins.prompts
        self.access = Access(config, logins)
        self.catalog = Catalog(home)
        self._connector = connector or NodeConnector(config, logins)
        self.monitor = Monitor(self._connector, self.prompts)
        self.clusters = Clusters(self.monitor)
        self.health = Health(self.catalog, self.monitor, self._database)
        self.recorder = HistoryRecorder(self.catalog, self.monitor, self.health, self._database)
        self.health_poller = HealthPoller(self.health, self.monitor)
        self.status_page = StatusPage(self.catalog, lambda: self.health_poller.fleet)
        self.tasks = Tasks()
        self.is_closed = False
        self._follows_runs = False
        self._is_dispatching = False
        self._dispatcher_lock = threading.Lock()

    @classmethod
    def open(cls) -> Self:
        """Use this user's home folder and SSH config."""
        return cls(Home.locate(), SshConfig.locate())

    @cached_property
    def preflight(self) -> "Preflight":
        from gpudeck.services.launch.preflight import Preflight

        return Preflight(self.monitor, self.health)

    @cached_property
    def jobs(self) -> "Jobs":
        from gpudeck.services.runs.jobs import Jobs

        return Jobs(self.catalog, self.monitor, self._database)

    @cached_property
    def launches(self) -> "LaunchService":
        from gpudeck.services.launch.service import LaunchService

        return LaunchService(self.catalog, self.monitor, self.preflight, self.jobs)

    @cached_property
    def dispatcher(self) -> "Dispatcher":
        from gpudeck.services.launch.queue.dispatcher import Dispatcher

        return Dispatcher(self.launches, self.health)

    @cached_property
    def results(self) -> "Results":
        from gpudeck.services.runs.results import Results

        return Results(self.catalog, self.monitor, self.jobs)

    @cached_property
    def notifier(self) -> "Notifier":
        from gpudeck.services.alerts.notifier import Notifier

        return Notifier(self.catalog)

    @cached_property
    def incidents(self) -> "IncidentHistory":
        from gpudeck.services.incidents.history import IncidentHistory

        return IncidentHistory(self.catalog, self._database)

    @cached_property
    def reports(self) -> "Reports":
        from gpudeck.services.history.reports import Reports

        return Reports(self.catalog, self.recorder, self.incidents)

    @cached_property
    def processes(self) -> "Processes":
        from gpudeck.services.admin.processes import Processes

        return Processes(self.catalog, self.monitor, self.health, self.recorder, self.notifier)

    @cached_property
    def sharing(self) -> "Sharing":
        from gpudeck.services.admin.sharing import Sharing

        return Sharing(self.catalog, self.monitor, self.health)

    @cached_property
    def reboots(self) -> "Reboots":
        from gpudeck.services.admin.reboots import Reboots

        return Reboots(self)

    @property
    def set_aside(self) -> Path | None:
        """Where a corrupt database has been moved to."""
        return self._database.set_aside

    def warm_up(self) -> None:
        """From any thread: do what `keep_current` would otherwise have to wait for."""
        self._watch_inventory()
        importlib.import_module("gpudeck.services.runs.jobs")

    def keep_current(self) -> None:
        """Watch and record every host, file and run, and start waiting runs, as a window does."""
        self.catalog.changed.add(self._watch_inventory)
        self._watch_inventory()
        self.catalog.watch_files()
        self.jobs.changed.add(self._dispatch_if_needed)
        self._follow_runs()
        self.recorder.start()
        self.health_poller.start()
        self.notifier.start(lambda: self.health_poller.fleet, lambda: self.jobs.known)
        self.status_page.start()

    def follow_runs(self) -> None:
        """From now on, keep each host's status told of our runs there, and of edits to the host."""
        if not self._follows_runs:
            self.catalog.changed.add(self._update_watched_hosts)
            self.catalog.watch_files()
            self._follow_runs()
            self._update_watched_hosts()

    def catch_up_on_runs(self, hosts: Sequence[Host], timeout_s: float) -> None:
        """Without `follow_runs`: tell these hosts' statuses which of our runs are still there."""
        names = {host.name for host in hosts}
        if names and not self._follows_runs:
            with suppress(DatabaseError):  # Health reports that.
                runs = [run for run in self.jobs.store.unfinished() if names & set(run.hosts)]
                self.jobs.catch_up(runs, timeout_s, max_s=0)
                self.monitor.note_runs(self.jobs.store.unfinished())

    def dispatch(self) -> None:
        """Start waiting runs from now on, as their turns come. Any thread may call this."""
        with self._dispatcher_lock:
            if self.is_closed or self._is_dispatching:
                return
            self._is_dispatching = True
            self.catalog.changed.add(self._update_watched_hosts)
            self.catalog.watch_files()
            self.dispatcher.start()

    def reload(self) -> None:
        """Without `keep_current`: read the files again, and reconnect hosts that have changed."""
        self.catalog.reload()
        self._update_watched_hosts()

    def close(self) -> None:
        self.is_closed = True
        self._database.lose_patience()
        if "notifier" in vars(self):
            self.notifier.close()
        self.status_page.close()
        self.health.incident_recorder.close()
        with self._dispatcher_lock:
            if "dispatcher" in vars(self):
                self.dispatcher.close()
        if "results" in vars(self):
            self.results.close()
        self.catalog.close()
        self.health_poller.close()
        self.recorder.close()
        self.monitor.close()
        self.tasks.close()
        if "jobs" in vars(self):
            self.jobs.close()
        self._connector.close()
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _follow_runs(self) -> None:
        self._follows_runs = True
        self.jobs.changed.add(lambda: self.monitor.note_runs(self.jobs.known))
        self.jobs.follow_all()

    def _dispatch_if_needed(self) -> None:
        """The code that launches is slow to import, so it is loaded once a run waits."""
        if any(run.waiting for run in self.jobs.known):
            self.dispatch()

    def _update_watched_hosts(self) -> None:
        watched = {status.name for status in self.monitor.statuses()}
        hosts = self.catalog.contents.inventory.hosts
        self.monitor.watch_only([host for host in hosts if host.name in watched])

    def _watch_inventory(self) -> None:
        self.monitor.interval_s = self.catalog.contents.settings.poll_interval_s
        self.monitor.watch_only(self.catalog.contents.inventory.hosts)
