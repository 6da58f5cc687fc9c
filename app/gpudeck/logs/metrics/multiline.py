"""Joins the lines of a record that is printed with one value to a line."""

import re
from collections.abc import Iterable, Iterator

from gpudeck.logs.metrics.layouts import find_layout
from gpudeck.logs.metrics.lines import ShapedLines
from gpudeck.logs.metrics.pairs import find_pairs
from gpudeck.logs.metrics.points import LONGEST_LINE
from gpudeck.logs.metrics.shapes import Memo, shape_with_capitals

ShapedLine = tuple[str, str, float | None]
"""A line's text, its shape with capitals and its time. A tuple is quicker to make than a class."""

_PREFIX = r"(?:\[[\w,]+\](?:<std...>)?:)*+"
_WORDS = r"[a-z][\w/@.()%-]*+(?: [\w/@.()%-]++)*+"
_NAME = rf"(?P<name>{_WORDS})"
# OLMo indents its values. stable-baselines3 draws a table, in which "train/" begins a section.
_INDENTED = re.compile(rf"{_PREFIX}(?:\t|  )\s*+{_NAME} *+[:=] *+(?P<value>[^\s=]++)\s*$")
_TABLE_ROW = re.compile(rf"{_PREFIX} ?[|?] ++{_NAME} ++[|?] ++(?:(?P<value>[^\s|?]++) ++)?[|?]\s*$")
# How both begin, also where a ? stands for each byte of a table's border.
FIELD_START = rf"{_PREFIX}(?:(?:\t|  )[\t ]*+{_WORDS} *+[:=]| ?(?:\||\?{{1,4}}) ++{_WORDS} ++[|?])"
_FIRST_CHARACTERS = frozenset(" \t[|?")
# In a joined record, this marks where each name begins, since a name may have several words.
_NAME_MARK = "\t "


def join_records(batches: Iterable[ShapedLines]) -> Iterator[ShapedLines]:
    """Yield the batches with each record as one line of `name=value` pairs."""
    joiner = _Joiner()
    for lines in batches:
        if joiner.record or any(map(_field_of, lines.distinct_shapes)):
            yield _batch_of(joiner.join(zip(lines.texts, lines.shapes, lines.times, strict=True)))
        elif lines.texts:
            joiner.previous = (lines.texts[-1], lines.shapes[-1], None)
            yield lines
    if joiner.record:
        yield _batch_of([joiner.record.as_line()])


class _Joiner:
    """`record` is the one that is still open, and `previous` the last line outside a record."""

    def __init__(self) -> None:
        self.record: _Record | None = None
        self.previous: ShapedLine = ("", "", None)

    def join(self, lines: Iterable[ShapedLine]) -> Iterator[ShapedLine]:
        for line in lines:
            text, shape, time = line
            field = _field_of(shape)
            if field is None:
                if self.record:
                    yield self.record.as_line()
                    self.record = None
                self.previous = line
                yield line
                continue
            name = text[field[0]]
            value = text[field[1]]
            if self.record is None:
                self.record = _Record(_heading(self.previous), time)
            elif not self.record.has_room_for(name, value):
                yield self.record.as_line()
                self.record = _Record(self.record.heading, time)
            self.record.add(name, value)


class _Record:
    """The values read so far, and the line above them, which may hold their step and time."""

    def __init__(self, heading: str, time: float | None) -> None:
        self.heading = heading
        self._time = time
        self._section = ""
        self._pairs: dict[str, str] = {}
        self._length = len(heading)

    def has_room_for(self, name: str, value: str) -> bool:
        fits = self._length + self._length_of(name, value) <= LONGEST_LINE
        return fits and self._section + name not in self._pairs

    def add(self, name: str, value: str) -> None:
        if value:
            self._pairs[self._section + name] = value
            self._length += self._length_of(name, value)
        elif name.endswith("/"):
            self._section = name

    def as_line(self) -> ShapedLine:
        pairs = f",{_NAME_MARK}".join(f"{name}={value}" for name, value in self._pairs.items())
        text = f"{self.heading}{_NAME_MARK}{pairs}"[:LONGEST_LINE]
        return text, shape_with_capitals(text), self._time

    def _length_of(self, name: str, value: str) -> int:
        return len(f",{_NAME_MARK}{self._section}{name}={value}")


def _heading(line: ShapedLine) -> str:
    """A line with figures of its own is no heading, since they would be read twice."""
    text = line[0]
    shape = line[1].lower()
    layout = find_layout(shape)
    has_figures = (layout and (layout.loss or layout.rate)) or find_pairs(shape)
    return "" if has_figures or len(text) > LONGEST_LINE // 4 else text


def _batch_of(lines: Iterable[ShapedLine]) -> ShapedLines:
    rows = list(lines)
    return ShapedLines([r[0] for r in rows], [r[1] for r in rows], [r[2] for r in rows])


def _field_of(shape: str) -> tuple[slice, slice] | None:
    return _FIELDS[shape] if shape[:1] in _FIRST_CHARACTERS else None


def _find_field(with_capitals: str) -> tuple[slice, slice] | None:
    shape = with_capitals.lower()
    match = _INDENTED.match(shape) or _TABLE_ROW.match(shape)
    return match and (slice(*match.span("name")), slice(*match.span("value")))


_FIELDS = Memo(_find_field)
