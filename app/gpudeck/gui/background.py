"""Going on without a window: the service's status and button, and the question on closing."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget
from shiboken6 import isValid

from gpudeck.gui import marks
from gpudeck.gui.bridge import BackgroundTask, Bridge
from gpudeck.gui.poller import Poller
from gpudeck.gui.theme import Tone
from gpudeck.gui.widgets.controls import button
from gpudeck.gui.widgets.dialogs import Dialog
from gpudeck.gui.widgets.layout import column, row
from gpudeck.gui.widgets.text import Label, MarkLabel
from gpudeck.model.background import LOGIN_CAVEAT, BackgroundError, BackgroundStatus
from gpudeck.model.run import Run
from gpudeck.model.wording import counted, listed
from gpudeck.services import Background

STATUS_INTERVAL_S = 5.0
GO_ON = "Go on in the background"
QUIT = "Quit anyway"
SIMULATED = "In the simulated lab, waiting runs start only while this window is open."


class BackgroundView(QWidget):
    """Says whether waiting runs start without a window, and installs or removes the service."""

    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._bridge = bridge
        self._is_installed = False
        self._was_installed: bool | None = None
        self._is_changing = False
        self._must_undo = False
        self._summary = MarkLabel(12, wrap=True)
        self._notes = Label(size=12, tone=Tone.MUTED, wrap=True)
        self._error = MarkLabel(12, wrap=True)
        self._button = button("Install service", self._toggle)
        line = row((self._summary, 1), self._button)
        line.setAlignment(self._summary, Qt.AlignmentFlag.AlignVCenter)
        self.setLayout(column(line, self._notes, self._error, spacing=4))
        self._notes.hide()
        self._button.hide()
        self._poller = Poller(bridge, Background.status, self._show_status, self._show_error)
        if bridge.background:
            self._summary.show_mark(marks.WAITING)
            bridge.second_passed.connect(self._poll)
        else:
            self._summary.show_mark(marks.SKIPPED.saying(SIMULATED))

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._poll()

    def undo(self) -> None:
        """Put the service back as it was before the button was first pressed."""
        self._must_undo = True
        background = self._bridge.background
        is_changed = self._was_installed not in (None, self._is_installed)
        if background and is_changed and not self._is_changing:
            self._bridge.run(background.install if self._was_installed else background.remove)

    def _poll(self) -> None:
        if self._bridge.background and self.isVisible() and not self._is_changing:
            self._poller.want(self._bridge.background, STATUS_INTERVAL_S)

    def _toggle(self) -> None:
        if background := self._bridge.background:
            if self._was_installed is None:
                self._was_installed = self._is_installed
            self._is_changing = True
            self._button.setEnabled(False)
            self._error.show_mark(None)
            change = background.remove if self._is_installed else background.install
            self._bridge.run(partial(_status_or_error, change), self._show_outcome)

    def _show_outcome(self, outcome: BackgroundStatus | str) -> None:
        self._is_changing = False
        if isinstance(outcome, BackgroundStatus):
            self._is_installed = outcome.is_installed
        if self._must_undo:
            self.undo()
        if not isValid(self):  # Its dialog has been closed meanwhile.
            if isinstance(outcome, str):
                self._bridge.failed.emit(outcome)
            return
        self._button.setEnabled(True)
        if isinstance(outcome, str):
            self._show_error(outcome)
        else:
            self._show_status(outcome)

    def _show_status(self, status: BackgroundStatus) -> None:
        if not isValid(self):
            return
        self._is_installed = status.is_installed
        mark = marks.WARNING if status.is_installed else marks.SKIPPED
        mark = marks.HEALTHY if status.goes_on else mark
        self._summary.show_mark(mark.saying(status.summary), Tone.MUTED)
        self._notes.say(" ".join(status.notes))
        self._button.setText("Remove service" if status.is_installed else "Install service")
        self._button.setVisible(status.service is not None)

    def _show_error(self, text: str) -> None:
        self._error.show_mark(marks.ERROR.saying(text))


def _status_or_error(change: Callable[[], BackgroundStatus]) -> BackgroundStatus | str:
    try:
        return change()
    except BackgroundError as error:
        return str(error)


def may_quit_now(window: QWidget, bridge: Bridge, quit_later: Callable[[], object]) -> bool:
    """Ask what to do if quitting would leave runs that nothing starts.

    If the answer is to go on in the background, `quit_later` is called once a recorder runs.
    """
    background = bridge.background
    left = _describe_left(bridge.deck.jobs.known)
    if not (background and left) or background.is_recording():
        return True
    text = (
        f"{left}. Nothing is started while no GPU Deck is running. Running jobs go on, and the "
        "waiting list is kept.\n\nIn the background, GPU Deck goes on until nothing is left to "
        f"start, if this computer stays on and awake. {LOGIN_CAVEAT}"
    )
    answers = [(QUIT, ""), (GO_ON, "primary")]
    answer = Dialog(
        window, "Runs are still to be started", Label(text, wrap=True), answers, 520
    ).ask()
    if answer == GO_ON:
        task = BackgroundTask("Starting GPU Deck in the background", can_cancel=False)
        bridge.run(background.start, lambda _: quit_later(), task=task)
    return answer == QUIT


def _describe_left(runs: Sequence[Run]) -> str:
    """Say how many runs wait, or may be queued again. Empty if there are none."""
    waiting = sum(run.waiting is not None for run in runs)
    retrying = sum(run.may_start_later and not run.waiting for run in runs)
    clauses = []
    if waiting:
        clauses.append(f"{counted(waiting, 'run is', 'runs are')} waiting")
    if retrying:
        clauses.append(f"{counted(retrying, 'running job')} may need a retry")
    return listed(clauses)
