"""A judgement that is kept is the one that judging anew would give."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from gpudeck.checks.health import check_fleet, check_health
from gpudeck.model.health import HealthHistory
from gpudeck.model.sample import Disk
from gpudeck.model.settings import DEFAULTS
from gpudeck.model.split_sample import SplitSample
from gpudeck.model.usage import Hold
from gpudeck.rules.throttling import SOFTWARE_THERMAL
from gpudeck.services.fleet.state import gather
from gpudeck.services.health import host_judge
from tests.builders import BUSY, node, online, reading

DESKTOP = {"graphics": [{"pid": 9, "command": "Xorg", "memory_mib": 200}]}
GPUS = {
    "taken": BUSY,
    "held": BUSY,
    "hot": BUSY | {"throttle_bits": SOFTWARE_THERMAL},
    "narrow": BUSY | {"pcie_width": 8, "pcie_max_width": 16},
    "vacant": {},
    "desktop": DESKTOP,
}
HELD = HealthHistory(holds={("ws01", "GPU-ws01-0"): Hold(frozenset({"7@None"}), -9000, 9000)})


def with_readings(status, gauges, **changes):
    split = SplitSample(status.split.rest.with_changes(changes), (gauges,), ())
    return status.with_changes({"split": split})


def outcome(findings, health):
    return [(each.code, each.severity) for each in findings], health.availability, set(health.holds)


@pytest.mark.parametrize("kind", GPUS)
def test_changing_gauges_give_what_fresh_checks_give(kind, monkeypatch):
    monkeypatch.setattr(host_judge, "KEPT_S", 600)
    rng, judge = random.Random(0), host_judge.HostJudge()
    history = HELD if kind == "held" else HealthHistory()
    status = online(reading(node(gpus=[GPUS[kind]]), memory_total_mib=1000))
    outcomes, judged = set(), Counter()
    for second in range(400):
        load_pct = rng.choice([None, 0, 1, 4, 5, 9, 10, 39, 49, 50, 59, 60, 100, 100, 100])
        gauges = load_pct, rng.choice([0, 0, 0, 300, 3000]), 80, 99.5, 1000, 1000, 50
        disk = Disk(mount="/", total_gib=500, free_gib=rng.choice([0, 400]))
        status = with_readings(
            status, gauges, time=second, disks=(disk,), memory_used_mib=rng.choice([9, 999])
        )
        (kept,) = judge.judge([status], history, DEFAULTS).values()
        found = check_fleet([status], {"ws01": kept.checked}, DEFAULTS)
        fresh = gather([status], (), history).hosts["ws01"]
        assert outcome(found, kept.health) == outcome(check_health([status], history), fresh)
        outcomes.add((*(each.code for each in kept.checked.findings), *fresh.uses))
        judged[kept.checked.node.sample.time] += 1
    assert len(outcomes) > 1 or kind == "taken"
    assert len(judged) < 400


def test_any_other_change_is_judged_at_once_and_all_is_judged_again_in_time(monkeypatch):
    monkeypatch.setattr(host_judge, "KEPT_S", 600)
    judge, history, status = host_judge.HostJudge(), HealthHistory(), online(node())

    def judged(status):
        return judge.judge([status], history, DEFAULTS)["ws01"]

    first = judged(status)
    assert judged(status) is first
    lost = judged(online(node(gpus=[{"error": "lost"}, {}])).with_changes({"host": status.host}))
    assert [each.code for each in lost.checked.findings] == ["gpu-error"]
    drained = replace(status, host=status.host.model_copy(update={"drained": True}))
    kept = judged(drained)
    assert not kept.health.takes_a_job
    monkeypatch.setattr(host_judge, "KEPT_S", 0)
    assert judged(drained) is not kept
