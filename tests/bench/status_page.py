"""What clients of the status page cost a recorder of 50 hosts with eight GPUs each."""

import json
import os
import sqlite3
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from http.client import HTTPException
from pathlib import Path

from tests.bench.crowd import crowd
from tests.bench.figures import Figure, cpu_s, memory_mb
from tests.lab.processes import wait_until
from tests.served import free_port
from tests.status_page import PATHS, connect, fetch

HOSTS = 50
MEASURED_S = 20
EAGER_CLIENTS = 48
STALLED_CLIENTS = 500


def page_clients():
    address = f"127.0.0.1:{free_port()}"
    url = f"http://{address}/"
    argv = ("-m", "gpudeck", "record", "--listen", address)
    with crowd(HOSTS) as lab, lab.running(*argv, stdout=subprocess.DEVNULL) as recorder:
        wait_until(lambda: time.sleep(1) or _online(url) == HOSTS, "hosts", 120)
        database = Path(lab.environment["GPUDECK_HOME"], "gpudeck.db")
        wait_until(lambda: time.sleep(1) or _recorded_until(database), "the first history")
        for name, clients in (
            ("One visitor", nullcontext()),
            (f"{EAGER_CLIENTS} without pause", _clients(url, _ask_without_pause, EAGER_CLIENTS)),
            (f"{STALLED_CLIENTS} that stall", _clients(url, _stall, 1)),
        ):
            with clients:
                for figure in _measure(recorder.pid, url, database):
                    yield figure._replace(name=f"{name}: {figure.name}")


def _online(url):
    with suppress(ConnectionError):
        hosts = json.loads(fetch(url, "/status.json").body)["hosts"]
        return sum(host["state"] == "online" for host in hosts)
    return 0


def _measure(pid, url, database):
    """One visitor asks each second, while the recorder is watched from outside."""
    waits, lags, threads = [], [], []
    began, cpu_before = time.monotonic(), cpu_s(pid)
    while time.monotonic() - began < MEASURED_S:
        asked = time.monotonic()
        assert _online(url) == HOSTS
        waits.append(time.monotonic() - asked)
        lags.append(time.time() - _recorded_until(database))
        threads.append(len(os.listdir(f"/proc/{pid}/task")))
        time.sleep(1)
    yield Figure("CPU", 100 * (cpu_s(pid) - cpu_before) / (time.monotonic() - began), "%")
    yield Figure("history's longest lag", max(lags), "s")
    yield Figure("a visitor's longest wait", max(waits), "s")
    yield Figure("most threads", max(threads), "")
    yield Figure("memory", memory_mb(pid), "MB")


def _recorded_until(database):
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute("SELECT min(until) FROM recorded").fetchone()[0]


@contextmanager
def _clients(url, behave, count):
    ending = threading.Event()
    with ThreadPoolExecutor(count) as pool:
        clients = [pool.submit(behave, url, ending) for _ in range(count)]
        try:
            yield
        finally:
            ending.set()
    for each in clients:
        each.result()


def _ask_without_pause(url, ending):
    while not ending.is_set():
        for path in PATHS:
            with suppress(OSError, HTTPException):
                fetch(url, path)


def _stall(url, ending):
    """Half of them never finish their request, and the others never read the answer."""
    with ExitStack() as held:
        for number in range(STALLED_CLIENTS):
            client = held.enter_context(connect(url))
            client.sendall(b"GET /metrics HTTP/1.0\r\n" + (b"\r\n" if number % 2 else b""))
            if ending.wait(MEASURED_S / 2 / STALLED_CLIENTS):
                break
        ending.wait()
