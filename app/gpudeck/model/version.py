"""Dotted version numbers, which compare as numbers and not as text."""

import re
from typing import Annotated

from pydantic import AfterValidator

Version = tuple[int, ...]

_LEADING_VERSION = re.compile(r"[0-9]{1,9}(?:\.[0-9]{1,9}){0,3}")


def parse_version(text: str) -> Version:
    """Read the numbers at the start: "2.13.0+cpu" is (2, 13, 0). Without any, the result is ()."""
    match = _LEADING_VERSION.match(text)
    return tuple(map(int, match.group().split("."))) if match else ()


def format_version(version: Version) -> str:
    return ".".join(map(str, version))


def _numbers_only(text: str | None) -> str | None:
    match = _LEADING_VERSION.match(text or "")
    return match.group() if match else None


VersionText = Annotated[str | None, AfterValidator(_numbers_only)]
"""A version that a node reported: safe to parse, or None."""
