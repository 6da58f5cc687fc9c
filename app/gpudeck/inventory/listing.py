"""What every format's reader fills in."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from gpudeck.model.base import plain_text

MOST_HOSTS = 10_000
MOST_ROWS = 200_000
MOST_FAULTS = 10
TOO_MANY = f"This makes more than {MOST_HOSTS:,} hosts."
Colon = Literal["port", "slots"]


class BadList(Exception):
    """Nothing of the list may be imported. A fault without a line has line 0."""

    def __init__(self, *faults: tuple[int, str]) -> None:
        self.lines = [
            plain_text(f"Line {line}: {text}" if line else text)[:400] for line, text in faults
        ]
        super().__init__("\n".join(self.lines))


@dataclass(frozen=True)
class Source:
    """`is_own_config` says that it is the SSH config which the app connects by."""

    text: str
    path: Path | None = None
    is_own_config: bool = False


@dataclass(frozen=True)
class Row:
    """`keys` are a `Host`'s, not yet validated. With `by_address`, the list gave it no name."""

    line: int
    keys: Mapping[str, Any]
    by_address: bool = False


@dataclass
class Listing:
    """`colon` is the user's reading of `host:N`. `saw_colon` says that the list has such a row."""

    colon: Colon | None = None
    saw_colon: bool = False
    rows: list[Row] = field(default_factory=list)
    faults: list[tuple[int, str]] = field(default_factory=list)
    notes: dict[str, None] = field(default_factory=dict)
    _names: set[str] = field(default_factory=set)

    def add(self, line: int, keys: Mapping[str, Any], by_address: bool = False) -> None:
        given = {key: value for key, value in keys.items() if value not in (None, "", [])}
        self.rows.append(Row(line, given, by_address))
        self._names.add(str(given.get("name")).casefold())
        if len(self._names) > MOST_HOSTS or len(self.rows) > MOST_ROWS:
            raise BadList((line, TOO_MANY))

    def fault(self, line: int, text: str) -> None:
        self.faults.append((line, text))
        if len(self.faults) >= MOST_FAULTS:
            raise BadList(*self.faults, (0, "The rest was not checked."))

    def note(self, text: str) -> None:
        if len(self.notes) < MOST_FAULTS:
            self.notes[plain_text(text)[:400]] = None


def whole_number(text: str) -> int | str:
    """What is no number stays text, so that validation can name it."""
    return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else text
