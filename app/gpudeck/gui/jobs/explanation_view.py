"""Above a run's figures: why it failed, and what its launch overrode."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QWidget

from gpudeck.gui import marks
from gpudeck.gui.bridge import Bridge
from gpudeck.gui.theme import Tone
from gpudeck.gui.widgets.finding import FindingView, Room
from gpudeck.gui.widgets.layout import clear, column
from gpudeck.gui.widgets.text import MarkLabel
from gpudeck.model.finding import Finding, errors_in
from gpudeck.model.run import LogLine, Run
from gpudeck.model.wording import listed
from gpudeck.services.explaining import explain

# A running job's log is read again when it has grown this many times longer, or falls silent.
REREAD_GROWTH = 4
QUIET_S = 10.0
LAST_LINES = 20


class ExplanationView(QWidget):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._bridge = bridge
        self._asked: tuple[str, bool] | None = None
        self._lines_read, self._was_quiet, self._last_words = 0, False, ""
        self._overridden, self._findings = MarkLabel(12, wrap=True), column()
        self.setLayout(column(self._findings, self._overridden))
        self.hide()

    def show_run(self, run: Run, lines: Sequence[LogLine]) -> None:
        line_count, last = (
            len(lines),
            [lines[-n] for n in range(1, min(len(lines), LAST_LINES) + 1)],
        )
        is_quiet = bool(last) and time.time() - last[0].time > QUIET_S
        self._last_words = " ".join(line.text for line in last) if is_quiet else ""
        most = self._lines_read if is_quiet else REREAD_GROWTH * self._lines_read
        is_news = line_count > most or is_quiet != self._was_quiet
        self._was_quiet = is_quiet
        if (run.id, run.finished) == self._asked and (run.finished or not is_news):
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
        for each in () if run.must_stop or run.finished else errors_in(findings):
            if str(each.evidence.get("line")) in self._last_words:  # Engines can block at exit.
                shown = [replace(each, title=f"Silent since an error: {each.title}")]
        for finding in shown[:1]:
            self._findings.addWidget(FindingView(finding, Room.NONE))
        titles = listed(dict.fromkeys(each.title for each in errors_in(run.findings)))
        forced = marks.WARNING.saying(f"Launched in spite of: {titles}") if titles else None
        self._overridden.show_mark(forced, Tone.MUTED)
        self.setVisible(bool(shown or titles))
