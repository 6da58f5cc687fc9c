"""gpudeck jobs, logs, metrics and stop."""

import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from gpudeck.cli import documents
from gpudeck.cli.session import UsageError, open_deck
from gpudeck.cli.text import print_findings, print_table
from gpudeck.logs.diagnosis import diagnose
from gpudeck.logs.points import parse_point
from gpudeck.logs.records import plain_lines
from gpudeck.model.finding import Finding
from gpudeck.model.run import LogLine, Point, Run
from gpudeck.model.wording import figure
from gpudeck.services.deck import Deck
from gpudeck.services.explaining import explain
from gpudeck.services.figures import FigureReader


def show(timeout_s: float, as_json: bool) -> None:
    with open_deck() as deck:
        deck.jobs.catch_up(deck.jobs.all(), timeout_s)
        runs, now = deck.jobs.all(), time.time()
    if as_json:
        documents.print_json(runs=[documents.of_run(run) for run in runs])
    else:
        rows = (
            (
                r.id,
                r.title,
                r.state(now),
                _clock(r.started, "%b %d %H:%M"),
                " ".join(r.hosts),
                r.detail,
            )
            for r in runs
        )
        print_table(("ID", "RUN", "STATE", "STARTED", "HOSTS", "DETAIL"), rows)


def logs(reference: str, follow: bool, timeout_s: float, as_json: bool) -> None:
    with open_deck() as deck:
        last_line = 0
        for run in deck.jobs.follow(deck.jobs.get(reference).id, timeout_s):
            if not as_json:
                last_line = print_new_lines(deck, run.id, last_line)
            if not follow:
                break
        _warn_if_out_of_date(run)
        if as_json:
            lines = (line for _, line in deck.jobs.store.lines(run.id))
            documents.print_json(
                lines=[{**line._asdict(), "redrawn": bool(line.redrawn)} for line in lines]
            )


def print_new_lines(deck: Deck, run_id: str, after: int) -> int:
    """Print the lines past the id `after`, and return the last one's id."""
    for line_id, line in deck.jobs.store.lines(run_id, after):
        print(line.as_text())
        after = line_id
    sys.stdout.flush()
    return after


def metrics_of_run(reference: str, timeout_s: float, as_json: bool) -> None:
    with open_deck() as deck:
        deck.jobs.catch_up([deck.jobs.get(reference)], timeout_s)
        run = deck.jobs.get(reference)
        curve = FigureReader(deck.jobs.store, run).read().curve
    _warn_if_out_of_date(run)
    _print_points(curve.points, as_json, curve.method)


def metrics_of_file(path: Path, as_json: bool) -> None:
    _print_points(list(filter(None, map(parse_point, _lines_of(path)))), as_json, "as printed")


def causes_of(reference: str, timeout_s: float) -> list[Finding]:
    with open_deck() as deck:
        deck.jobs.catch_up([deck.jobs.get(reference)], timeout_s)
        _warn_if_out_of_date(run := deck.jobs.get(reference))
        return explain(deck.jobs.store, run)


def causes_in_file(path: Path) -> list[Finding]:
    return diagnose(LogLine(0, "", 0, text) for text in _lines_of(path))


def show_causes(findings: list[Finding], as_json: bool) -> None:
    if as_json:
        documents.print_json(findings=[documents.of_finding(each) for each in findings])
    elif findings:
        print_findings(findings)
    else:
        print("No known failure shows in it.")


def _lines_of(path: Path) -> Iterator[str]:
    try:
        with path.open("rb") as stream:
            yield from plain_lines(stream)
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None


def stop(reference: str, timeout_s: float, as_json: bool) -> int:
    with open_deck() as deck:
        run = deck.jobs.stop(deck.jobs.get(reference).id, timeout_s)
    if as_json:
        documents.print_json(run=documents.of_run(run))
    else:
        print_state(run)
    return 0 if run.finished else 1


def print_state(run: Run) -> None:
    detail = f" ({run.detail})" if run.detail else ""
    print(f"{run.id}  {run.title}: {run.state(time.time())}{detail}")


def _warn_if_out_of_date(run: Run) -> None:
    if not all(part.finished or part.in_contact for part in run.parts):
        print(f"gpudeck: {run.detail}, so there may be more.", file=sys.stderr)


def _print_points(points: Iterable[Point], as_json: bool, method: str) -> None:
    if as_json:
        documents.print_json(points=[documents.of_point(point) for point in points], method=method)
        return
    print(f"{'TIME':8}  {'STEP':>9}  {'LOSS':>9}  RATE")
    for point in points:
        when = _clock(point.time, "%H:%M:%S") if point.time else ""
        step = "" if point.step is None else point.step
        print(
            f"{when:8}  {step:>9}  {figure(point.loss):>9}  {figure(point.rate)} {point.unit or ''}"
        )


def _clock(moment: float, layout: str) -> str:
    return time.strftime(layout, time.localtime(moment))
