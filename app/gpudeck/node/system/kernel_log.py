"""Xids and OOM kills since the last boot, from whichever kernel log this login may read."""

import os
import re
import time
from collections import deque
from typing import Deque, Dict, Iterator, List, Optional, Tuple

from ..common.wire import Json
from ..machine import Machine
from .cuda import short_bus
from .wakeup import Wakeup

MAX_XIDS = 100
MAX_KILLS = 10
MAX_RECORDS = 50000
RECORD_BYTES = 1 << 16
JOURNAL_INTERVAL_S = 25.0
# Without --all, a line is hidden as "blob data" if a process name in it is cut inside a character.
JOURNAL = ("journalctl", "-k", "-q", "--all", "--no-pager", "-o", "short-unix", "--show-cursor")
SAME_EVENT_S = 5.0

BUS = r"(?:PCI:)?([0-9A-Fa-f]+:[0-9A-Fa-f]+:[0-9A-Fa-f]+)"
XID = re.compile(r"NVRM: Xid \(" + BUS + r"[^)]*\): (\d+)")
# Faults that the driver may report without their Xid, and the code of each.
PLAIN_FAULTS = (
    (re.compile(r"NVRM: GPU (?:at )?" + BUS + r"\.\d:? (?:GPU )?has fallen off the bus"), 79),
    (re.compile(r"NVRM: The NVIDIA GPU " + BUS + r"\.\d .* fallen off the bus"), 79),
    (re.compile(r"NVRM: GPU " + BUS + r"\.\d: GPU does not have the necessary power cables"), 54),
)
# The digits that are taken from the first register say why the link failed.
FATAL_NVLINK = re.compile(r"\bFatal +XC\d +i\d+ +Link +-?\d+ +\((0x[0-9A-Fa-f]{3})")
ASKS_FOR_RESET = "RST: Yes"
OOM_KILL = re.compile(r"Killed process (\d+)(?:, UID \d+,)? \((.*?)\)")
KMSG_RECORD = re.compile(r"^(\d+),\d+,(\d+),[^;\n]*;(.*)$", re.MULTILINE)
KMSG_NEWLINE = r"\x0a"
# journalctl indents the further lines of a message.
JOURNAL_ENTRY = re.compile(r"^(\d+\.\d+) \S+ kernel: (.*(?:\n .*)*)", re.MULTILINE)


class Xids:
    """The Xids seen so far, counted by GPU and code, as one can repeat a thousand times a second.

    Lines that may call for a reset are counted separately, so that no milder one replaces them.
    """

    def __init__(self) -> None:
        self._entries: Dict[Tuple[str, int, str], Json] = {}

    def add(self, bus: str, code: int, when: float, text: str = "") -> None:
        key = (bus, code, _variant(text))
        count = self._entries.pop(key, {"count": 0})["count"] + 1
        entry = {"bus": bus, "code": code, "time": when, "count": count, "text": text[:300]}
        self._entries[key] = entry
        if len(self._entries) > MAX_XIDS:
            del self._entries[next(iter(self._entries))]

    def has_since(self, bus: str, code: int, since: float) -> bool:
        entry = self._entries.get((bus, code, ""))
        return entry is not None and entry["time"] >= since

    def listed(self) -> List[Json]:
        return list(self._entries.values())


class KernelLog:
    """Follows /dev/kmsg, or else the journal. Each `read` parses only the new lines."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._device: Optional[int] = None
        self._cursor = ""
        self._journal_due = 0.0
        self._xids = Xids()
        # Kept separately, so that a container's repeated limit kills do not push out system ones.
        self._kills: Dict[bool, Deque[Json]] = {n: deque(maxlen=MAX_KILLS) for n in (False, True)}

    def read(self) -> Json:
        if self._device is None and not self._cursor:
            self._device = self._machine.open_stream("/dev/kmsg")
        for when, text in self._journal() if self._device is None else _records(self._device):
            self._parse_line(when, text)
        return {
            "kernel_log": self._device is not None or bool(self._cursor),
            "xids": self._xids.listed(),
            "oom_kills": [*self._kills[False], *self._kills[True]],
        }

    def has_news(self) -> bool:
        """Whether `read` may have something new. Parses waiting records, and never blocks."""
        if self._device is None:
            return time.monotonic() >= self._journal_due
        records = list(_records(self._device))
        for when, text in records:
            self._parse_line(when, text)
        return bool(records)

    def wait(self, wakeup: Wakeup, limit_s: float) -> bool:
        """Like `wakeup.wait`, but also return when the log may have something new."""
        if self._device is None:
            return wakeup.wait(min(limit_s, self._journal_due - time.monotonic()))
        return wakeup.wait(limit_s, self._device)

    def close(self) -> None:
        if self._device is not None:
            os.close(self._device)

    def _parse_line(self, when: float, text: str) -> None:
        xid = XID.search(text)
        if xid:
            self._xids.add(short_bus(xid.group(1)), int(xid.group(2)), when, text)
            return
        kill = OOM_KILL.search(text)
        if kill:
            by_limit = "cgroup" in text
            entry = {"pid": int(kill.group(1)), "name": kill.group(2)}
            self._kills[by_limit].append(dict(entry, time=when, by_limit=by_limit))
        elif "NVRM: " in text:
            self._parse_plain_fault(when, text)

    def _parse_plain_fault(self, when: float, text: str) -> None:
        """Count a fault as its Xid, unless the driver has only just reported that too."""
        for pattern, code in PLAIN_FAULTS:
            fault = pattern.search(text)
            if fault:
                bus = short_bus(fault.group(1))
                if not self._xids.has_since(bus, code, when - SAME_EVENT_S):
                    self._xids.add(bus, code, when, text)

    def _journal(self) -> Iterator[Tuple[float, str]]:
        """Yield new journal entries. Without access, journalctl succeeds but gives no cursor."""
        if time.monotonic() < self._journal_due:
            return
        self._journal_due = time.monotonic() + JOURNAL_INTERVAL_S
        start = "--after-cursor=" + self._cursor if self._cursor else "--lines=20000"
        text = self._machine.output([*JOURNAL, start])
        cursors = re.findall(r"^-- cursor: (\S+)", text, re.MULTILINE)
        if cursors:
            self._cursor = cursors[-1]
        for when, message in JOURNAL_ENTRY.findall(text):
            yield float(when), _one_line(message, "\n")


def _variant(text: str) -> str:
    """What sets a line apart from milder ones of its code, or "" if nothing does."""
    fatal = FATAL_NVLINK.search(text)
    if fatal:
        return fatal.group(1)
    return ASKS_FOR_RESET if ASKS_FOR_RESET in text else ""


def _one_line(message: str, newline: str) -> str:
    return " ".join(line.strip() for line in message.split(newline)).strip()


def _records(device: int) -> Iterator[Tuple[float, str]]:
    booted = time.time() - time.monotonic()
    for _ in range(MAX_RECORDS):
        try:
            text = os.fsdecode(os.read(device, RECORD_BYTES))
        except BrokenPipeError:  # The ring has overwritten records that we had not read.
            continue
        except BlockingIOError:
            return
        if not text:
            return
        for priority, microseconds, message in KMSG_RECORD.findall(text):
            if int(priority) < 8:  # Any other facility is a program writing to the device.
                when = round(booted + int(microseconds) / 1e6, 3)
                yield when, _one_line(message, KMSG_NEWLINE)
