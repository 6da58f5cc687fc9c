"""Rebuilds a whole sample from the readings that a probe says have changed.

A reading that is not named is unchanged. `gpus` maps a GPU's place in the list to its changes.
"""

from typing import TYPE_CHECKING, Any

from pydantic import NonNegativeInt
from typing_extensions import TypedDict

from gpudeck.model.base import Reported
from gpudeck.model.sample import Gpu, Sample
from gpudeck.transport.stream import ConnectError


def _any_fields_of(model: type[Reported], **replaced: object) -> Any:
    """Return the type of a dict that has some of a model's fields, validated as in the model."""
    fields = {name: field.rebuild_annotation() for name, field in model.model_fields.items()}
    return TypedDict(f"{model.__name__}Changes", fields | replaced, total=False)  # type: ignore[operator]


if TYPE_CHECKING:
    SampleChanges = dict[str, Any]
else:
    SampleChanges = _any_fields_of(Sample, gpus=dict[NonNegativeInt, _any_fields_of(Gpu)])


def apply_changes(last: Sample | None, changes: SampleChanges) -> Sample:
    """Return the next sample. Whatever has not changed is the same object as in the last one."""
    by_place = changes.get("gpus", {})
    if last is None or max(by_place, default=-1) >= len(last.gpus):
        raise ConnectError("It sent something unreadable (changes to readings that it never sent).")
    gpus = list(last.gpus)
    for place, readings in by_place.items():
        gpus[place] = gpus[place].with_changes(readings)
    return last.with_changes(changes | {"gpus": tuple(gpus)})
