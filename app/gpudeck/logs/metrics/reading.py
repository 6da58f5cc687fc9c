"""Reads the figures of a run's lines, with its profile's own pattern if it has one."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pydantic import TypeAdapter

from gpudeck.logs.metrics.lines import ShapedLines
from gpudeck.logs.metrics.points import LONGEST_LINE, OwnPattern, parse_point
from gpudeck.logs.metrics.shapes import shape_with_capitals
from gpudeck.logs.metrics.stream import Context, StreamReader
from gpudeck.model.log_line import LogLine, Point, Unit
from gpudeck.model.masking import mask_text
from gpudeck.model.run_record import RunSettings
from gpudeck.model.series import SeriesPoint

LONGEST_EXAMPLE = 300
_CONTEXT = TypeAdapter(Context)


class ParsedOutput(NamedTuple):
    """The points found in some lines.

    `examples` has the first line of each source of rates, and under "" one without a rate.
    """

    points: list[Point]
    examples: dict[str, str]


class PrintedFigures(NamedTuple):
    """All that some lines of a process said. `context` is for reading the lines that follow.

    The values in `series` come series by series, each in the order of its lines.
    """

    points: list[Point]
    examples: dict[str, str]
    series: list[SeriesPoint]
    context: str


def read_figures(
    lines: Sequence[LogLine], settings: RunSettings, context: str = ""
) -> PrintedFigures:
    """Read the next lines of one process. `context` is what the call for the last ones returned."""
    series: list[SeriesPoint] = []
    reader = StreamReader(
        _CONTEXT.validate_json(context or "{}"), lambda columns: series.extend(columns.rows())
    )
    texts = [line.text[:LONGEST_LINE] for line in lines if line.text]
    times: list[float | None] = [line.time for line in lines if line.text]
    found: list[tuple[str, Point]] = []
    for read in reader.read([ShapedLines(texts, list(map(shape_with_capitals, texts)), times)]):
        found += zip(read.lines.texts, read.points.rows(), strict=True)
    if settings.metric_pattern:
        own = OwnPattern(settings.metric_pattern, Unit(settings.metric_unit))
        parsed = ((line.text, parse_point(line.text, line.time, own, True)) for line in lines)
        found = [(text, point) for text, point in parsed if point]
    found = [(text, point) for text, point in found if _has_figure(point)]
    points = [point for _, point in found]
    context = _CONTEXT.dump_json(reader.context).decode()
    return PrintedFigures(points, _examples(found), series, context)


def read_points(lines: list[LogLine], settings: RunSettings) -> ParsedOutput:
    """Read lines that stand alone."""
    figures = read_figures(lines, settings)
    return ParsedOutput(figures.points, figures.examples)


def _has_figure(point: Point) -> bool:
    return point.step is not None or point.rate is not None or point.loss is not None


def _examples(found: Iterable[tuple[str, Point]]) -> dict[str, str]:
    examples: dict[str, str] = {}
    for text, point in found:
        examples.setdefault("" if point.rate is None else point.source, text)
    return {name: mask_text(text.strip())[:LONGEST_EXAMPLE] for name, text in examples.items()}
