"""The stored snapshot of a host, and the timeline events that its changes give."""

from functools import lru_cache

from gpudeck.checks.comparison import toolkit_list
from gpudeck.model.health import ChangeKind, KnownGpu, TimelineEvent
from gpudeck.model.sample import Gpu, NvmlState, Xid
from gpudeck.model.status import Node
from gpudeck.model.wording import counted
from gpudeck.rules.networks import outward_links
from gpudeck.store.health import HostSnapshot

BOOT = "boot"
STAMPS = "stamps"
FULL_SET = "gpus"
XIDS = "xids"
RESET = "reset"
LINK_WIDTHS = "link_widths"
MAX_XIDS = 100


def known_gpus(snapshot: HostSnapshot) -> tuple[KnownGpu, ...]:
    return tuple(KnownGpu(*each) for each in snapshot.get(FULL_SET, ()))


def stored_gpus(snapshot: HostSnapshot) -> tuple[Gpu, ...]:
    """Return a host's GPUs without readings. If one never answered, they have no names."""
    counted_gpus = [KnownGpu(None, None, None)] * int(snapshot.get(ChangeKind.GPUS.name, 0))
    return _without_readings(known_gpus(snapshot) or tuple(counted_gpus))


@lru_cache(maxsize=1024)
def _without_readings(known: tuple[KnownGpu, ...]) -> tuple[Gpu, ...]:
    return tuple(
        Gpu(index=index, uuid=each.uuid, name=each.name, bus=each.bus)
        for index, each in enumerate(known)
    )


def known_xids(snapshot: HostSnapshot) -> tuple[Xid, ...]:
    return tuple(map(Xid.model_validate, snapshot.get(XIDS, ())))


def update_snapshot(
    node: Node, now: float, old: HostSnapshot
) -> tuple[HostSnapshot, list[TimelineEvent]]:
    """Return a host's new snapshot, and the changes from the `old` one.

    That is `old` itself if nothing has changed, or if another process has stored a later state.
    """
    stamps = [node.facts.monotonic or 0.0, node.sample.monotonic]
    same_boot = old.get(BOOT) == node.facts.boot_id
    if same_boot and any(a < b for a, b in zip(stamps, old.get(STAMPS, ()), strict=False)):
        return old, []
    traits = {kind: text for kind, text in _traits(node).items() if text is not None}
    new = old | {kind.name: text for kind, text in traits.items()} | {BOOT: node.facts.boot_id}
    gpus = node.sample.gpus
    has_all = not any(gpu.error or gpu.waited_s for gpu in gpus)
    is_whole = node.sample.nvml is NvmlState.OK and has_all
    if is_whole and len(gpus) >= len(old.get(FULL_SET, ())):
        new[FULL_SET] = [[gpu.uuid, gpu.name, gpu.bus] for gpu in gpus]
    kept = known_xids(old) if same_boot else ()
    xids = {(xid.bus, xid.code): xid.model_dump() for xid in (*kept, *node.sample.xids)}
    new[XIDS] = list(xids.values())[-MAX_XIDS:]
    if is_whole:
        seen = old.get(LINK_WIDTHS, {})
        new[LINK_WIDTHS] = {g.link_key: max(g.link_width, seen.get(g.link_key, 0)) for g in gpus}
    if new == old:
        return old, []
    return new | {STAMPS: stamps}, _changes(node, now, old, traits)


def _changes(
    node: Node, now: float, old: HostSnapshot, traits: dict[ChangeKind, str]
) -> list[TimelineEvent]:
    if not old:
        parts = [counted(len(node.sample.gpus), "GPU"), f"kernel {node.facts.kernel or 'unknown'}"]
        if node.driver:
            parts.append(f"driver {node.driver}")
        return [TimelineEvent(now, node.name, ChangeKind.FIRST_SEEN, ", ".join(parts))]
    changes = []
    if old.get(BOOT) != node.facts.boot_id:
        booted = node.facts.booted and node.facts.booted + node.clock_offset_s
        changes.append(
            TimelineEvent(booted or now, node.name, ChangeKind.REBOOT, "The host started again.")
        )
    return changes + [
        TimelineEvent(now, node.name, kind, f"{old[kind.name]} → {text}")
        for kind, text in traits.items()
        if old.get(kind.name, text) != text
    ]


def _traits(node: Node) -> dict[ChangeKind, str | None]:
    """Return the facts that the timeline follows. None means that one cannot be read now."""
    facts = node.facts
    nvml = node.sample.nvml
    addresses = sorted(f"{link.interface.name} {link.address}" for link in outward_links(facts))
    # Toolkits on a mount that hangs are out of sight, not gone.
    sees_all = all(mount.state == "ok" for mount in node.vitals.mounts)
    is_absent = nvml in (NvmlState.NO_LIBRARY, NvmlState.DRIVER_NOT_LOADED)
    return {
        ChangeKind.OS: facts.os,
        ChangeKind.KERNEL: facts.kernel,
        ChangeKind.DRIVER: node.driver or ("not loaded" if is_absent else None),
        ChangeKind.LIBRARY: facts.driver_library,
        ChangeKind.TOOLKITS: (toolkit_list(node) or "none") if sees_all else None,
        ChangeKind.GPUS: str(len(node.sample.gpus)) if nvml is NvmlState.OK else None,
        ChangeKind.ADDRESSES: ", ".join(addresses) or "none",
    }
