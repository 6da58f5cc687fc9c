from dataclasses import replace
from datetime import datetime

import pytest

from gpudeck.checks.holding import check_held_idle, holds_on
from gpudeck.model.finding import Severity
from gpudeck.model.health import HealthHistory, Mute
from gpudeck.model.processes import (
    ProcessColumn,
    ProcessQuery,
    column_text,
    exemption_key,
)
from gpudeck.model.queueing import parse_end_time
from gpudeck.model.settings import DEFAULTS
from gpudeck.model.status import HostState
from gpudeck.model.usage import Hold
from gpudeck.services.admin.full_commands import MAX_COMMAND_BYTES, parse_command
from gpudeck.services.admin.process_table import rows_of, why_unlisted
from tests.builders import node, online

HOUR = 3600
ANN = {"pid": 7, "started": 1, "user": "ann", "command": "python a.py", "start_time": -20 * HOUR}
BOB = {"pid": 8, "started": 2, "user": "bob", "command": "python b.py", "start_time": -HOUR}
HOLDS = {("ws01", "GPU-ws01-0"): Hold(frozenset({"7@1", "8@2"}), -9 * HOUR, 3 * HOUR)}


def host_with(*processes, load=0, **facts):
    return node(gpus=[{"utilization_pct": load, "processes": processes}], **facts)


def rows(status, holds=HOLDS, mutes=None):
    return list(rows_of(status, holds, mutes or {}, DEFAULTS, lambda _, p: (p.command, False), 0))


def exempting(host, place, until=HOUR):
    key = exemption_key(host.name, host.facts, host.sample.gpus[0].processes[place])
    return {key: Mute(until, "", Severity.WARNING, "gpu-held-idle", (host.name,))}


@pytest.mark.parametrize(
    ("process", "load", "holds", "expected"),
    [
        (ANN, 0, HOLDS, "9 h 00 min"),
        pytest.param(BOB, 0, HOLDS, "1 h 00 min", id="never-longer-than-it-has-run"),
        pytest.param(ANN, 80, HOLDS, "working", id="at-work-again"),
        pytest.param(ANN, None, HOLDS, "–", id="load-unknown"),
        pytest.param(ANN, 0, {}, "idle", id="nothing-recorded"),
        pytest.param(ANN | {"started": 5}, 0, HOLDS, "idle", id="pid-reused"),
    ],
)
def test_idle_time(process, load, holds, expected):
    [row] = rows(online(host_with(process, load=load)), holds)
    assert column_text(row, ProcessColumn.IDLE) == expected


def test_hosts_sort_naturally():
    statuses = (online(node(name, gpus=[{"processes": [ANN]}])) for name in ("ws10", "ws2"))
    listed = ProcessQuery().apply(row for status in statuses for row in rows(status))
    assert [row.host for row in listed] == ["ws2", "ws10"]


def test_what_a_host_hides_is_unknown_and_sorts_last_both_ways():
    listed = rows(online(host_with({"pid": 1}, ANN | {"cpu_pct": 0}, BOB | {"cpu_pct": 250})))
    amounts = ("command", "running", "memory", "cpu", "ram")
    assert {column_text(listed[0], ProcessColumn(each)) for each in amounts} == {"–"}
    for is_reversed, pids in ((False, [8, 7, 1]), (True, [7, 8, 1])):
        query = ProcessQuery("", ProcessColumn.CPU, is_reversed)
        assert [row.process.pid for row in query.apply(listed)] == pids


@pytest.mark.parametrize(
    ("search", "pids"),
    [
        ("", [7, 8]),
        ("ANN", [7]),
        ("ws01 b.py", [8]),
        ("trainer", [8]),
        ("ann b.py", []),
        (".*", []),
    ],
)
def test_search(search, pids):
    inside = BOB | {"user": "root", "container": {"engine": "docker", "name": "trainer"}}
    found = ProcessQuery(search).apply(rows(online(host_with(ANN, inside))))
    assert [row.process.pid for row in found] == pids


def test_a_host_that_is_lost_keeps_its_rows_as_stale():
    status = online(host_with(ANN))
    lost = replace(status, state=HostState.UNREACHABLE)
    assert [(row.is_stale, row.running_s) for row in rows(lost)] == [(True, 20 * HOUR)]
    assert (why_unlisted(status), why_unlisted(lost)) == ("", "unreachable")
    assert why_unlisted(online(node(gpus=[{}, {"processes": None}]))) == "no process list for GPU 1"


def test_an_exemption_covers_one_process_until_its_date():
    def holders(host, mutes):
        history = HealthHistory(holds=HOLDS, mutes=mutes)
        findings = check_held_idle(host, history)
        assert bool(holds_on(host, history, DEFAULTS)) == bool(findings)
        return [each.subject.partition(" by ")[2] for each in findings]

    host = host_with(ANN, BOB, boot_id="first")
    both = exempting(host, 0) | exempting(host, 1)
    assert holders(host, both) == []
    assert holders(host, exempting(host, 0)) == ["bob"]
    assert [row.is_held for row in rows(online(host), mutes=exempting(host, 0))] == [False, True]
    assert holders(host, exempting(host, 0, until=-1)) == ["ann and bob"]
    assert holders(host_with(ANN, BOB, boot_id="second"), both) == ["ann and bob"]


def test_the_end_of_an_exemption():
    now = datetime(2026, 3, 5, 12)
    assert parse_end_time("2026-03-05", now) == datetime(2026, 3, 5, 23, 59).timestamp()
    assert parse_end_time("2h", now) == now.timestamp() + 2 * HOUR
    for text, why in (("2026-03-04", "has passed"), ("soon", "not a time"), ("900d", "a year")):
        with pytest.raises(ValueError, match=why):
            parse_end_time(text, now)


@pytest.mark.parametrize(
    ("cmdline", "shown"),
    [
        (b"serve\0--password\0two words\0--port\08\0", "serve --password •••••• --port 8"),
        (b"sh\0-c\0serve --api-key abc\0", "sh -c serve --api-key ••••••"),
        (b"a\x1b[31m\0b\nc\0\xff\0\0\0", "a b c \ufffd"),
    ],
)
def test_a_whole_command_is_one_masked_line(cmdline, shown):
    assert parse_command(cmdline) == (shown, False)


def test_an_endless_command_is_known_to_be_cut():
    assert parse_command(b"x" * MAX_COMMAND_BYTES)[1]
