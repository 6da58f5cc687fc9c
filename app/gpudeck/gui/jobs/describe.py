"""The texts that the Jobs page shows for a run, in its heading and in its lists."""

import time
from collections.abc import Sequence
from datetime import date
from textwrap import shorten

from gpudeck.gui import marks
from gpudeck.gui.widgets.side_list import SideListRow
from gpudeck.model.masking import mask_text
from gpudeck.model.profile import Profile
from gpudeck.model.run import Run, in_waiting_order
from gpudeck.model.wording import counted, duration, moment, some

# The key of the row that stands for the rest of the waiting list. No run has it as its id.
MORE_WAITING = "more waiting"
WAITING_IN_SIGHT = 4
LONGEST_COMMAND = 600


def about(run: Run) -> str:
    began = moment(run.started)
    if not run.has_started:
        outcome = "" if run.is_queued or run.root_cause else run.detail
        return _joined(outcome, run.values_text, _slurm_job(run), f"queued {began}")
    if run.settings.is_adopted:
        began += " from another desktop"
    return _joined(
        "" if run.is_queued else run.detail,
        run.values_text,
        _retry(run),
        _slurm_job(run),
        _elapsed(run),
        counted(len(run.shares), "node" if run.slurm else "host"),
        f"started {began}",
    )


def command_text(profile: Profile, run: Run) -> str:
    """Write the command that a run has kept, with its values below it, and secrets masked."""
    texts = (mask_text(profile.command), run.values_text)
    return "\n".join(shorten(text, LONGEST_COMMAND, placeholder="…") for text in texts if text)


def run_rows(runs: Sequence[Run], search: str, selected: str | None) -> list[SideListRow]:
    """List the active runs, the first that wait, and then those that are over."""

    def matching(runs: Sequence[Run]) -> list[SideListRow]:
        rows = ((_row(run), run.sweep or "") for run in runs)
        return [r for r, sweep in rows if search in f"{r.title} {r.subtitle} {sweep}".lower()]

    waiting = matching(in_waiting_order(runs))
    shown = [row for n, row in enumerate(waiting) if n < WAITING_IN_SIGHT or row.key == selected]
    if hidden := len(waiting) - len(shown):
        more = f"{hidden:,} more"
        shown.append(SideListRow(MORE_WAITING, more, "Open the waiting list", section="Waiting"))
    active = matching([run for run in runs if not (run.is_over or run.is_queued)])
    in_slurm = matching([run for run in reversed(runs) if run.waits_in_slurm])
    return [*active, *in_slurm, *shown, *matching([run for run in runs if run.is_over])]


def waiting_rows(runs: Sequence[Run]) -> list[SideListRow]:
    """Describe runs that are in the order of the waiting list."""
    return [
        SideListRow(
            run.id,
            _joined(f"{place}.  {run.title}", run.values_text, _retry(run)),
            run.detail,
            marks.QUEUED,
            f"since {moment(run.waiting.since)}",
            f"Sweep {run.sweep}" if run.sweep else "Single runs",
        )
        for place, run in enumerate(runs, start=1)
        if run.waiting
    ]


def _row(run: Run) -> SideListRow:
    mark = marks.RUN_STATE[run.state(time.time())]
    values = run.values_text if run.sweep else ""
    if run.is_queued:
        subtitle = _joined(values, _retry(run), run.detail)
        section = "Waiting" if run.waiting else "Waiting in Slurm"
        return SideListRow(run.id, run.title, subtitle, mark, section=section)
    about = run.detail or (_elapsed(run) if run.is_over else ", ".join(run.machines))
    if run.root_cause:
        about = f"{some(run.root_cause.hosts, 2)}: {run.root_cause.title}".removeprefix(": ")
    elif run.warnings and not run.detail:
        about = run.warnings[0].title
        mark = marks.WARNING.saying(mark.word)
    subtitle = _joined(mark.word, values, about)
    if not run.is_over:
        return SideListRow(run.id, run.title, subtitle, mark, _elapsed(run), "Active")
    day = date.fromtimestamp(run.started)
    section = {0: "Today", 1: "Yesterday"}.get((date.today() - day).days, f"{day.day} {day:%b %Y}")
    clock = time.strftime("%H:%M", time.localtime(run.started))
    return SideListRow(run.id, run.title, subtitle, mark, clock, section)


def _retry(run: Run) -> str:
    return f"attempt {run.attempt}" if run.earlier else ""


def _slurm_job(run: Run) -> str:
    job = run.slurm
    if not (job and job.id):
        return ""
    return _joined(f"Slurm job {job.id}", counted(job.restarts, "requeue") if job.restarts else "")


def _elapsed(run: Run) -> str:
    return duration((run.ended or time.time()) - run.started)


def _joined(*texts: str) -> str:
    return " · ".join(filter(None, texts))
