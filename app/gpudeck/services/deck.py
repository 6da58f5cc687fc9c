"""All services, put together over one home folder."""

import importlib
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from gpudeck.services.access import Access
from gpudeck.services.catalog import Catalog
from gpudeck.services.health import Health
from gpudeck.services.monitor import Monitor
from gpudeck.services.recorder import Recorder
from gpudeck.services.surveyor import Surveyor
from gpudeck.services.threads import Tasks
from gpudeck.store.database import LazyDatabase
from gpudeck.store.home import Home
from gpudeck.store.logins import LoginStore
from gpudeck.transport.connector import Connector, NodeConnector
from gpudeck.transport.login.memory import Logins
from gpudeck.transport.ssh_config import SshConfig

if TYPE_CHECKING:
    from gpudeck.services.jobs import Jobs
    from gpudeck.services.preflight import Preflight


class Deck:
    """Connects to no host until asked to. Closing it changes nothing for running jobs.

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
        self.health = Health(self.catalog, self.monitor, self._database)
        self.recorder = Recorder(self.catalog, self.monitor, self.health, self._database)
        self.surveyor = Surveyor(self.health, self.monitor)
        self.tasks = Tasks()

    @classmethod
    def open(cls) -> Self:
        """Use this user's home folder and SSH config."""
        return cls(Home.locate(), SshConfig.locate())

    @cached_property
    def preflight(self) -> "Preflight":
        from gpudeck.services.preflight import Preflight

        return Preflight(self.monitor)

    @cached_property
    def jobs(self) -> "Jobs":
        from gpudeck.services.jobs import Jobs

        return Jobs(self.catalog, self.monitor, self._database)

    @property
    def set_aside(self) -> Path | None:
        """Where a corrupt database has been moved to."""
        return self._database.set_aside

    def warm_up(self) -> None:
        """From any thread: do what `keep_current` would otherwise have to wait for."""
        importlib.import_module("gpudeck.services.jobs")
        self._watch_inventory()

    def keep_current(self) -> None:
        """Watch and record every host, file and run from now on, as a window does."""
        self.catalog.changed.add(self._watch_inventory)
        self._watch_inventory()
        self.catalog.watch_files()
        self.jobs.follow_all()
        self.recorder.start()
        self.surveyor.start()

    def close(self) -> None:
        self._database.lose_patience()
        self.catalog.close()
        self.surveyor.close()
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

    def _watch_inventory(self) -> None:
        self.monitor.interval_s = self.catalog.contents.settings.poll_interval_s
        self.monitor.watch_only(self.catalog.contents.inventory.hosts)
