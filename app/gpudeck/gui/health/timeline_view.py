"""What has changed on the hosts, and what was done to them from here."""

from gpudeck.gui.bridge import Bridge
from gpudeck.gui.marks import Mark
from gpudeck.gui.poller import Poller
from gpudeck.gui.theme import Tone
from gpudeck.gui.widgets.controls import ComboBox
from gpudeck.gui.widgets.layout import column
from gpudeck.gui.widgets.sheet import Sheet
from gpudeck.gui.widgets.table import Cell
from gpudeck.gui.widgets.tabs import LiveView, card
from gpudeck.gui.widgets.text import ElidedLabel
from gpudeck.model.health import ChangeKind, TimelineEvent
from gpudeck.model.ordering import natural_key
from gpudeck.model.wording import moment

ALL_HOSTS = "All hosts"
MAX_EVENTS = 500
NOTE = "A change is dated when it was noticed, and a reboot when it happened"
ICONS = {
    ChangeKind.FIRST_SEEN: "eye-outline",
    ChangeKind.REBOOT: "restart",
    ChangeKind.GPUS: "expansion-card",
    ChangeKind.ADDRESSES: "lan",
    ChangeKind.ACTION: "account-outline",
}


class TimelineView(LiveView):
    """The Timeline tab: the newest events of one host, or of all."""

    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._bridge = bridge
        self.sheet = Sheet("Timeline")
        self.host = ComboBox("Host")
        self._note = ElidedLabel(size=12, tone=Tone.MUTED)
        self._load = Poller(bridge, self._read, self._show, self._note.setText)
        self.setLayout(column(card("Timeline", self.sheet, self.host, note=self._note), margins=16))
        for changed in (bridge.second_passed, self.host.currentIndexChanged):
            changed.connect(self.refresh)

    def fill(self) -> None:
        self.host.offer([ALL_HOSTS, *sorted(self._bridge.fleet.hosts, key=natural_key)])
        self._load.want(self.host.currentText() if self.host.currentIndex() else None, 2.0)

    def _read(self, host: str | None) -> list[TimelineEvent]:
        return self._bridge.deck.health.timeline(host, MAX_EVENTS)

    def _show(self, changes: list[TimelineEvent]) -> None:
        note = f"The newest {MAX_EVENTS}. {NOTE}" if len(changes) == MAX_EVENTS else NOTE
        self._note.setText(note if changes else "Nothing yet. It starts when a host first answers")
        self.sheet.show_sheet(("When", "Host", "What", "Change"), list(map(_row, changes)))


def _row(change: TimelineEvent) -> list[Cell | str]:
    mark = Mark(ICONS.get(change.kind, "package-up"), Tone.MUTED, change.kind)
    return [
        Cell(moment(change.time), Tone.MUTED),
        Cell(change.host, bold=True),
        Cell(mark=mark),
        change.text,
    ]
