"""gpudeck metrics."""

import json
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryFile

from typer import TyperException

from gpudeck.logs.columns import PointColumns, SeriesColumns, in_batches
from gpudeck.logs.json_columns import as_strict_json
from gpudeck.logs.metric_files.spool import SeriesSpool
from gpudeck.logs.metric_files.whole_file import AS_WRITTEN, WholeFile
from gpudeck.logs.metrics.printed import FROM_TIMESTAMPS
from gpudeck.model.log_line import Unit
from gpudeck.model.series import MAX_TAGS
from gpudeck.model.wording import figure

TOO_MANY = f"Only the first {MAX_TAGS:,} series are kept."
# Scripts rely on these names: add keys freely, and never rename or remove one.
POINT_KEYS = ("time", "step", "rate", "unit", "loss")


def metrics_of_run(reference: str, timeout_s: float, as_json: bool) -> None:
    # These load the services, which takes longer than reading most files.
    from gpudeck.cli.run_text import warn_if_out_of_date
    from gpudeck.cli.session import open_deck

    with open_deck() as deck:
        run = deck.jobs.current(reference, timeout_s)
        curve = deck.jobs.output.curve(run)
        series = deck.jobs.output.series(run)
    warn_if_out_of_date(run)
    spool = SeriesSpool(BytesIO(), max_tags=len(series))
    for name, values in series.items():
        for batch in in_batches(values):
            spool.extend(SeriesColumns.of(batch)._replace(tag=name))
    _print_figures(map(PointColumns.of, in_batches(curve.points)), curve.method, spool, as_json)
    if len(series) >= MAX_TAGS:
        print(TOO_MANY, file=sys.stderr)


def metrics_of_file(path: Path, as_json: bool) -> None:
    with _reading(path), path.open("rb") as stream, TemporaryFile() as scratch:
        spool = SeriesSpool(scratch)
        file = WholeFile(stream, path.name, path.stat().st_mtime, spool, printed_series=as_json)
        if file.is_damaged and file.method == AS_WRITTEN and not spool.counts:
            raise TyperException(f"{path} is damaged, and no figures can be read from it.")
        _print_figures(file.points, file.method, spool, as_json)
    if file.is_damaged:
        print(f"{path} is damaged, so some figures are missing.", file=sys.stderr)
    if spool.is_full:
        print(TOO_MANY, file=sys.stderr)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # This is of the output, as under `| head`.
        raise
    except OSError as error:
        raise TyperException(f"{path} cannot be read: {error.strerror}.") from None


def _print_figures(
    batches: Iterable[PointColumns], method: str, spool: SeriesSpool, as_json: bool
) -> None:
    """There may be millions, so they are printed as they come. `spool` may fill meanwhile."""
    if as_json:
        columns = ((p.times, p.steps, p.rates, p.units, p.losses) for p in batches if p.size)
        print('{"points": ', end="")
        _print_array(spool.writer.objects(POINT_KEYS, each) for each in columns)
        print(f', "method": {json.dumps(method)}, "series": {{', end="")
        for number, name in enumerate(spool.counts):
            print(", " if number else "", json.dumps(name), ": ", sep="", end="")
            _print_array(spool.objects(name))
        print("}}", flush=True)
    else:
        _print_table(batches, method)
        _print_last_values(spool)


def _print_array(pieces: Iterable[str]) -> None:
    print("[", end="")
    for number, objects in enumerate(pieces):
        print("," if number else "", as_strict_json(objects), sep="", end="")
    print("]", end="")


def _print_last_values(spool: SeriesSpool) -> None:
    if spool.counts:
        print(f"\n{'VALUES':>8}  {'LAST STEP':>9}  {'LAST':>9}  SERIES")
    for name, count in spool.counts.items():
        last = spool.last[name]
        step = "" if last.step is None else last.step
        print(f"{count:>8}  {step:>9}  {figure(last.value):>9}  {name}")


def _print_table(batches: Iterable[PointColumns], method: str) -> None:
    print(f"{'TIME':8}  {'STEP':>9}  {'LOSS':>9}  RATE")
    for points in batches:
        rows = map(_row, points.times, points.steps, points.losses, points.rates, points.units)
        print("".join(rows), end="")
    if method == FROM_TIMESTAMPS:
        print(f"The log prints no rate. These are worked out {method}.", file=sys.stderr)


def _row(
    moment: float | None,
    step: int | None,
    loss: float | None,
    rate: float | None,
    unit: Unit | None,
) -> str:
    when = _time_of_day(int(moment)) if moment else ""
    count = "" if step is None else step
    return f"{when:8}  {count:>9}  {figure(loss):>9}  {figure(rate)} {unit or ''}\n"


@lru_cache(maxsize=1)
def _time_of_day(second: int) -> str:
    return time.strftime("%H:%M:%S", time.localtime(second))
