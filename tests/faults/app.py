"""Drives the window in a process of its own, which can be stopped, starved and killed."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

from tests.lab.processes import LabError, wait_until

ROOT = Path(__file__).parents[2]


class App:
    def __init__(self, environment=None, prefix=()):
        quiet = {"QT_QPA_PLATFORM": "offscreen", "QT_LOGGING_RULES": "default.warning=false"}
        self.process = subprocess.Popen(
            [*prefix, sys.executable, "-m", "tests.faults.window"],
            env=quiet | dict(environment or os.environ),
            cwd=ROOT,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.pid = self.process.pid
        self.shown = None

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        with suppress(BrokenPipeError):
            self.process.communicate()

    def ask(self, request="look", *arguments):
        """Have it call a method of `window.Requests`, and return what it shows then."""
        self.shown = shown = SimpleNamespace(**self._exchange(request, *arguments))
        shown.hosts = {name: SimpleNamespace(**host) for name, host in shown.hosts.items()}
        return shown

    def _exchange(self, *request):
        print(json.dumps(request), file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer:
            raise LabError(f"The app ended with {self.process.wait()}.")
        return json.loads(answer)

    def count_online(self):
        """Cheaper for the app than `ask`, which describes every host."""
        return self._exchange("count_online")

    def wait(self, condition, timeout_s=45):
        try:
            wait_until(lambda: condition(self.ask()), "the window", timeout_s)
        except LabError as error:
            raise LabError(f"{error} It shows {self.shown}") from None
        return self.shown

    def wait_for_host(self, name, **wanted):
        def fits(shown):
            return name in shown.hosts and wanted.items() <= vars(shown.hosts[name]).items()

        return self.wait(fits).hosts[name]

    def files(self):
        """What it has open, but for the database, whose readers come and go."""
        links = []
        for entry in Path(f"/proc/{self.pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                links.append(os.readlink(entry).partition(":")[0])
        return sorted(each for each in links if "gpudeck." not in each and ".lock" not in each)

    def quit(self):
        """Return the seconds that it took."""
        began = time.monotonic()
        self.process.terminate()
        assert self.process.wait(30) == 0
        return time.monotonic() - began

    def quit_cleanly(self):
        self.ask("wait_for_threads_at_exit")
        self.quit()
        threads = json.loads(self.process.stdout.readline())
        assert threads == ["MainThread"], threads
