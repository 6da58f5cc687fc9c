"""Reads the named values of a batch of lines, and sorts them by series."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, count
from operator import add, eq, itemgetter
from typing import Any

from gpudeck.logs.columns import SeriesColumns, chosen, has_gaps, is_uniform, picked
from gpudeck.logs.metrics.lines import FormedLines
from gpudeck.logs.metrics.pairs import PairLayout
from gpudeck.logs.metrics.shapes import read_counts, read_number, read_numbers

MAX_REMEMBERED_TAGS = 200
OnBar = dict[str, tuple[int | None, float]]
"""The step and value that each series last had on a progress bar."""
_Found = tuple[Sequence[int], list[float]]
"""Some rows of a batch, and the value that each has for one series."""


def read_series(
    lines: FormedLines,
    losses: list[Any],
    steps: list[int | None],
    earlier: list[int],
    on_bar: OnBar,
) -> Iterator[SeriesColumns]:
    """`losses` has each line's loss, `steps` the training's step, and `earlier` those before it."""
    if not lines.all_have("pairs") or lines.have("pairs.done"):
        wanted = list(map(_is_complete, lines.texts, lines.each("pairs")))
        lines = lines.where(wanted)
        losses = chosen(losses, wanted)
        steps = chosen(steps, wanted)
        earlier = chosen(earlier, wanted)
    steps = _whole_steps(lines, steps, earlier)
    on_bars = lines.have("layout.elapsed") and lines.each("is_bar")
    for tag, parts in _by_tag(lines, losses).items():
        rows, values = _in_order(parts)
        series = SeriesColumns(tag, picked(steps, rows), picked(lines.times, rows), values)
        if on_bars:
            series = _news(series, picked(on_bars, rows), on_bar)
        if series.values:
            yield series


def _is_complete(text: str, pairs: PairLayout | None) -> bool:
    """A validation's values are partial until its last batch. Some tools count those from zero."""
    if pairs and pairs.done and pairs.total:
        return read_number(text[pairs.done]) + 1 >= read_number(text[pairs.total])
    return pairs is not None


def _whole_steps(
    lines: FormedLines, steps: list[int | None], earlier: list[int]
) -> list[int | None]:
    if not lines.all_have("layout.step") and lines.have("pairs.step"):
        own = lines.read("pairs.step", read_counts)
        steps = [
            step if printed is None or is_followed else printed
            for step, printed, is_followed in zip(
                steps, own, lines.each("layout.step"), strict=True
            )
        ]
    if not any(earlier):
        return steps
    if not has_gaps(steps):
        return list(map(add, steps, earlier))
    return [
        None if step is None else step + more for step, more in zip(steps, earlier, strict=True)
    ]


def _by_tag(lines: FormedLines, losses: list[Any]) -> dict[str, list[_Found]]:
    found: dict[str, list[_Found]] = defaultdict(list)
    for tags, rows in _by_tags(lines).items():
        alike = lines if len(rows) == len(lines.texts) else lines.at(rows)
        loss_places = [form.layout.loss for form in alike.forms]
        pairs = [form.pairs.pairs for form in alike.forms if form.pairs]
        for number, tag in enumerate(tags):
            places = [each[number].value for each in pairs]
            is_loss = places == loss_places
            values = picked(losses, rows) if is_loss else read_numbers(alike.cut_at(places))
            found[tag].append((rows, values))
    return found


def _by_tags(lines: FormedLines) -> Mapping[tuple[str, ...], Sequence[int]]:
    """Group the rows that name the same values."""
    tags = lines.each("tags")
    if not lines.all_have("tags"):
        each_line = zip(tags, lines.each("pairs"), lines.texts, strict=True)
        tags = [known or pairs.tags_in(text) for known, pairs, text in each_line]
    if tags and is_uniform(tags):
        return {tags[0]: range(len(tags))}
    groups = defaultdict(list)
    for row, each in enumerate(tags):
        groups[each].append(row)
    return groups


def _in_order(parts: list[_Found]) -> _Found:
    if len(parts) == 1:
        return parts[0]
    merged = chain.from_iterable(zip(*part, strict=True) for part in parts)
    rows, values = zip(*sorted(merged, key=itemgetter(0)), strict=True)
    return rows, list(values)


def _news(series: SeriesColumns, is_bar: list[bool], on_bar: OnBar) -> SeriesColumns:
    """A bar repeats itself when it is redrawn, and shows a validation's result for an epoch."""
    tag, steps, times, values = series
    if tag not in on_bar and len(on_bar) >= MAX_REMEMBERED_TAGS:
        return series
    rows: Sequence[int] = range(len(values))
    if not all(is_bar) or not math.isfinite(sum(values)):
        rows = [row for row in rows if is_bar[row] and math.isfinite(values[row])]
    if not rows:
        return series
    last_step, last_value = on_bar.get(tag, (None, math.nan))
    on_bar[tag] = (steps[rows[-1]], values[rows[-1]])
    is_per_epoch = tag.startswith(("val", "eval", "test")) or tag.endswith("epoch")
    shown = picked(values, rows)
    at_steps = picked(steps, rows)
    stale = chosen(count(), map(eq, shown, chain([last_value], shown)))
    if not is_per_epoch:
        stale = [n for n in stale if at_steps[n] == (at_steps[n - 1] if n else last_step)]
    if not stale:
        return series
    news = [True] * len(values)
    for number in stale:
        news[rows[number]] = False
    return SeriesColumns(tag, chosen(steps, news), chosen(times, news), chosen(values, news))
