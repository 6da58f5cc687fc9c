"""Run again: the choice between what a run ran and its profile of today, and the launch."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from PySide6.QtWidgets import QCheckBox, QWidget

from gpudeck.gui.bridge import BackgroundTask, Bridge
from gpudeck.gui.jobs.describe import command_text
from gpudeck.gui.profiles.launch_control import HOST_WAIT_S
from gpudeck.gui.theme import Tone
from gpudeck.gui.widgets.controls import caption
from gpudeck.gui.widgets.dialogs import Dialog
from gpudeck.gui.widgets.finding import EvidenceSize, FindingView
from gpudeck.gui.widgets.layout import column, panel
from gpudeck.gui.widgets.text import Label
from gpudeck.model.host import UnknownName
from gpudeck.model.parameters import NO_DEFAULT
from gpudeck.model.profile import Job, Profile
from gpudeck.model.queueing import QueueOptions
from gpudeck.model.recipe import changed_settings
from gpudeck.model.run import Run
from gpudeck.model.validation import Invalid
from gpudeck.model.wording import counted, some
from gpudeck.rules.waiting import lacks_gpus, lasting_errors
from gpudeck.services import Cancellation, FileError, Goal, LaunchRequest, LaunchResult

SAME = "Run the same"
CURRENT = "Use the current profile"
WHEN_FREE = "Start when free"
ANYWAY = "Launch anyway"
WIDTH = 600
MAX_VALUES_SHOWN = 4
MAX_ERRORS_SHOWN = 3


@dataclass(frozen=True)
class RunAgain:
    """`launch_profile` gets a profile's name and values, and `show_run` the id of a new run."""

    bridge: Bridge
    parent: QWidget
    launch_profile: Callable[[str, Mapping[str, str]], object]
    show_run: Callable[[str], object]

    def offer(self, run: Run) -> None:
        self.bridge.run(partial(self._request_or_why_not, run), partial(self._ask, run))

    def _request_or_why_not(self, run: Run) -> LaunchRequest | str:
        try:
            return self.bridge.deck.launches.request_again(run)
        except (Invalid, FileError, UnknownName) as error:
            return str(error)

    def _ask(self, run: Run, request: LaunchRequest | str) -> None:
        contents = self.bridge.deck.catalog.contents
        file = None if run.settings.is_adopted else contents.profiles.get(run.profile)
        profile = file.value if file else None
        changes = None
        if profile and isinstance(request, LaunchRequest):
            with suppress(Invalid, FileError):  # Then the Launch tab says what is wrong.
                values = _other_values(request.job, profile)
                changes = changed_settings(request.job, contents.job(run.profile, profile, values))
                changes += [f"the value of {name}" for name in values]
        dialog = AgainDialog(self.parent, run, request, profile, changes)
        answer = dialog.ask()
        if answer == CURRENT:
            self.launch_profile(run.profile, dialog.values)
        elif answer == SAME and isinstance(request, LaunchRequest):
            request = replace(request, timeout_s=HOST_WAIT_S, confirm=lambda p: not p.live_runs)
            self._launch(run, request)

    def _launch(self, run: Run, request: LaunchRequest) -> None:
        task = BackgroundTask(f"Checking and starting {run.profile}")
        cancellation = Cancellation(task.cancelled)

        def launch() -> None:
            # Not the task's result, which Cancel drops: a run that did start must not be lost.
            result = self.bridge.deck.launches.launch(request, cancellation=cancellation)
            self.bridge.post(partial(finish, result))

        def finish(result: LaunchResult) -> None:
            if not task.cancelled.is_set():
                self._take_result(run, request, result)
            elif result.run:
                self._stop_cancelled(run.profile, result.run)

        self.bridge.run(launch, task=task)

    def _stop_cancelled(self, profile: str, run_id: str) -> None:
        self.bridge.failed.emit(f"{profile} was already starting, so Cancel stops it.")
        self.bridge.run(partial(self.bridge.deck.jobs.stop, run_id, 0))
        self.show_run(run_id)

    def _take_result(self, run: Run, request: LaunchRequest, result: LaunchResult) -> None:
        if result.run:
            self.show_run(result.run)
            return
        errors = result.obstacles
        answers = []
        if result.report.plan and not (result.started.failures or result.report.copied):
            answers.append((ANYWAY, "danger"))
        if lacks_gpus(errors) and not lasting_errors(errors):
            answers.append((WHEN_FREE, "primary"))
        body = column(*(FindingView(e, EvidenceSize.NONE) for e in errors[:MAX_ERRORS_SHOWN]))
        if more := errors[MAX_ERRORS_SHOWN:]:
            body.addWidget(Label(f"And {counted(len(more), 'more error')}.", tone=Tone.MUTED))
        title = f"{run.title} was not run again"
        answer = Dialog(self.parent, title, body, answers, WIDTH, "Close").ask()
        if answer == WHEN_FREE:
            self._launch(run, replace(request, queue=QueueOptions()))
        elif answer == ANYWAY:
            self._launch(run, replace(request, goal=Goal.FORCE))


class AgainDialog(Dialog):
    """`request` runs the same, or says why that cannot be done. `profile` is the current one.

    `changes` name what differs in it, where that is known.
    """

    def __init__(
        self,
        parent: QWidget,
        run: Run,
        request: LaunchRequest | str,
        profile: Profile | None,
        changes: list[str] | None,
    ) -> None:
        self._other_values: Mapping[str, str] = {}
        self._keep_values = QCheckBox()
        answers = [(CURRENT, "")] if profile else []
        if isinstance(request, str):
            body = column(Label(request, wrap=True))
        else:
            answers.append((SAME, "primary"))
            job = request.job
            text = command_text(job.profile, run)
            shown = panel(column(Label(text, 12, mono=True, wrap=True), margins=10), "inset")
            today = Label(_describe_profile(profile, changes), wrap=True)
            body = column(Label(_describe_same(job), wrap=True), shown, today, spacing=12)
            self._other_values = _other_values(job, profile) if profile else {}
        if profile and self._other_values:
            has_no_default = NO_DEFAULT in map(profile.values.get, self._other_values)
            self._keep_values.setChecked(bool(run.sweep or has_no_default))
            masked = run.settings.parameters
            values = (f"{name}={masked.get(name, '')[:30]}" for name in self._other_values)
            text = f"With the current profile, keep {some(values, MAX_VALUES_SHOWN)}"
            self._keep_values.setText(caption(text))
            body.addWidget(self._keep_values)
        super().__init__(parent, f"Run {run.title} again?", body, answers, WIDTH)

    @property
    def values(self) -> Mapping[str, str]:
        """The values with which to launch the current profile."""
        return self._other_values if self._keep_values.isChecked() else {}


def _other_values(job: Job, profile: Profile) -> dict[str, str]:
    """Return those of a job's values that are not the profile's defaults."""
    defaults = profile.values
    return {n: v for n, v in job.profile.values.items() if defaults.get(n, v) != v}


def _describe_same(job: Job) -> str:
    if job.code:
        return f"“{SAME}” uses its profile, environment, values and code as they were."
    code = "Its code was not kept, so today's is copied."
    if not job.profile.copy_from:
        code = "Its files are used as they are on the hosts today."
    return f"“{SAME}” uses its profile, environment and values as they were. {code}"


def _describe_profile(profile: Profile | None, changes: list[str] | None) -> str:
    if profile is None:
        return "Its profile has since been removed, or cannot be read."
    if changes is None:
        return "The current profile needs a value or a correction before it can be launched."
    if changes:
        return f"The current profile differs in {some(changes)}."
    return "The current profile has the same settings."
