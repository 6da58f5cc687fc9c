"""Says why a run failed, from its log and from what preflight had found."""

from gpudeck.logs.diagnosis import diagnose, unknown_cause
from gpudeck.model.finding import Cause, Finding
from gpudeck.model.run import LogLine, Run
from gpudeck.store.runs import RunStore


def explain(store: RunStore, run: Run) -> list[Finding]:
    """The root cause comes first. What a run printed after it was told to stop is no failure."""
    lines = store.lines_by_time(run.id, until=run.stop_requested)
    if failure := run.first_failure:
        host, ended = failure.host, failure.ended or 0
        lines.append(LogLine(ended, host, 0, failure.reason))  # A crash may print nothing.
        # What the others print once they are being stopped comes last.
        lines.sort(key=lambda line: line.host != host and line.time > ended)
    found = diagnose(lines, run.world_size)
    errors = [each for each in found if each.cause is not Cause.NOT_SYNCHRONISED]
    if failure and not errors:
        found.insert(0, unknown_cause(failure.host, failure.reason))
    elif run.succeeded:
        found = [each for each in found if each not in errors]
    return found + [each for each in run.findings if each.cause is Cause.NOT_SYNCHRONISED]
