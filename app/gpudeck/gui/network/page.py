"""The Network page and its tabs."""

from gpudeck.gui.bridge import Bridge
from gpudeck.gui.network.map_view import MapView
from gpudeck.gui.network.paths_view import PathsView
from gpudeck.gui.theme import Tone
from gpudeck.gui.widgets.banner import EmptyView
from gpudeck.gui.widgets.controls import ComboBox
from gpudeck.gui.widgets.layout import STRETCH, column, page_header
from gpudeck.gui.widgets.tabs import LiveView, Tabs
from gpudeck.gui.widgets.text import Label
from gpudeck.model.ordering import natural_key
from gpudeck.model.status import Node
from gpudeck.model.wording import counted

ALL_GROUPS = "All groups"


class NetworkPage(LiveView):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._bridge = bridge
        self.group = ComboBox("Group")
        self._summary = Label(tone=Tone.MUTED)
        self.map = MapView(bridge, self._nodes)
        self.paths = PathsView(bridge, self._nodes)
        self._tabs = Tabs({"Map": self.map, "Reachability": self.paths})
        self._empty = EmptyView(
            "lan", "No host is online", "Add hosts on the Fleet page, or choose another group."
        )
        title = Label("Network", 18, bold=True)
        header = page_header(title, self._summary, STRETCH, self._tabs.choices, self.group)
        self.setLayout(column(header, (self._tabs, 1), (self._empty, 1), spacing=0))
        bridge.second_passed.connect(self.refresh)
        for view in (self, self.map, self.paths):
            self.group.currentIndexChanged.connect(view.refresh)

    def fill(self) -> None:
        groups = self._bridge.deck.catalog.contents.inventory.groups
        self.group.offer([ALL_GROUPS, *(f"@{group}" for group in groups)])
        self.group.setVisible(bool(groups))
        online = len(self._nodes())
        self._summary.setText(f"{counted(online, 'host')} online")
        self._tabs.setVisible(online > 0)
        self._empty.setVisible(not online)

    def _nodes(self) -> list[Node]:
        group = self.group.currentText()[1:] if self.group.currentIndex() > 0 else None
        nodes = (node for node in self._bridge.fleet.nodes if group in (None, *node.host.groups))
        return sorted(nodes, key=lambda node: natural_key(node.name))
