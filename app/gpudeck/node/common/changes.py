"""Reduces readings to those that differ from the ones before.

Changes have the keys of the readings, and their `gpus` maps a GPU's place to its own changes.
"""

from typing import Optional

from .wire import Json


def find_changes(last: Json, readings: Json) -> Optional[Json]:
    """Return None if a reading or a GPU has come or gone. They must then be sent whole."""
    changes = _changed_values(last, readings)
    if changes is None or "gpus" not in changes:
        return changes
    if len(last["gpus"]) != len(readings["gpus"]):
        return None
    changes["gpus"] = {}
    for place, (before, gpu) in enumerate(zip(last["gpus"], readings["gpus"])):
        changed = _changed_values(before, gpu)
        if changed is None:
            return None
        if changed:
            changes["gpus"][place] = changed
    return changes


def apply_changes(readings: Json, changes: Json) -> None:
    for key, value in changes.items():
        if key == "gpus":
            for place, changed in value.items():
                readings["gpus"][place].update(changed)
        else:
            readings[key] = value


def _changed_values(before: Json, now: Json) -> Optional[Json]:
    if len(before) != len(now):
        return None
    try:
        return {key: value for key, value in now.items() if value != before[key]}
    except KeyError:
        return None
