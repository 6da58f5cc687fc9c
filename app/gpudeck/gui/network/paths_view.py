"""The Reachability tab: test connections between each pair of hosts, and bandwidth."""

import time
from collections.abc import Callable
from functools import partial

from gpudeck.checks.fabric import trainers
from gpudeck.gui import marks
from gpudeck.gui.bridge import BackgroundTask, Bridge
from gpudeck.gui.theme import Tone
from gpudeck.gui.widgets.controls import ComboBox, button
from gpudeck.gui.widgets.layout import STRETCH, column, row
from gpudeck.gui.widgets.sheet import Sheet
from gpudeck.gui.widgets.table import Cell
from gpudeck.gui.widgets.tabs import LiveView, card
from gpudeck.gui.widgets.text import ElidedLabel, Label
from gpudeck.model.status import Node
from gpudeck.model.wording import counted, moment
from gpudeck.rules.networks import routed_link
from gpudeck.rules.subnets import list_subnets, training_subnet
from gpudeck.services import (
    MAX_HOSTS,
    CallError,
    NetworkPath,
    measure_bandwidth,
    try_paths,
)

ROUTED = "Default routes"
BANDWIDTH = "One TCP stream for two seconds, which competes with running jobs"


class PathsView(LiveView):
    """Tests the connections when first shown, when the hosts change, and on request."""

    def __init__(self, bridge: Bridge, nodes: Callable[[], list[Node]]) -> None:
        super().__init__()
        self._bridge = bridge
        self._nodes = nodes
        self._addresses: dict[str, str] = {}
        self._paths: dict[tuple[str, str], NetworkPath] = {}
        self._speeds: dict[tuple[str, str], int] = {}
        self.sheet = Sheet("Paths between hosts")
        self.network = ComboBox("Network")
        self.source = ComboBox("From")
        self.target = ComboBox("To")
        self._note = ElidedLabel(size=12, tone=Tone.MUTED)
        self.result = ElidedLabel(size=12)
        self._again = button("Test again", self._try_paths, icon="refresh")
        self._measure = button("Measure", self._measure_bandwidth, icon="speedometer")
        pair = row(
            Label("From"),
            self.source,
            Label("to"),
            self.target,
            self._measure,
            self.result,
            STRETCH,
        )
        grid = card(
            "Reachability and latency", self.sheet, self.network, self._again, note=self._note
        )
        self.setLayout(column((grid, 1), card("Bandwidth", pair, note=BANDWIDTH), margins=16))
        for changed in (bridge.second_passed, self.network.currentIndexChanged):
            changed.connect(self.refresh)

    def fill(self) -> None:
        networks = _networks(self._nodes())
        self.network.offer(list(networks))
        addresses = networks.get(self.network.currentText(), {})
        if addresses != self._addresses and self._again.isEnabled():
            self._addresses = addresses
            self._speeds = {}
            for box, default in ((self.source, 0), (self.target, 1)):
                box.offer(list(addresses))
                box.setCurrentIndex(default)
            self._try_paths()

    def _try_paths(self) -> None:
        tried = dict(list(self._addresses.items())[:MAX_HOSTS])
        self._paths = {}
        self._show_grid()
        self._note.setText("Testing…" if len(tried) > 1 else "It takes two hosts that are online")
        if len(tried) > 1:
            self._again.setEnabled(False)
            task = BackgroundTask("Testing the paths")
            work = partial(try_paths, self._bridge.deck.monitor, tried, task.cancelled)
            self._bridge.run(work, self._show_paths, self._end_trying, task)

    def _end_trying(self) -> None:
        self._again.setEnabled(True)
        if not self._paths:
            self._note.setText("Not tested")

    def _end_measuring(self) -> None:
        self._measure.setEnabled(True)
        self.result.setText(self.result.text().removeprefix("Measuring…"))

    def _show_paths(self, paths: dict[tuple[str, str], NetworkPath]) -> None:
        self._paths = paths
        failed = sum(bool(path.fault) for path in paths.values())
        working = sum(path.latency_ms is not None for path in paths.values())
        note = f"{working} of {counted(len(paths), 'path')} work, as of {moment(time.time())}"
        if failed:
            note += ". Training needs every port open between its hosts"
        if len(self._addresses) > MAX_HOSTS:
            note += f". Only the first {MAX_HOSTS} hosts: choose a group for the others"
        self._note.setText(note)
        self._show_grid()

    def _show_grid(self) -> None:
        hosts = list(self._addresses)[:MAX_HOSTS]
        rows = [[Cell(a, bold=True), *(self._cell(a, b) for b in hosts)] for a in hosts]
        self.sheet.show_sheet(["From ↓  to →", *hosts], rows)

    def _cell(self, sender: str, receiver: str) -> Cell:
        path = self._paths.get((sender, receiver))
        if path is None:
            return Cell("" if sender == receiver else "…", Tone.MUTED)
        route = f"{sender} to {receiver} at {self._addresses[receiver]}"
        if path.fault:
            return Cell(
                mark=marks.ERROR.saying("Blocked"), flagged=True, hint=f"{route}: {path.fault}"
            )
        if path.latency_ms is None:
            return Cell(mark=marks.SKIPPED.saying("Not tried"), tone=Tone.MUTED, hint=path.untried)
        speed = self._speeds.get((sender, receiver))
        text = f"{path.latency_ms:.2f} ms" + (f" · {_bit_rate(speed)}" if speed else "")
        return Cell(
            mark=marks.HEALTHY.saying(text),
            hint=f"{route}: the best of three TCP handshakes. Click to choose it for bandwidth.",
            action=partial(self._choose, sender, receiver),
        )

    def _choose(self, sender: str, receiver: str) -> None:
        self.source.setCurrentText(sender)
        self.target.setCurrentText(receiver)

    def _measure_bandwidth(self) -> None:
        sender = self.source.currentText()
        receiver = self.target.currentText()
        pair = (sender, receiver)
        if sender == receiver or not all(pair):
            self.result.setText("Choose two different hosts.")
            return
        monitor = self._bridge.deck.monitor
        address = self._addresses[receiver]
        speeds = self._speeds

        def measure() -> int | str:
            try:
                return measure_bandwidth(monitor, sender, receiver, address)
            except CallError as error:
                return str(error)

        def show(answer: int | str) -> None:
            if isinstance(answer, int):
                speeds[pair] = answer
                answer = _bit_rate(answer)
            self.result.setText(f"{sender} to {receiver}: {answer}")
            self._show_grid()

        self._measure.setEnabled(False)
        self.result.setText("Measuring…")
        task = BackgroundTask("Measuring bandwidth", can_cancel=False)
        self._bridge.run(measure, show, self._end_measuring, task)


def _networks(nodes: list[Node]) -> dict[str, dict[str, str]]:
    """Map each network to its hosts' addresses on it. The training network comes first."""
    facts = {node.name: node.facts for node in nodes}
    training = training_subnet(trainers(nodes))
    subnets = [each for each in list_subnets(facts) if len(each.links) > 1]
    subnets.sort(key=lambda each: training is None or each.network != training.network)
    links = {str(each.network): each.links for each in subnets}
    links[ROUTED] = {host: link for host, each in facts.items() if (link := routed_link(each))}
    return {name: {h: str(k.address.ip) for h, k in own.items()} for name, own in links.items()}


def _bit_rate(bits_per_s: int) -> str:
    return f"{bits_per_s / 1e9:.1f} Gb/s" if bits_per_s >= 1e9 else f"{bits_per_s / 1e6:.0f} Mb/s"
