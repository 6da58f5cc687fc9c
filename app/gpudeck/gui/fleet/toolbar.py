"""The Fleet page's toolbar: GPU counts, search, filters and sorting."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain

from PySide6.QtCore import Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QWidget

from gpudeck.gui import marks, theme
from gpudeck.gui.fleet.arranging import GROUPINGS, ORDERS, in_order
from gpudeck.gui.theme import Tone
from gpudeck.gui.widgets.controls import (
    Action,
    Choices,
    ComboBox,
    Toggle,
    attach_menu,
    button,
    icon_button,
    search_box,
)
from gpudeck.gui.widgets.layout import STRETCH, column, row
from gpudeck.gui.widgets.text import ElidedLabel, IconLabel, Label
from gpudeck.model.sample import GpuUse
from gpudeck.model.wording import counted
from gpudeck.rules.sharing import describe_sharing
from gpudeck.services import Fleet, HostHealth

SEARCH = "Search hosts, GPUs, users"
ROOMY_WIDTH = 800
ALL_GROUPS = "All groups"
FILTERS: dict[str, Callable[[HostHealth], bool]] = {
    "All hosts": lambda host: True,
    "With room": lambda host: host.takes_a_job,
    "Problems": lambda host: bool(host.problems),
    "Offline": lambda host: not host.status.online,
}


class FleetToolbar(QWidget):
    narrowed = Signal()
    problems_requested = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.search = search_box(SEARCH)
        self.filters = Choices(FILTERS, "filter")
        self.group = ComboBox("Group")
        self.search.setMaximumWidth(232)
        self.counts = {use: Label("0", 18, bold=True) for use in GpuUse}
        self.held_idle = Label("0", 18, bold=True)
        self.withheld = ElidedLabel(tone=Tone.MUTED)
        self._problems = button("", self.problems_requested.emit, kind="quiet")
        self._has_problems = False
        self._free_word = ElidedLabel("GPUs free", tone=Tone.MUTED)
        summary = row(spacing=20)
        figures = [(marks.GPU_USE[use], count) for use, count in self.counts.items()]
        figures.insert(2, (marks.HELD_IDLE, self.held_idle))
        for mark, count in figures:
            icon = IconLabel()
            icon.show_icon(mark.icon, mark.tone)
            is_free = count is self.counts[GpuUse.FREE]
            word = self._free_word if is_free else ElidedLabel(mark.word, tone=Tone.MUTED)
            summary.addLayout(row(icon, count, word, spacing=6))
        summary.addWidget(self.withheld)
        self.order = next(iter(ORDERS))
        self.grouping = next(iter(GROUPINGS))
        arrange = icon_button("sort", "Sort, and divide into sections", kind="")
        attach_menu(arrange, self._arrangements)
        controls = row((self.search, 9), self.filters, STRETCH, self.group, arrange)
        self.setLayout(column(row(summary, STRETCH, self._problems), controls, spacing=10))
        for changed in (self.search.textChanged, self.filters.chosen, self.group.activated):
            changed.connect(self.narrowed)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.search.setPlaceholderText(SEARCH if self.width() >= ROOMY_WIDTH else "Search")
        self._fit_summary()

    def show_fleet(self, fleet: Fleet) -> None:
        hosts = fleet.hosts.values()
        uses = Counter(chain.from_iterable(host.uses for host in hosts))
        held = sum(len(host.holds) for host in hosts)
        withheld = Counter(e.withheld for host in hosts for e in host.availability if e.withheld)
        uses[GpuUse.BUSY] -= held + withheld.total()
        self.withheld.setText(", ".join(f"{count:,} {kind}" for kind, count in withheld.items()))
        self.held_idle.setText(str(held))
        for use, count in self.counts.items():
            count.setText(f"{uses[use]:,}")
        self._free_word.setText("GPU free" if uses[GpuUse.FREE] == 1 else "GPUs free")
        for index, (title, passes) in enumerate(FILTERS.items()):
            self.filters.button(index).setText(f"{title}  {sum(map(passes, hosts))}")
        mark = marks.problems_mark(fleet.problems)
        self._problems.setIcon(theme.icon(mark.icon, mark.tone))
        self._problems.setText(f"{counted(len(fleet.problems), 'problem')} ›")
        self._has_problems = bool(fleet.problems)
        self._fit_summary()
        groups = sorted({f"@{group}" for host in hosts for group in host.status.host.groups})
        self.group.offer([ALL_GROUPS, *groups])
        self.group.setVisible(bool(groups))

    def narrow(self, hosts: Iterable[HostHealth]) -> list[HostHealth]:
        passes = list(FILTERS.values())[self.filters.index]
        words = self.search.text().lower().split()
        group = self.group.currentText()[1:] if self.group.currentIndex() > 0 else None
        chosen = (
            host
            for host in hosts
            if passes(host)
            and (group is None or group in host.status.host.groups)
            and all(word in _searchable(host) for word in words)
        )
        return in_order(chosen, self.order)

    def _fit_summary(self) -> None:
        """Beside a host's panel, these would squeeze the words out of the other counts."""
        is_roomy = self.width() >= ROOMY_WIDTH
        self.withheld.setVisible(bool(self.withheld.text()) and is_roomy)
        self._problems.setVisible(self._has_problems and is_roomy)

    def _arrangements(self) -> Iterator[tuple[str, Action | None]]:
        for name, heading, choices in (
            ("order", "Order", ORDERS),
            ("grouping", "Sections of the grid", GROUPINGS),
        ):
            yield heading, None
            for text in choices:
                yield text, Toggle(getattr(self, name) == text, partial(self._arrange, name, text))

    def _arrange(self, name: str, choice: str) -> None:
        setattr(self, name, choice)
        self.narrowed.emit()


def _searchable(health: HostHealth) -> str:
    host = health.status.host
    gpus = map(health.without_desktop, health.status.gpus)
    words = [host.name, host.address, host.note, *(f"@{group}" for group in host.groups)]
    words += [word for gpu in gpus for word in (gpu.name, *gpu.owners)]
    words += describe_sharing(host)
    return " ".join(filter(None, words)).lower()
