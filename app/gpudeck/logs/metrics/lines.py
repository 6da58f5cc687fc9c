"""A batch of lines, and what their shapes say about them."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from operator import attrgetter, getitem, itemgetter
from typing import Any, Self

from gpudeck.logs.columns import chosen, is_uniform, picked
from gpudeck.logs.metrics.layouts import LineLayout, find_layout, stamp_layout
from gpudeck.logs.metrics.pairs import PairLayout, find_pairs
from gpudeck.logs.metrics.shapes import Memo

_NOWHERE = slice(0, 0)


class ShapedLines:
    """Lines of plain text, none of them empty. A time is None where the line has to give it.

    The `shapes` have kept their capitals, so that they spell most names as the lines do. For each
    line, `shape_numbers` says which of the `distinct_shapes` it has.
    """

    def __init__(self, texts: list[str], shapes: list[str], times: list[float | None]) -> None:
        self.texts = texts
        self.shapes = shapes
        self.times = times
        numbers: dict[str, int] = defaultdict(count().__next__)
        self.shape_numbers = list(map(numbers.__getitem__, shapes))
        self.distinct_shapes = list(numbers)

    def where(self, wanted: Sequence[object]) -> "ShapedLines":
        return ShapedLines(
            chosen(self.texts, wanted), chosen(self.shapes, wanted), chosen(self.times, wanted)
        )


@dataclass(eq=False, slots=True)
class LineForm:
    """All that the lines of one shape have in common.

    Lines of one `kind` move the training's counter in the same way. A line that `may_precede_bar`
    is a dict without a step, such as Trainer prints above its bar. `tags` names the `pairs`, unless
    the shape hides a part of a name, as of `top1` and `top5`.
    """

    layout: LineLayout
    kind: str
    may_precede_bar: bool
    pairs: PairLayout | None = None
    tags: tuple[str, ...] | None = None

    @property
    def is_bar(self) -> bool:
        return self.layout.elapsed is not None


class FormedLines:
    """Lines that hold figures. For each, `form_numbers` says which of the `forms` it has."""

    def __init__(
        self,
        texts: list[str],
        times: list[float | None],
        forms: list[LineForm],
        form_numbers: list[int],
    ) -> None:
        self.texts = texts
        self.times = times
        self.forms = forms
        self._form_numbers = form_numbers

    @classmethod
    def among(cls, lines: ShapedLines, with_pairs: bool) -> Self:
        known = _FORMS_WITH_PAIRS if with_pairs else _FORMS
        forms: list[Any] = [known[shape] for shape in lines.distinct_shapes]
        every = cls(lines.texts, lines.times, forms, lines.shape_numbers)
        return every if all(forms) else every.where(map(forms.__getitem__, lines.shape_numbers))

    def at(self, rows: Sequence[int]) -> Self:
        old = picked(self._form_numbers, rows)
        new = dict(zip(set(old), count()))
        forms = [self.forms[number] for number in new]
        numbers = list(map(new.__getitem__, old))
        return type(self)(picked(self.texts, rows), picked(self.times, rows), forms, numbers)

    def where(self, wanted: Iterable[object]) -> Self:
        return self.at(chosen(count(), wanted))

    def followed_by(self, more: "FormedLines") -> Self:
        numbers = self._form_numbers + [len(self.forms) + each for each in more._form_numbers]
        return type(self)(
            self.texts + more.texts, self.times + more.times, self.forms + more.forms, numbers
        )

    def form_of(self, row: int) -> LineForm:
        return self.forms[self._form_numbers[row]]

    def have(self, attribute: str) -> bool:
        """Whether any line's form has an attribute set, such as `layout.loss`."""
        return any(map(attrgetter(attribute), self.forms))

    def all_have(self, attribute: str) -> bool:
        return all(map(attrgetter(attribute), self.forms))

    def each(self, attribute: str) -> list[Any]:
        """Return an attribute of each line's form."""
        values = list(map(attrgetter(attribute), self.forms))
        if is_uniform(values):
            return values[:1] * len(self.texts)
        return list(self._for_each_line(values))

    def cut(self, attribute: str) -> list[str]:
        """Return each line's text at a place of its form, or "" where it has no such place."""
        return self.cut_at(list(map(attrgetter(attribute), self.forms)))

    def cut_at(self, places: Sequence[slice | None]) -> list[str]:
        """As `cut`, given a place for each of the `forms`."""
        slices = [place or _NOWHERE for place in places]
        if len(slices) == 1:
            return list(map(itemgetter(slices[0]), self.texts))
        return list(map(getitem, self.texts, self._for_each_line(slices)))

    def read(self, attribute: str, reader: Callable[[list[str]], list[Any]]) -> list[Any]:
        """Return what `reader` makes of the texts at a place, and None for a line without it."""
        if not self.have(attribute):
            return [None] * len(self.texts)
        cells = self.cut(attribute)
        if self.all_have(attribute):
            return reader(cells)
        figures = iter(reader(list(filter(None, cells))))
        return [next(figures) if cell else None for cell in cells]

    @cached_property
    def _for_each_line(self) -> Callable[[list[Any]], Iterable[Any]]:
        """Turns a value for each of several `forms` into one for each line."""
        return itemgetter(*self._form_numbers)


def _find_form(with_capitals: str) -> LineForm | None:
    shape = with_capitals.lower()
    layout = find_layout(shape)
    return layout and _form(shape, layout)


def _find_form_with_pairs(with_capitals: str) -> LineForm | None:
    shape = with_capitals.lower()
    pairs = find_pairs(shape)
    if pairs is None:
        return _find_form(shape)
    form = _form(shape, find_layout(shape) or stamp_layout(shape))
    form.pairs = pairs
    tags = pairs.tags_in(with_capitals)
    if not any("0" in tag for tag in tags):
        form.tags = tags
    return form


def _form(shape: str, layout: LineLayout) -> LineForm:
    kind = sys.intern(f"{layout.source} {bool(layout.step)} {bool(layout.loss)}")
    return LineForm(layout, kind, may_precede_bar=shape.endswith("}") and not layout.step)


_FORMS = Memo(_find_form)
_FORMS_WITH_PAIRS = Memo(_find_form_with_pairs)
