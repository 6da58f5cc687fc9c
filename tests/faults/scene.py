"""A window on two hosts: `ws01`, to which things happen, and `calm`, to which nothing does."""

import os
import time
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.drivers import HomeFolder, wait_until_idle
from tests.faults.app import App
from tests.lab import Lab
from tests.lab.namespace_host import NamespaceHost

# The home is carried over to a file system that only the app sees, and that is soon filled.
ON_SMALL_DISK = (
    'cd "$GPUDECK_HOME"; mount -n -t tmpfs -o size=8m tmpfs "$PWD"; '
    'cp -a --no-preserve=all . "$GPUDECK_HOME"; cd "$OLDPWD"; exec "$@"'
)


@dataclass
class Scene:
    lab: Lab
    home: HomeFolder
    app: App
    host: NamespaceHost
    calm: NamespaceHost
    #: The findings from before any fault, which can be about the machine that runs the tests.
    usual: set[str] | None = None

    def wait_until_well(self):
        def is_well(shown):
            hosts = shown.hosts.values()
            is_whole = len(hosts) == 2 and all(h.is_examined and h.nvml == "ok" for h in hosts)
            return is_whole and (self.usual is None or shown.findings.keys() <= self.usual)

        return self.app.wait(is_well)

    def see_calm_go_on(self):
        """Wait for readings that were taken after now."""
        began = time.monotonic()
        self.app.wait(lambda shown: shown.hosts["calm"].sampled > began + 1)

    def saved(self):
        return {name: self.home.read(name) for name in ("hosts.toml", "profiles/p.toml")}

    def threads_and_files(self):
        """It waits for the plots, since importing them opens files for a moment."""
        return self.app.wait(lambda shown: shown.has_plots).threads, self.app.files()

    def see_no_leak(self, threads, files):
        """Those from before may include a task that has ended since."""

        def is_as_before(shown):
            return Counter(shown.threads) <= Counter(threads) and self.app.files() == files

        self.app.wait(is_as_before)
        self.app.wait(lambda shown: len(self.host.pids()) == len(self.calm.pids()) == 2)

    def see_clean_quit(self):
        self.app.quit_cleanly()
        wait_until_idle(self.host, self.calm)


@contextmanager
def scene(lab, folder, small_disk=False):
    """Enter the lab's network first."""
    host, calm = (lab.add_namespace_host(name) for name in ("ws01", "calm"))
    home = HomeFolder(folder)
    home.hosts("ws01", "calm")
    home.profile("p", hosts=["ws01"], command="true")
    places = {"GPUDECK_HOME": str(folder), "GPUDECK_SSH_CONFIG": str(lab.ssh_config)}
    prefix = ("unshare", "--mount", "sh", "-ec", ON_SMALL_DISK, "sh") * small_disk
    with App(os.environ | places, prefix) as app:
        if small_disk:
            home = HomeFolder(Path(f"/proc/{app.pid}/root{folder}"))
        made = Scene(lab, home, app, host, calm)
        made.usual = {*made.wait_until_well().findings, "database-set-aside"}
        yield made
