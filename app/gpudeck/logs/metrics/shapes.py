"""The shape of a line, and pieces of the patterns that are matched against shapes.

A shape is as long as its line. It has 0 for each digit, ? for each character outside ASCII, and
no capitals. Lines of one shape hold their figures in the same places, which are then found once.
"""

import re
from bisect import bisect
from collections.abc import Callable
from itertools import accumulate
from string import digits
from typing import TypeVar

from pydantic_core import SchemaValidator, core_schema

from gpudeck.logs.columns import is_uniform

DIGITS_AS_ZERO = bytes.maketrans(digits.encode(), b"0" * len(digits))
_Value = TypeVar("_Value")
# These convert a list of texts four times as fast as `float` and `int` do.
_FLOATS = SchemaValidator(core_schema.list_schema(core_schema.float_schema()))
_INTEGERS = SchemaValidator(core_schema.list_schema(core_schema.int_schema(), fail_fast=True))

# As in 1.200,5 and 0,4312. Three digits after the only comma are thousands, and 1,2,3 is a list.
_WITH_DECIMAL_COMMA = r"(?<!0,)(?:0{1,3}(?:\.000){1,6},0++|0++,(?!000(?!0))0++)(?![.,]0)"
_WITH_DECIMAL_POINT = r"(?:0{1,3}(?:[,_']000){1,6}(?!0)|0++)(?:\.0*+)?+|\.0++"
NUMBER = rf"(?<![\w.])(?>{_WITH_DECIMAL_COMMA}|{_WITH_DECIMAL_POINT})(?:e[-+]?0++)?+"
_DECIMAL_COMMA = re.compile(r"-?(?:0,\d+|[\d.]+\.\d+,\d+|\d+,(?!\d{3}(?!\d))\d+)(?:[eE].*)?")
_MAY_BE_DECIMAL_COMMA = re.compile(r",(?:(?![0-9]{3}(?![0-9]))|(?<=\.[0-9]{3},)|(?<=(?<![0-9])0,))")
# Eighteen digits fit a database's integer.
COUNT = r"(?<![0.])(?:0{1,3}(?:,000){1,5}|0{1,18})(?!0|[.,]0|e[-+]?0)"
_COUNT_SCALES = {"k": 1000, "m": 1_000_000}
ASSIGN = r"""["']?\s*+[:=]?\s*+["']?"""
TIME_UNIT = r"(?:[mu?]|milli)?s(?:ec(?:ond)?s?)?(?![a-z])"

# Decimals, bars and padding give a line many shapes, and their length decides nothing.
_RUN = re.compile(r"(\.0(?!00[.,]0)|\?\?|  )((?<=0)0+|(?<=\?)\?+|(?<= ) +)")
# So does an id, which would make every line a shape of its own.
_ID = re.compile(
    r"(?<![\w.])(?=[0e-]*+[a-df])[a-f0]{8}[a-f0-]*+(?![\w./])|(?:(?<=id=)|(?<=\b0x))[a-z0]{6,}+"
)


def shape_of(text: str) -> str:
    return shape_with_capitals(text).lower()


def shape_with_capitals(text: str) -> str:
    return in_ascii(text).translate(DIGITS_AS_ZERO).decode()


def in_ascii(text: str) -> bytes:
    """Return the text with a ? for each other character, so that all places stay as they were."""
    return text.replace("\N{NO-BREAK SPACE}", " ").encode("ascii", "replace")


class ShortShape:
    """A shape without the differences that decide nothing, so that more lines share it."""

    def __init__(self, shape: str) -> None:
        pieces = _RUN.split(_ID.sub(lambda found: "x" * len(found[0]), shape))
        tails = pieces[2::3]
        del pieces[2::3]
        self.text = "".join(pieces)
        self._cuts = list(accumulate(map(len, pieces)))[1::2]
        self._shifts = list(accumulate(map(len, tails), initial=0))

    def in_line(self, place: slice) -> slice:
        """Convert a place in the short shape to the place in the whole line."""
        start = place.start + self._shifts[bisect(self._cuts, place.start)]
        stop = place.stop + self._shifts[bisect(self._cuts, place.stop)]
        return slice(start, stop)


def read_number(text: str) -> float:
    """Read what `NUMBER` matched."""
    if "," not in text:
        return float(text.replace("'", ""))
    if _DECIMAL_COMMA.fullmatch(text):
        return float(text.replace(".", "").replace(",", "."))
    return float(text.replace(",", "").replace("'", ""))


def read_count(text: str) -> int:
    """Read what `COUNT` matched, or a rounded count such as 31K."""
    if text.isdigit():
        return int(text)
    if scale := _COUNT_SCALES.get(text[-1].lower()):
        return int(text[:-1]) * scale
    return int(text.replace(",", ""))


def read_numbers(texts: list[str]) -> list[float]:
    """Read many, as `read_number` does."""
    joined = "\n".join(texts)
    if "'" in joined or _MAY_BE_DECIMAL_COMMA.search(joined):
        return list(map(read_number, texts))
    return read_floats(joined.replace(",", "").split("\n") if "," in joined else texts)


def read_floats(texts: list[str]) -> list[float]:
    numbers: list[float] = _FLOATS.validate_python(texts)
    return numbers


def read_counts(texts: list[str]) -> list[int]:
    """Read many, as `read_count` does."""
    if len(texts) > 1 and is_uniform(texts):  # As a total is.
        return [read_count(texts[0])] * len(texts)
    try:
        counts: list[int] = _INTEGERS.validate_python(texts)
    except ValueError:
        return list(map(read_count, texts))
    return counts


def per_second(time_unit: str | None) -> float:
    """How many of the unit make a second."""
    return {"m": 1e3, "u": 1e6, "?": 1e6}.get((time_unit or "s")[0], 1.0)


class Memo(dict[str, _Value]):
    """A cache for a function of text. Its size is bounded however long the texts are."""

    _BUDGET_BYTES = 16 << 20
    _ENTRY_BYTES = 600

    def __init__(self, function: Callable[[str], _Value]) -> None:
        self._function = function
        self._bytes = 0

    def __missing__(self, text: str) -> _Value:
        if self._bytes > self._BUDGET_BYTES:
            self.clear()
            self._bytes = 0
        self._bytes += len(text) + self._ENTRY_BYTES
        value = self[text] = self._function(text)
        return value
