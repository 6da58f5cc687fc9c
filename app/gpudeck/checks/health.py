"""Every check that needs no job: of each host, and between hosts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from gpudeck.checks.connection import check_connections
from gpudeck.checks.cuda import check_default_toolkit
from gpudeck.checks.driver import check_driver, check_driver_installed, check_gpu_errors
from gpudeck.checks.fabric import check_fabric
from gpudeck.checks.hardware import check_gpu_count, check_gpu_modes, check_gpus_sound
from gpudeck.checks.holding import check_held_idle
from gpudeck.checks.interfaces import check_hostname
from gpudeck.checks.pcie import LOADED_PCT, MAX_LANES
from gpudeck.checks.sharing import check_drain, check_reservations
from gpudeck.checks.skew import check_driver_skew, check_toolkit_skew
from gpudeck.checks.slow_driver import check_slow_driver
from gpudeck.checks.storage import check_disks, check_mounts
from gpudeck.checks.system import (
    check_clocks,
    check_memory,
    check_oom_kills,
    check_what_was_unread,
)
from gpudeck.checks.toolkits import check_toolkits
from gpudeck.checks.upgrades import check_auto_upgrades, check_boot_disk, check_next_boot
from gpudeck.checks.xids import with_stored_xids
from gpudeck.model.finding import Finding, Severity, ranked
from gpudeck.model.health import HealthHistory
from gpudeck.model.settings import DEFAULTS, Settings
from gpudeck.model.status import HostStatus, Node

HOST_CHECKS = (
    check_driver, check_driver_installed, check_gpu_errors, check_slow_driver, check_gpu_modes,
    check_next_boot, check_boot_disk, check_default_toolkit, check_toolkits, check_oom_kills,
)  # fmt: skip
HISTORY_CHECKS = (check_gpu_count, check_gpus_sound)
FLEET_CHECKS = (
    check_fabric, check_auto_upgrades, check_what_was_unread, check_driver_skew,
    check_toolkit_skew,
)  # fmt: skip


def node_of(status: HostStatus, history: HealthHistory, settings: Settings) -> Node | None:
    """Return an online host as the checks see it, with its stored Xids and the settings."""
    if (node := Node.of(status)) is None:
        return None
    if settings.desktop_programs:
        node = replace(node, desktop_programs=settings.desktop_programs)
    return with_stored_xids(node, history)


class CheckedHost(NamedTuple):
    """An online host, with what `check_host` has found on it."""

    node: Node
    findings: list[Finding]


def check_health(
    statuses: Iterable[HostStatus],
    history: HealthHistory | None = None,
    settings: Settings = DEFAULTS,
) -> tuple[Finding, ...]:
    watched = [status for status in statuses if not status.host.maintenance]
    history = history or HealthHistory()
    has_peers = has_several_workers(watched)
    checked = {
        status.name: CheckedHost(node, check_host(status, node, history, settings, has_peers))
        for status in watched
        if (node := node_of(status, history, settings))
    }
    return check_fleet(watched, checked, settings)


def has_several_workers(watched: Iterable[HostStatus]) -> bool:
    return sum(not status.is_login_node for status in watched) > 1


def check_host(
    status: HostStatus, node: Node, history: HealthHistory, settings: Settings, has_peers: bool
) -> list[Finding]:
    """Run the checks of one host, except for those of its RAM and disks, which change too often."""
    findings = []
    # No job runs on a login node, so its driver, toolkits and network are of no concern.
    if not status.is_login_node:
        findings += [finding for check in HOST_CHECKS for finding in check(node)]
        findings += check_hostname(node, Severity.WARNING if has_peers else Severity.INFO)
    findings += (finding for check in HISTORY_CHECKS for finding in check(node, history))
    findings += check_held_idle(node, history, settings) + check_reservations(node)
    return findings + (check_drain(node) if status.examined else [])


def load_thresholds(node: Node, settings: Settings) -> list[int]:
    """List, in order, the loads at which `check_host` may judge a GPU with processes otherwise."""
    has_narrow_link = any(0 < gpu.link_width < MAX_LANES for gpu in node.sample.gpus)
    return sorted([1, settings.idle_below_pct, *([LOADED_PCT] if has_narrow_link else [])])


def check_fleet(
    watched: Sequence[HostStatus], checked: Mapping[str, CheckedHost], settings: Settings
) -> tuple[Finding, ...]:
    """Add to the hosts' own findings those about connections, RAM, disks and hosts together."""
    findings = check_connections(watched)
    nodes = []
    workers = []
    for status in watched:
        if (host := checked.get(status.name)) and status.split:
            node = host.node
            latest = Node(
                node.host, node.facts, status.split.rest, node.vitals, status.clock_offset_s
            )
            findings += host.findings + check_memory(latest) + check_disks(latest, settings)
            nodes.append(latest)
            if not status.is_login_node:
                workers.append(node)
    findings += check_mounts(nodes, settings) + check_clocks(nodes, settings)
    findings += (finding for check in FLEET_CHECKS for finding in check(workers))
    return ranked(findings)
