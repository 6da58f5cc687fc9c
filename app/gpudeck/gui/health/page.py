"""Puts the Health page together."""

from collections import Counter
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from gpudeck.gui import marks
from gpudeck.gui.bridge import Bridge
from gpudeck.gui.theme import Tone
from gpudeck.gui.widgets.banner import EmptyView
from gpudeck.gui.widgets.controls import button
from gpudeck.gui.widgets.finding import FindingView, Room
from gpudeck.gui.widgets.layout import STRETCH, column, discard, page_header, scrolling
from gpudeck.gui.widgets.text import Label
from gpudeck.model.finding import Finding
from gpudeck.model.wording import counted

MOST_HOST_LINKS = 4


class HealthPage(QWidget):
    host_requested = Signal(str)

    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self.views: list[FindingView] = []
        self._bridge = bridge
        self._summary = Label(tone=Tone.MUTED)
        self._list = column()
        self._scroll = scrolling(column(self._list, STRETCH, margins=16))
        self._empty = EmptyView("heart-pulse", "No findings", "")
        header = page_header(Label("Health", 18, bold=True), self._summary, STRETCH)
        self.setLayout(column(header, (self._scroll, 1), (self._empty, 1), spacing=0))
        bridge.fleet_changed.connect(self._refresh)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        fleet = self._bridge.fleet
        if fleet.findings != tuple(view.finding for view in self.views):
            self._show_findings(fleet.findings)
        counts = Counter(
            marks.SEVERITY[finding.severity].word.lower() for finding in fleet.findings
        )
        self._summary.setText(" · ".join(counted(count, word) for word, count in counts.items()))
        online = sum(host.status.online for host in fleet.hosts.values())
        self._empty.text.setText(
            f"Drivers, toolkits, GPUs and names are in order on {counted(online, 'host')}."
            if online
            else "No host is online yet. Add hosts on the Fleet page."
        )
        self._scroll.setVisible(bool(fleet.findings))
        self._empty.setVisible(not fleet.findings)

    def _show_findings(self, findings: tuple[Finding, ...]) -> None:
        """Keep the views that still hold, and with them what the user has selected there."""
        old, self.views = self.views, []
        for position, finding in enumerate(findings):
            view = next((each for each in old if each.finding == finding), None) or self._view(
                finding
            )
            self.views.append(view)
            self._list.insertWidget(position, view)
        for view in old:
            if view not in self.views:
                discard(view)

    def _view(self, finding: Finding) -> FindingView:
        links = [
            button(f"Open {name}", partial(self.host_requested.emit, name), kind="link")
            for name in finding.hosts[:MOST_HOST_LINKS]
        ]
        return FindingView(finding, Room.LINE, corner=links)
