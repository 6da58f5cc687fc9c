"""A batch of lines, and what their shapes say about them."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter, getitem
from typing import Any, Self

from gpudeck.logs.columns import chosen, is_uniform
from gpudeck.logs.metrics.layouts import LineLayout, find_layout, stamp_layout
from gpudeck.logs.metrics.pairs import PairLayout, find_pairs
from gpudeck.logs.metrics.shapes import Memo

_NOWHERE = slice(0, 0)


class ShapedLines:
    """Lines of plain text, none of them empty. A time is None where the line has to give it.

    The `shapes` have kept their capitals, so that they spell most names as the lines do.
    """

    def __init__(self, texts: list[str], shapes: list[str], times: list[float | None]) -> None:
        self.texts = texts
        self.shapes = shapes
        self.times = times
        self.distinct_shapes = set(shapes)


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
    """Lines that hold figures, each with its form."""

    def __init__(self, texts: list[str], forms: list[LineForm], times: list[float | None]) -> None:
        self.texts = texts
        self.forms = forms
        self.times = times
        self.distinct_forms = list(set(forms))

    @classmethod
    def among(cls, lines: ShapedLines, with_pairs: bool) -> Self:
        known = _FORMS_WITH_PAIRS if with_pairs else _FORMS
        found = {shape: known[shape] for shape in lines.distinct_shapes}
        forms: list[Any] = list(map(found.__getitem__, lines.shapes))
        if all(found.values()):
            return cls(lines.texts, forms, lines.times)
        return cls(chosen(lines.texts, forms), chosen(forms, forms), chosen(lines.times, forms))

    def where(self, wanted: Sequence[object]) -> Self:
        return type(self)(
            chosen(self.texts, wanted), chosen(self.forms, wanted), chosen(self.times, wanted)
        )

    def have(self, attribute: str) -> bool:
        """Whether any line's form has an attribute set, such as `layout.loss`."""
        return any(map(attrgetter(attribute), self.distinct_forms))

    def all_have(self, attribute: str) -> bool:
        return all(map(attrgetter(attribute), self.distinct_forms))

    def each(self, attribute: str) -> list[Any]:
        """Return an attribute of each line's form."""
        return self._spread(list(map(attrgetter(attribute), self.distinct_forms)))

    def cut(self, attribute: str) -> list[str]:
        """Return each line's text at a place of its form, or "" where it has no such place."""
        return self.cut_at(list(map(attrgetter(attribute), self.distinct_forms)))

    def cut_at(self, places: Sequence[slice | None]) -> list[str]:
        """As `cut`, given a place for each of the `distinct_forms`."""
        return list(map(getitem, self.texts, self._spread([each or _NOWHERE for each in places])))

    def read(self, attribute: str, reader: Callable[[list[str]], list[Any]]) -> list[Any]:
        """Return what `reader` makes of the texts at a place, and None for a line without it."""
        if not self.have(attribute):
            return [None] * len(self.texts)
        cells = self.cut(attribute)
        if self.all_have(attribute):
            return reader(cells)
        figures = iter(reader(list(filter(None, cells))))
        return [next(figures) if cell else None for cell in cells]

    def _spread(self, values: list[Any]) -> list[Any]:
        """Turn a value for each of the `distinct_forms` into one for each line."""
        if is_uniform(values):
            return values[:1] * len(self.forms)
        of_form = dict(zip(self.distinct_forms, values, strict=True))
        return list(map(of_form.__getitem__, self.forms))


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
