"""The order in which names are listed."""

import re
from functools import lru_cache


@lru_cache(maxsize=4096)
def natural_key(name: str) -> tuple[str, ...]:
    """Return a sort key by which ws2 comes before ws10."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return tuple(part.zfill(20) if part.isdigit() else part for part in parts)
