"""The Incidents tab: past problems and then open ones, beside the chosen one's details."""

import time
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QApplication

from gpudeck.gui.bridge import Bridge
from gpudeck.gui.health.incident_panel import IncidentPanel
from gpudeck.gui.health.incidents_list import IncidentEntry, IncidentsList
from gpudeck.gui.health.periods import DEFAULT_PERIOD, PERIODS
from gpudeck.gui.health.timeline_view import ALL_HOSTS
from gpudeck.gui.poller import Poller
from gpudeck.gui.theme import Tone
from gpudeck.gui.widgets.controls import Action, Choices, ComboBox
from gpudeck.gui.widgets.layout import column, row
from gpudeck.gui.widgets.tabs import LiveView
from gpudeck.gui.widgets.text import ElidedLabel
from gpudeck.model.incident import Incident, IncidentReview
from gpudeck.model.incident_wording import incident_as_text
from gpudeck.model.ordering import natural_key
from gpudeck.model.wording import counted

SINCE_LAST_LOOK = "Since last look"
MAX_ENTRIES = 1000


class IncidentsView(LiveView):
    finding_requested = Signal(str)

    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._bridge = bridge
        self._review: IncidentReview | None = None
        self._last_look = 0.0
        self._chosen = ""
        self.list = IncidentsList()
        self.panel = IncidentPanel()
        self.panel.hide()
        self.period = Choices([*PERIODS, SINCE_LAST_LOOK])
        self.period.button(DEFAULT_PERIOD).setChecked(True)
        self.period.button(len(PERIODS)).hide()
        self.host = ComboBox("Host")
        self._note = ElidedLabel(size=12, tone=Tone.MUTED)
        self._load = Poller(bridge, self._read, self._show, self._note.setText)
        controls = row(self.period, self.host, (self._note, 1), margins=(8, 4, 8, 0))
        self.setLayout(row((column(controls, self.list, margins=8), 1), self.panel, spacing=0))
        self.list.picked.connect(self._pick)
        self.host.currentIndexChanged.connect(self._list_entries)
        for changed in (bridge.second_passed, self.period.chosen):
            changed.connect(self.refresh)

    def show_since(self, last_look: float) -> None:
        """List what began or ended since a time."""
        self._last_look = last_look
        self.period.button(len(PERIODS)).show()
        self.show_host(ALL_HOSTS, len(PERIODS))

    def show_host(self, host: str, period: int) -> None:
        self._chosen = ""
        self.period.button(period).setChecked(True)
        known = sorted(self._bridge.fleet.hosts, key=natural_key)
        self.host.offer(list(dict.fromkeys([ALL_HOSTS, *known, host])))
        self.host.setCurrentText(host)

    def fill(self) -> None:
        self._load.want((self.period.index, self._last_look), 3.0)

    def _read(self, question: tuple[int, float]) -> IncidentReview:
        period, last_look = question
        now = time.time()
        starts = [*(now - span_s for span_s in PERIODS.values()), last_look]
        return self._bridge.deck.incidents.review(starts[period], now)

    def _show(self, review: IncidentReview) -> None:
        self._review = review
        self.host.offer([ALL_HOSTS, *review.availability])
        self._list_entries()

    def _list_entries(self) -> None:
        if (review := self._review) is None:
            return
        incidents = list(review.incidents)
        if self.period.index == len(PERIODS):
            begun = {each.id for each in review.begun}
            incidents = [e for e in incidents if e.id in begun or e.until is not None]
        if self.host.currentIndex() > 0:
            incidents = [e for e in incidents if self.host.currentText() in e.finding.hosts]
        entries: list[IncidentEntry] = [*incidents, *review.unwatched]
        # Open ones are on the Findings tab too, and would push the past out of sight.
        entries.sort(key=lambda entry: (entry.until is None, -entry.since))
        self.list.show_items(entries[:MAX_ENTRIES])
        note = counted(len(incidents), "incident") if incidents else "No incident was seen"
        self._note.setText(note + (". The newest are shown" if entries[MAX_ENTRIES:] else ""))
        self._show_chosen()

    def _pick(self, key: str) -> None:
        if any(isinstance(entry, Incident) and entry.id == key for entry in self.list.items):
            self._chosen = key
            self._show_chosen()

    def _show_chosen(self) -> None:
        incidents = [entry for entry in self.list.items if isinstance(entry, Incident)]
        self.panel.setVisible(bool(incidents))
        if not (incidents and self._review):
            return
        shown = next((each for each in incidents if each.id == self._chosen), incidents[0])
        if not self.list.is_current(self.list.items.index(shown)):
            self.list.show_current(shown.id)
        hosts = [name for name in shown.finding.hosts if name in self._bridge.fleet.hosts]
        self.panel.show_incident(shown, self._review, hosts, self._steps(shown))

    def _steps(self, incident: Incident) -> list[tuple[str, Action]]:
        key = incident.finding.key
        steps: list[tuple[str, Action]] = [("Copy as text", partial(self._copy, incident.id))]
        is_shown = any(each.finding.key == key for each in self._bridge.fleet.tracked_findings)
        if incident.until is None and is_shown:
            steps.insert(0, ("Open the finding", partial(self.finding_requested.emit, key)))
        return steps

    def _copy(self, key: str) -> None:
        for entry in self.list.items:
            if isinstance(entry, Incident) and entry.id == key:
                QApplication.clipboard().setText(incident_as_text(entry, time.time()))
