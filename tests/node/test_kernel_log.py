"""The driver's messages, as /dev/kmsg and journalctl each write them."""

import os
import threading

import pytest

from gpudeck.node.system.kernel_log import KernelLog
from gpudeck.node.system.wakeup import Wakeup
from tests.builders import machine

BUS = "0000:b3:00"
GONE_AT_START = (
    f"NVRM: The NVIDIA GPU {BUS}.0\n"
    "NVRM: (PCI ID: 10de:26b5) installed in this system has\n"
    "NVRM: fallen off the bus and is not responding to commands."
)
UNSUPPORTED = (
    "NVRM: The NVIDIA GPU 0000:01:00.0 (PCI ID: 10de:128b)\n"
    "NVRM: installed in this system is not supported by the driver."
)
FELL = f"NVRM: GPU {BUS}.0: GPU has fallen off the bus."


def from_device(folder, messages):
    records = []
    for seconds, message in messages:
        escaped = message.replace("\n", r"\x0a")
        records.append(f"4,1,{seconds * 10**6},-;{escaped}\n SUBSYSTEM=pci\n")
    return KernelLog(machine(folder, {"dev/kmsg": "".join(records)}))


def from_journal(folder, messages):
    entries = []
    for seconds, message in messages:
        prefix = f"{1700000000 + seconds}.500000 ws01 kernel: "
        entries.append(prefix + message.replace("\n", "\n" + " " * len(prefix)) + "\n")
    host = machine(folder, {})
    host.output = lambda argv: "".join(entries) + "-- cursor: s=1;i=2\n"
    return KernelLog(host)


@pytest.fixture(params=[from_device, from_journal])
def read_xids(request, tmp_path):
    """Log some messages, `apart_s` from each other, and return the Xids that are read."""

    def read(*messages, apart_s=0):
        log = request.param(tmp_path, [(n * apart_s, text) for n, text in enumerate(messages)])
        xids = log.read()["xids"]
        log.close()
        return xids

    return read


@pytest.mark.parametrize(
    ("message", "code"),
    [
        (f"NVRM: Xid ({BUS}): 13, 0003 00000000", 13),
        (f"NVRM: Xid (PCI:{BUS}): 31, Ch 00000010", 31),
        (f"NVRM: Xid (PCI:{BUS}): 79, pid='<unknown>', name=<unknown>, GPU has fallen off", 79),
        (f"NVRM: Xid (PCI:{BUS} GPU-I:05): 94, pid=7, Contained: SM (0x1)", 94),
        (f"NVRM: Xid (PCI:{BUS} GPU-I:05 GPU-CI:01): 43, pid=7, name=python, Ch 00000008", 43),
        (f"NVRM: Xid (PCI:{BUS}): 45, pid=7, name=a, Ch 00000008 caused by previous Xid 48", 45),
        (GONE_AT_START, 79),
        (FELL, 79),
        (f"NVRM: GPU at {BUS}.0 has fallen off the bus.", 79),
        (f"NVRM: GPU {BUS}.0: GPU does not have the necessary power cables connected.", 54),
    ],
)
def test_each_form_of_a_fault(read_xids, message, code):
    (xid,) = read_xids(UNSUPPORTED, message, "usb 1-1: new device")
    assert (xid["bus"], xid["code"], xid["text"]) == (BUS, code, message.replace("\n", " "))


@pytest.mark.parametrize(
    "message",
    [
        UNSUPPORTED,
        f"NVRM: GPU at PCI:{BUS}: GPU-0a1b2c3d",
        f"nvidia-nvswitch0: SXid (PCI:{BUS}.0): 12028, Non-fatal, Link 32 egress error",
    ],
)
def test_what_is_no_fault_of_a_gpu(read_xids, message):
    assert read_xids(message) == []


@pytest.mark.parametrize(("apart_s", "count"), [(0, 1), (3600, 2)])
def test_a_later_fall_without_an_xid_is_a_new_event(read_xids, apart_s, count):
    (xid,) = read_xids(f"NVRM: Xid (PCI:{BUS}): 79, gone", FELL, apart_s=apart_s)
    assert xid["count"] == count


@pytest.mark.parametrize(
    ("code", "grave", "mild"),
    [
        (145, "RLW Fatal XC0 i0 Link 00 (0x00000004)", "RLW Nonfatal XC0 i0 Link 00 (0x00000004)"),
        (149, "NETIR Fatal XC0 i0 Link 00 (0x025001c6)", "NETIR Fatal XC0 i0 Link 00 (0x026001c6)"),
        (94, "Contained: RST: No, D-RST: Yes", "Contained: RST: No, D-RST: No"),
    ],
)
def test_a_milder_line_does_not_replace_one_that_asks_for_a_reset(read_xids, code, grave, mild):
    first, second = (f"NVRM: Xid (PCI:{BUS}): {code}, {text}" for text in (grave, mild))
    xids = read_xids(first, second, second)
    assert [(xid["text"], xid["count"]) for xid in xids] == [(first, 1), (second, 2)]


def test_waiting_on_a_silent_log_ends_at_a_new_record_or_a_wakeup(tmp_path):
    host = machine(tmp_path, {"dev/other": ""})
    os.mkfifo(tmp_path / "dev/kmsg")  # Unlike a file, it blocks as the real device does.
    log, wakeup = KernelLog(host), Wakeup()
    with open(tmp_path / "dev/kmsg", "r+b", buffering=0) as kernel:
        assert log.read()["xids"] == []
        record = b"4,1,0,-;NVRM: Xid (PCI:0000:01:00): 48, a double bit error\n"
        writing = threading.Timer(0.05, kernel.write, [record])
        writing.start()
        assert (log.wait(wakeup, 3600), log.has_news()) == (False, True)
        writing.join()
        wakeup.set()
        assert (log.wait(wakeup, 3600), log.has_news()) == (True, False)
        assert not log.wait(wakeup, 0)
    log.close()
