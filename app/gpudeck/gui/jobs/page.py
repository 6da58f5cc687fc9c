"""Puts the Jobs page together."""

import time
from datetime import date

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from gpudeck.gui import marks
from gpudeck.gui.bridge import Bridge
from gpudeck.gui.jobs.run_view import RunView
from gpudeck.gui.theme import Tone
from gpudeck.gui.widgets.banner import Banner, EmptyView
from gpudeck.gui.widgets.controls import button, search_box
from gpudeck.gui.widgets.dialogs import ask
from gpudeck.gui.widgets.layout import STRETCH, column, page_header, panel, row
from gpudeck.gui.widgets.side_list import Row, SideList
from gpudeck.gui.widgets.text import ElidedLabel, Label, MarkLabel
from gpudeck.model.run import Run
from gpudeck.model.wording import counted, duration, listed


class JobsPage(QWidget):
    host_requested = Signal(str)
    profile_requested = Signal(str)

    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self.run: Run | None = None
        self._bridge, self._jobs = bridge, bridge.deck.jobs
        self._selected: str | None = None
        self.list, self.view, self._search = (
            SideList("Runs"),
            RunView(bridge),
            search_box("Search runs"),
        )
        self.state, self._banner = MarkLabel(12, bold=True, chip=True), Banner()
        self._title, self._about = ElidedLabel(size=18), ElidedLabel(size=12, tone=Tone.MUTED)
        self._open_profile = button(
            "Open profile", self._request_profile, icon="rocket-launch-outline"
        )
        self.stop = button("Stop", self._stop, icon="stop", kind="danger")
        self._empty = EmptyView(
            "play-box-outline",
            "No runs yet",
            "Launch a profile, and its throughput, loss and logs appear here.",
            button("Go to profiles", self._request_profile, kind="primary"),
        )
        self._body = self._lay_out()
        self.list.picked.connect(self.select)
        self.view.host_requested.connect(self.host_requested)
        for changed in (bridge.runs_changed, bridge.second_passed, self._search.textChanged):
            changed.connect(self._refresh)

    def select(self, run_id: str) -> None:
        self._selected = run_id
        self._refresh()

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _lay_out(self) -> QWidget:
        title = Label("Jobs", 18, bold=True)
        header = page_header(
            title, self._title, self.state, self._about, STRETCH, self._open_profile, self.stop
        )
        left = panel(column(self._search, self.list, spacing=4, margins=(8, 16, 8, 8)), "column")
        left.setFixedWidth(264)
        body = panel(row(left, (self.view, 1), spacing=0))
        self.setLayout(column(header, self._banner, (body, 1), (self._empty, 1), spacing=0))
        return body

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        runs, words = (
            sorted(self._jobs.known, key=lambda run: run.finished),
            self._search.text().lower(),
        )
        self.list.show_items(
            [r for r in map(_row, runs) if words in f"{r.title} {r.subtitle}".lower()]
        )
        self._banner.say(self._jobs.trouble)
        self._body.setVisible(bool(runs))
        self._empty.setVisible(not runs and self._selected is None)
        self._selected = self._selected or (runs[0].id if runs else None)
        before, self.run = self.run, next((run for run in runs if run.id == self._selected), None)
        if self.run:
            if before is None or before.id != self.run.id:
                self.list.show_current(self.run.id)
            self.view.show_run(self.run)
        self._show_heading(self.run)

    def _show_heading(self, run: Run | None) -> None:
        self._title.say(f"/  {run.title}" if run else "")
        self.state.show_mark(marks.RUN_STATE[run.state(time.time())] if run else None)
        self._about.say(_about(run) if run else "")
        self._open_profile.setVisible(
            bool(run and run.profile in self._bridge.deck.catalog.contents.profiles)
        )
        self.stop.setVisible(bool(run and not run.finished))
        self.stop.setEnabled(bool(run and run.stop_requested is None))

    def _request_profile(self) -> None:
        self.profile_requested.emit(self.run.profile if self.run else "")

    def _stop(self) -> None:
        if run := self.run:
            text = (
                f"Its processes on {listed(run.hosts)} are asked to end, and are killed if they "
                f"still run after {run.grace_s} s."
            )
            if ask(self, f"Stop {run.title}?", text, ("Stop the job", "danger")):
                self._bridge.run(lambda: self._jobs.request_stop(run.id))


def _elapsed(run: Run) -> str:
    return duration((run.ended or time.time()) - run.started)


def _about(run: Run) -> str:
    started = time.strftime("%b %d, %H:%M", time.localtime(run.started))
    parts = (run.detail, _elapsed(run), counted(len(run.hosts), "host"), f"started {started}")
    return " · ".join(filter(None, parts))


def _row(run: Run) -> Row:
    mark = marks.RUN_STATE[run.state(time.time())]
    subtitle = (
        f"{mark.word} · {run.detail or (_elapsed(run) if run.finished else ', '.join(run.hosts))}"
    )
    if not run.finished:
        return Row(run.id, run.title, subtitle, mark, _elapsed(run), "Active")
    day = date.fromtimestamp(run.started)
    section = {0: "Today", 1: "Yesterday"}.get((date.today() - day).days, f"{day:%b %d, %Y}")
    return Row(
        run.id,
        run.title,
        subtitle,
        mark,
        time.strftime("%H:%M", time.localtime(run.started)),
        section,
    )
