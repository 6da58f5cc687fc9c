"""Above a run's figures: why it failed, and what its launch overrode."""

from functools import partial

from PySide6.QtWidgets import QWidget

from gpudeck.gui import marks
from gpudeck.gui.bridge import Bridge
from gpudeck.gui.theme import Tone
from gpudeck.gui.widgets.finding import FindingView, Room
from gpudeck.gui.widgets.layout import clear, column
from gpudeck.gui.widgets.text import MarkLabel
from gpudeck.model.finding import Finding, errors_in
from gpudeck.model.run import Run
from gpudeck.model.wording import listed
from gpudeck.services.explaining import explain

# A running job's log is read again when it has grown this many times longer.
REREAD_GROWTH = 4


class ExplanationView(QWidget):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._bridge = bridge
        self._asked: tuple[str, bool] | None = None
        self._lines_read = 0
        self._overridden, self._findings = MarkLabel(12, wrap=True), column()
        self.setLayout(column(self._findings, self._overridden))
        self.hide()

    def show_run(self, run: Run, line_count: int) -> None:
        if (run.id, run.finished) == self._asked and (
            run.finished or line_count <= REREAD_GROWTH * self._lines_read
        ):
            return
        if self._asked is None or self._asked[0] != run.id:
            self.hide()
        self._asked, self._lines_read = (run.id, run.finished), line_count
        store = self._bridge.deck.jobs.store
        self._bridge.run(lambda: explain(store, run), partial(self._show, run))

    def _show(self, run: Run, findings: list[Finding]) -> None:
        if (run.id, run.finished) != self._asked:
            return
        clear(self._findings)
        # An error that a job has survived so far is not why it failed.
        shown = [each for each in findings if run.first_failure or each not in errors_in(findings)]
        for finding in shown[:1]:
            self._findings.addWidget(FindingView(finding, Room.NONE))
        titles = listed(dict.fromkeys(each.title for each in errors_in(run.findings)))
        forced = marks.WARNING.saying(f"Launched in spite of: {titles}") if titles else None
        self._overridden.show_mark(forced, Tone.MUTED)
        self.setVisible(bool(shown or titles))
