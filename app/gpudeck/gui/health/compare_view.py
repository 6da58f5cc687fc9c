"""The Compare tab: a table of each host's versions and settings, with differences marked."""

from PySide6.QtWidgets import QCheckBox

from gpudeck.checks.comparison import NONE, Fact, compare
from gpudeck.gui import marks
from gpudeck.gui.bridge import Bridge
from gpudeck.gui.health.environments import EnvironmentReadings
from gpudeck.gui.theme import Tone
from gpudeck.gui.widgets.controls import ComboBox, icon_button
from gpudeck.gui.widgets.layout import STRETCH, column, row
from gpudeck.gui.widgets.sheet import Sheet
from gpudeck.gui.widgets.table import Cell
from gpudeck.gui.widgets.tabs import LiveView, card
from gpudeck.gui.widgets.text import ElidedLabel, MarkLabel
from gpudeck.model.finding import Severity
from gpudeck.model.ordering import natural_key
from gpudeck.model.wording import UNKNOWN, counted, some

LEGEND = {Severity.ERROR: "Fatal", Severity.WARNING: "Risky", Severity.INFO: "Harmless difference"}


class CompareView(LiveView):
    def __init__(self, bridge: Bridge, readings: EnvironmentReadings) -> None:
        super().__init__()
        self._bridge = bridge
        self._readings = readings
        self.sheet = Sheet("Comparison")
        self.environment = ComboBox("Environment")
        self.only_differences = QCheckBox("Only differences")
        self._note = ElidedLabel(size=12, tone=Tone.MUTED)
        keys = {severity: MarkLabel(12) for severity in LEGEND}
        again = icon_button("refresh", "Read the environment again", readings.forget, kind="")
        body = column((self.sheet, 1), row(*keys.values(), STRETCH, spacing=16))
        controls = self.only_differences, self.environment, again
        self.setLayout(column(card("Comparison", body, *controls, note=self._note), margins=16))
        for severity, key in keys.items():
            key.show_mark(marks.SEVERITY[severity].saying(LEGEND[severity]), Tone.MUTED)
        for changed in (
            bridge.second_passed,
            readings.changed,
            self.environment.currentIndexChanged,
            self.only_differences.toggled,
        ):
            changed.connect(self.refresh)

    def fill(self) -> None:
        self.environment.offer(list(self._readings.environments))
        name = self.environment.currentText()
        fleet = self._bridge.fleet
        installed = self._readings.of(name)
        nodes = sorted(fleet.nodes, key=lambda node: natural_key(node.name))
        facts = compare(nodes, installed)
        if self.only_differences.isChecked():
            facts = [fact for fact in facts if fact.remarks]
        errors = {host: e.activation_error for host, e in installed.items() if e.activation_error}
        rows = [
            [_host(n.name, errors.get(n.name)), *(_cell(f, n.name) for f in facts)] for n in nodes
        ]
        self.sheet.show_sheet(["Host", *(fact.title for fact in facts)], rows)
        offline = len(fleet.hosts) - len(nodes)
        notes = []
        if name in self._readings.busy:
            notes.append("Reading the environment…")
        if not facts:
            notes.append("No differences.")
        if errors:
            notes.append(f"{name} cannot be read on {some(errors)}.")
        if offline:
            notes.append(f"Left out: {counted(offline, 'host')} not online.")
        self._note.setText(" ".join(notes))


def _host(name: str, error: str | None) -> Cell:
    if error:
        return Cell(mark=marks.ERROR.saying(name), flagged=True, hint=error)
    return Cell(name, bold=True)


def _cell(fact: Fact, host: str) -> Cell:
    value = fact.values.get(host)
    if value and host in fact.remarks:
        severity, why = fact.remarks[host]
        mark = marks.SEVERITY[severity].saying(value)
        return Cell(mark=mark, flagged=severity is not Severity.INFO, hint=f"{value}\n{why}")
    return Cell(value or UNKNOWN, Tone.MUTED if value in (None, NONE) else Tone.TEXT)
