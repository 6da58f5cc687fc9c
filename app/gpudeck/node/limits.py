"""Carries what `ulimit` and `umask` did in the setup lines over to the job's processes."""

import contextlib
import os
import resource

# Among an activation's variables: the umask, then each resource's soft and hard limit.
LIMITS_VARIABLE = "GPUDECK_LIMITS"


def apply_limits(text: str) -> None:
    if text:
        umask, *limits = map(int, text.split())
        os.umask(umask)
        for kind, pair in enumerate(zip(limits[::2], limits[1::2])):
            with contextlib.suppress(OSError, ValueError):
                resource.setrlimit(kind, pair)
