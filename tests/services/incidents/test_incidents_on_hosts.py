"""Incidents of real hosts, through sshd and the probe."""

import signal
import subprocess
import sys
import time

import pytest

from gpudeck.checks.blackout import all_hosts_silent
from gpudeck.model.incident import HostSpan, Incident, SpanState
from gpudeck.model.usage import DAY_S
from gpudeck.services.deck import Deck
from tests.lab import Gpu, Scenario
from tests.lab.processes import wait_until

CAUSES = ("host-offline", "gpu-hardware")
DROP_ALL = "table inet cut { chain in { type filter hook input priority 0; policy drop; }; }"


def listed(deck):
    """The lab's hosts also have this computer's own problems, such as a full disk."""
    found = deck.incidents.between(0, time.time())[::-1]
    return [(e.finding.cause, e.until is not None) for e in found if e.finding.cause in CAUSES]


def watch(deck, count):
    deck.keep_current()
    wait_until(lambda: sum(s.examined for s in deck.monitor.statuses()) == count, "hosts")


def test_windows_and_a_command_keep_each_problem_once(hosts, gpudeck):
    with Deck.open() as window, Deck.open() as other:
        watch(window, 2)
        watch(other, 2)
        hosts[0].set_scenario(Scenario(gpus=(Gpu(), Gpu(lost=True))))
        hosts[1].stop()
        both_open = [("gpu-hardware", False), ("host-offline", False)]
        wait_until(lambda: sorted(listed(window)) == both_open, "both incidents")
        hosts[1].start()
        for deck in (window, other):  # Each reconnects in its own time, and reports until then.
            wait_until(lambda d=deck: d.health_poller.fleet.hosts["ws02"].status.examined, "ws02")
        wait_until(lambda: ("host-offline", True) in listed(window), "the outage's end")
    hosts[0].set_scenario(Scenario(gpus=(Gpu(), Gpu())))
    gpudeck("check", "ws01")
    document = gpudeck.json("incidents", "--days", "1")
    found = [each for each in document["incidents"] if each["cause"] in CAUSES]
    gpu, outage = sorted(found, key=lambda each: each["hosts"])
    assert (gpu["hosts"], gpu["end_seen"], gpu["occurrences"]) == (["ws01"], False, 1)
    assert gpu["since"] < gpu["last_seen"] < gpu["until"]
    assert (outage["hosts"], outage["end_seen"], outage["occurrences"]) == (["ws02"], True, 1)
    first, second = document["hosts"]
    assert first["availability"] == 1
    assert second["down_s"] == pytest.approx(outage["until"] - outage["since"], abs=2)
    assert second["up_s"] + second["down_s"] + second["unwatched_s"] == pytest.approx(DAY_S)
    assert "Nobody watched for 23 h" in gpudeck("incidents", "--days", "1").out


@pytest.mark.parametrize(("setting", "kept"), [("usage_days = 5", 1), ("usage_days = 'x'", 2)])
def test_old_incidents_are_pruned_unless_the_setting_is_unreadable(home, setting, kept):
    home.write("settings.toml", setting)
    now = time.time()
    with Deck.open() as deck:
        for start in (now - 6 * DAY_S, now - 4 * DAY_S):
            deck.incidents.store.add([Incident(all_hosts_silent(["a"]), start, start, start + 9)])
            deck.incidents.spans.add([HostSpan("a", SpanState.UP, start, start + 9)])
        deck.health.check([])
        assert len(listed(deck)) == kept
        assert deck.incidents.availability(0, now)["a"].up_s == pytest.approx(9 * kept)


@pytest.mark.slow_engine
@pytest.mark.timeout(400)
@pytest.mark.parametrize("mishap", ["sleep", "no network", "dead switch"])
def test_what_a_recorder_cannot_see_is_not_downtime(namespace_lab, home, mishap):
    hosts = [namespace_lab.add_namespace_host(name) for name in ("ws01", "ws02")]
    home.hosts("ws01", "ws02", ws02={"system_ssh": True})
    route = subprocess.check_output(["ip", "route"], text=True).split()[:3]

    def up_s():
        return min(each.up_s for each in deck.incidents.availability(0, time.time()).values())

    command = [sys.executable, "-m", "gpudeck", "record"]
    with Deck.open() as deck, subprocess.Popen(command) as recorder:
        try:
            wait_until(up_s, "the recorder")
            if mishap == "sleep":
                recorder.send_signal(signal.SIGSTOP)
            elif mishap == "no network":
                subprocess.check_call(["ip", "link", "set", route[2], "down"])
            for host in hosts if mishap == "dead switch" else ():
                host.firewall(DROP_ALL)
            time.sleep(45)
            before_s = up_s()
            recorder.send_signal(signal.SIGCONT)
            subprocess.check_call(["ip", "link", "set", route[2], "up"])
            for host in hosts:
                host.firewall("flush ruleset")
            wait_until(lambda: up_s() > before_s + 15, "the hosts' return", 120)
        finally:
            recorder.send_signal(signal.SIGCONT)
            recorder.terminate()
        assert listed(deck) == ([("host-offline", True)] if mishap == "dead switch" else [])
        spans = deck.incidents.spans.between(0, time.time())
        period = spans[0].since, spans[-1].until
        for each in deck.incidents.availability(*period).values():
            assert each.down_s == 0
            assert each.unwatched_s > 35
