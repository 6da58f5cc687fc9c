"""How CUDA reads CUDA_VISIBLE_DEVICES."""

import re
from collections.abc import Sequence

from gpudeck.model.profile import GpuChoice, HostJob
from gpudeck.model.sample import Gpu


def visible_indexes(value: str, gpus: Sequence[Gpu]) -> tuple[int, ...]:
    """Entries are indexes or starts of UUIDs. The first one that is neither ends the list."""
    indexes = []
    for entry in map(str.strip, value.split(",")):
        named = [gpu.index for gpu in gpus if entry and (gpu.uuid or "").startswith(entry)]
        if re.fullmatch("[0-9]{1,9}", entry):
            indexes.append(int(entry))
        elif len(named) == 1:
            indexes += named
        else:
            break
    return tuple(dict.fromkeys(indexes))


def own_indexes(part: HostJob, gpus: Sequence[Gpu]) -> tuple[int, ...] | None:
    """The GPUs that the user's own variable picks. None where it is unset, or names MIG slices."""
    value = part.own("CUDA_VISIBLE_DEVICES")
    return None if value is None or "MIG-" in value else visible_indexes(value, gpus)


def gpu_choice(part: HostJob, gpus: Sequence[Gpu]) -> GpuChoice:
    """The variable overrules `gpus`, since it is what the job will get."""
    return own_indexes(part, gpus) or part.gpus
