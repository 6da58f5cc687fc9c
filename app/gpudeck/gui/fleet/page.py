"""The Fleet page: its toolbar, cards, grid or table, and host panel."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from gpudeck.gui.bridge import Bridge
from gpudeck.gui.fleet.arranging import GROUPINGS, ORDERS, in_sections
from gpudeck.gui.fleet.cards_view import CardsView
from gpudeck.gui.fleet.free_dialog import FreeGpusDialog
from gpudeck.gui.fleet.grid_cells import GridKey
from gpudeck.gui.fleet.grid_view import GridView
from gpudeck.gui.fleet.table_view import HostTableView
from gpudeck.gui.fleet.toolbar import FleetToolbar
from gpudeck.gui.hosts.actions import HostActions
from gpudeck.gui.theme import Tone
from gpudeck.gui.widgets.banner import Banner, EmptyView, open_file_button
from gpudeck.gui.widgets.controls import Choices, attach_menu, button, icon_button
from gpudeck.gui.widgets.layout import STRETCH, column, page_header, panel, row
from gpudeck.gui.widgets.text import ElidedLabel, Label
from gpudeck.model.wording import counted
from gpudeck.services import Contents, HostHealth

if TYPE_CHECKING:
    from gpudeck.gui.fleet.detail_view import DetailView

LOOKS = ("Cards", "Grid", "Table")
# Until the user chooses, a few hosts are cards, more are a table, and many are a grid.
MAX_CARDS = 4
MAX_ROWS = 40


class FleetPage(QWidget):
    problems_requested = Signal()
    example_requested = Signal()
    cluster_requested = Signal(str)

    def __init__(self, bridge: Bridge, open_demo: Callable[[], None] | None) -> None:
        super().__init__()
        self._bridge = bridge
        self._selected: str | None = None
        self.host_actions = actions = HostActions(bridge, self)
        self.toolbar = FleetToolbar()
        self.cards = CardsView()
        self.grid = GridView()
        self.table = HostTableView()
        self.look = Choices(LOOKS)
        self._key = GridKey()
        self._is_look_chosen = False
        self._shown: list[HostHealth] = []
        self._detail_slot = row()
        self.banner = Banner(open_file_button(lambda: bridge.deck.catalog.home.hosts))
        self.welcome = _welcome(actions, open_demo)
        self._size = Label(tone=Tone.MUTED)
        self._no_match = EmptyView("magnify", "No host matches", "Change the search or the filter.")
        self._first_job = _first_job(self.example_requested.emit)
        self._body = self._lay_out()
        # Hidden at first, or the window would grow to fit them all at once.
        for view in (
            self._body,
            self.welcome,
            self._no_match,
            self.grid,
            self.table,
            self._key,
            self._first_job,
        ):
            view.hide()
        for view in (self.cards, self.grid, self.table):
            view.menu_for = actions.menu
            view.picked.connect(self.select)
        self.look.chosen.connect(self._choose_look)
        self.toolbar.narrowed.connect(self._refresh)
        self.toolbar.problems_requested.connect(self.problems_requested)
        bridge.fleet_changed.connect(self._refresh_cards)
        bridge.second_passed.connect(self._refresh_panel)
        bridge.contents_changed.connect(self._show_file_problems)

    @cached_property
    def detail(self) -> "DetailView":
        from gpudeck.gui.fleet.detail_view import DetailView

        view = DetailView(self._bridge, self.host_actions)
        view.hide()
        view.closed.connect(lambda: self.select(None))
        view.cluster_requested.connect(self.cluster_requested)
        self._detail_slot.addWidget(view)
        return view

    def select(self, name: str | None) -> None:
        self._selected = name
        self._refresh()
        self.cards.show_current(name)
        self.grid.show_current(name)
        self.table.show_current(name)

    @property
    def arrangement(self) -> dict[str, str]:
        look = LOOKS[self.look.index] if self._is_look_chosen else ""
        return {"look": look, "order": self.toolbar.order, "grouping": self.toolbar.grouping}

    def arrange(self, look: str, order: str, grouping: str) -> None:
        """Restore a saved view, order and grouping. An unknown name is ignored."""
        if look in LOOKS:
            self.look.button(LOOKS.index(look)).click()
        self.toolbar.order = order if order in ORDERS else self.toolbar.order
        self.toolbar.grouping = grouping if grouping in GROUPINGS else self.toolbar.grouping
        self._refresh_cards()

    def find_free_gpus(self) -> None:
        FreeGpusDialog(self._bridge, self).ask()

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _lay_out(self) -> QWidget:
        add = button("Add host", self.host_actions.add, icon="plus", kind="primary")
        imports = button("Import", self.host_actions.import_list, icon="tray-arrow-down")
        more = icon_button("dots-horizontal", "More for the fleet", kind="")
        attach_menu(more, lambda: self.host_actions.fleet_menu(self._shown_names()))
        free = button("Find free GPUs", self.find_free_gpus, icon="magnify")
        title = Label("Fleet", 18, bold=True)
        header = page_header(title, self._size, STRETCH, self.look, more, free, imports, add)
        toolbar = row(self.toolbar, margins=(0, 0, 18, 0))
        views = ((view, 1) for view in (self.cards, self.grid, self.table, self._no_match))
        hosts = column(
            self._first_job,
            toolbar,
            column(*views, self._key, spacing=2),
            spacing=12,
            margins=(16, 12, 0, 0),
        )
        body = panel(row((hosts, 1), self._detail_slot, spacing=0))
        self.setLayout(column(header, self.banner, (body, 1), (self.welcome, 1), spacing=0))
        return body

    def _shown_names(self) -> list[str]:
        return [host.status.name for host in self._shown]

    def _choose_look(self) -> None:
        self._is_look_chosen = True
        self._refresh_cards()

    def _refresh(self) -> None:
        self._refresh_cards()
        self._refresh_panel()

    def _refresh_panel(self) -> None:
        host = self._bridge.fleet.hosts.get(self._selected or "")
        if host and self.isVisible():
            self.detail.show_host(host, self._bridge.deck.monitor.history(host.status.name))
        if host or self._detail_slot.count():
            self.detail.setVisible(host is not None)

    def _refresh_cards(self) -> None:
        if not self.isVisible():
            return
        fleet = self._bridge.fleet
        gpus = sum(host.status.gpu_count for host in fleet.hosts.values())
        self._size.setText(
            f"{counted(len(fleet.hosts), 'host')} · {counted(gpus, 'GPU')}" if fleet.hosts else ""
        )
        self.toolbar.show_fleet(fleet)
        if not self._is_look_chosen:
            self.look.button(LOOKS.index(_look_for(len(fleet.hosts)))).setChecked(True)
        self._shown = shown = self.toolbar.narrow(fleet.hosts.values())
        look = LOOKS[self.look.index]
        if look == "Grid":
            self.grid.show_sections(in_sections(shown, self.toolbar.grouping))
        elif look == "Table":
            self.table.show_items(shown)
        else:
            self.cards.show_items(shown)
        self.look.setVisible(bool(fleet.hosts))
        views: tuple[QWidget, ...] = self.cards, self.grid, self.table
        for title, view in zip(LOOKS, views, strict=True):
            view.setVisible(bool(shown) and title == look)
        self._key.setVisible(bool(shown) and look != "Cards")
        self._no_match.setVisible(not shown)
        self._body.setVisible(bool(fleet.hosts))
        self.welcome.setVisible(not fleet.hosts)
        is_new = len(fleet.hosts) <= MAX_ROWS and not self._bridge.deck.catalog.contents.profiles
        self._first_job.setVisible(is_new and any(map(_suits_the_example, fleet.hosts.values())))

    def _show_file_problems(self, contents: Contents) -> None:
        self.banner.say("\n".join(map(str, contents.host_problems)))


def _look_for(host_count: int) -> str:
    if host_count <= MAX_CARDS:
        return "Cards"
    return "Table" if host_count <= MAX_ROWS else "Grid"


def _suits_the_example(host: HostHealth) -> bool:
    """The example starts directly on its hosts, which a login node is not for."""
    return host.status.online and not host.status.is_login_node


def _first_job(run_example: Callable[[], None]) -> QWidget:
    text = "Next, try a job. The example trains a small model on up to two of your hosts."
    run = button("Run an example job", run_example, icon="play")
    offer = panel(row((ElidedLabel(text), 1), run, margins=(12, 6, 6, 6)), "tint-accent")
    return panel(row(offer, margins=(0, 0, 18, 0)))


def _welcome(actions: HostActions, open_demo: Callable[[], None] | None) -> EmptyView:
    offers = [button("Add a host", actions.add, icon="plus", kind="primary")]
    offers.append(button("Import a list", actions.import_list, icon="tray-arrow-down"))
    if open_demo:  # It runs node code locally, as watching does, so both or neither are offered.
        offers.append(button("Watch this computer", actions.watch_this_computer, icon="monitor"))
        offers.append(button("Try the simulated lab", open_demo, icon="flask-outline"))
    text = "If “ssh NAME” works in a terminal, NAME works here.\nA host needs only Python 3.6+."
    return EmptyView("server", "No hosts yet", text, *offers)
