"""Rebuilds a sample from the readings that a probe says have changed.

A reading that is not named is unchanged. `gpus` maps a GPU's place in the list to its changes,
except for its gauges. Those come beside the changes, for all GPUs at once, and so does traffic.
"""

from typing import TYPE_CHECKING, Any

from typing_extensions import TypedDict

from gpudeck.model.base import Reported
from gpudeck.model.sample import Gpu, Sample
from gpudeck.model.split_sample import Flow, Gauges, SplitSample
from gpudeck.transport.stream import ConnectError


def _any_fields_of(model: type[Reported], **replaced: object) -> Any:
    """Return the type of a dict that has some of a model's fields, validated as in the model."""
    fields = {name: field.rebuild_annotation() for name, field in model.model_fields.items()}
    return TypedDict(f"{model.__name__}Changes", fields | replaced, total=False)  # type: ignore[operator]


if TYPE_CHECKING:
    SampleChanges = dict[str, Any]
else:
    SampleChanges = _any_fields_of(Sample, gpus=dict[int, _any_fields_of(Gpu)])


def apply_changes(
    last: SplitSample | None,
    changes: SampleChanges,
    gauges: tuple[Gauges, ...] | None,
    flows: tuple[Flow, ...] | None,
) -> SplitSample:
    """Return the next sample. Whatever has not changed is the same object as in the last one."""
    if last is None:
        raise _never_sent()
    if "gpus" in changes:
        changes = changes | {"gpus": _changed_gpus(last.rest.gpus, changes["gpus"])}
    if gauges is not None and len(gauges) != len(last.gauges):
        raise _never_sent()
    rest = last.rest.with_changes(changes)
    return SplitSample(rest, gauges or last.gauges, last.flows if flows is None else flows)


def _changed_gpus(gpus: tuple[Gpu, ...], by_place: dict[int, dict[str, object]]) -> tuple[Gpu, ...]:
    if not by_place.keys() <= set(range(len(gpus))):
        raise _never_sent()
    return tuple(
        gpu.with_changes(by_place[place]) if place in by_place else gpu
        for place, gpu in enumerate(gpus)
    )


def _never_sent() -> ConnectError:
    return ConnectError("It sent something unreadable (changes to readings that it never sent).")
