"""The Cluster page. It asks Slurm only while it is shown."""

import time

from gpudeck.gui import marks
from gpudeck.gui.bridge import Bridge
from gpudeck.gui.cluster.overview import ClusterOverview
from gpudeck.gui.poller import Poller
from gpudeck.gui.theme import Tone
from gpudeck.gui.widgets.banner import Banner, EmptyView
from gpudeck.gui.widgets.controls import ComboBox, icon_button, search_box
from gpudeck.gui.widgets.layout import STRETCH, column, page_header, scrolling
from gpudeck.gui.widgets.tabs import LiveView
from gpudeck.gui.widgets.text import ElidedLabel, Label, MarkLabel
from gpudeck.model.cluster_wording import cluster_title
from gpudeck.model.status import HostState
from gpudeck.model.wording import duration
from gpudeck.services import ClusterReading

READ_INTERVAL_S = 30.0
ALL_PARTITIONS = "All partitions"


class ClusterPage(LiveView):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._bridge = bridge
        self._clusters = bridge.deck.clusters
        self._shown: object = None
        self.host = ComboBox("Login node")
        self.partition = ComboBox("Partition")
        self.search = search_box("Search jobs and nodes")
        self.search.setFixedWidth(200)
        self.overview = ClusterOverview()
        self.banner = Banner()
        self._about = ElidedLabel(tone=Tone.MUTED)
        self._age = MarkLabel(12)
        self._empty = EmptyView("server-network", "", "")
        self._body = scrolling(column(self.overview, margins=16))
        again = icon_button("refresh", "Ask Slurm again", self._ask_again, kind="")
        title = Label("Cluster", 18, bold=True)
        controls = (self._age, self.host, self.partition, self.search, again)
        header = page_header(title, self._about, STRETCH, *controls)
        self.setLayout(column(header, self.banner, (self._body, 1), (self._empty, 1), spacing=0))
        self._poller = Poller(bridge, self._read, lambda _: self.refresh(), self.banner.say)
        self.host.currentTextChanged.connect(self.refresh)
        self.partition.currentTextChanged.connect(self.refresh)
        self.search.textChanged.connect(self.refresh)
        bridge.second_passed.connect(self.refresh)

    def select(self, host: str) -> None:
        self.host.setCurrentText(host)

    def fill(self) -> None:
        self.host.offer(self._bridge.fleet.slurm_hosts)
        self.host.setVisible(self.host.count() > 1)
        self._ask()
        host = self.host.currentText()
        reading = self._clusters.last(host)
        cluster = reading.cluster
        self._show_state(host, reading)
        self._body.setVisible(cluster is not None)
        self._empty.setVisible(cluster is None)
        names = [each.name for each in cluster.listed_partitions] if cluster else []
        self.partition.offer([ALL_PARTITIONS, *names])
        partition = self.partition.currentText() if self.partition.currentIndex() else ""
        wanted = (host, reading.read_at, reading.queue is None, partition, self.search.text())
        if cluster and wanted != self._shown:
            self._shown = wanted
            self.overview.show_nodes(cluster, partition, self.search.text())
            offset_s = self._bridge.fleet.hosts[host].status.clock_offset_s
            then = time.time() - offset_s - (reading.age_s or 0)
            self.overview.show_jobs(cluster, reading.queue, partition, self.search.text(), then)

    def _ask_again(self) -> None:
        self._poller.expire()
        self._ask()

    def _ask(self) -> None:
        """A host that goes offline or comes back makes a new question, which is asked at once."""
        if host := self._bridge.fleet.hosts.get(self.host.currentText()):
            self._poller.want((host.status.name, host.status.online), READ_INTERVAL_S)

    def _read(self, question: tuple[str, bool]) -> ClusterReading:
        return self._clusters.read(question[0])

    def _show_state(self, host: str, reading: ClusterReading) -> None:
        cluster = reading.cluster
        problem = reading.problem and f"Slurm could not be read on {host}: {reading.problem}"
        self._about.setText(f"{cluster_title(cluster)} · through {host}" if cluster else "")
        self.banner.say(problem if cluster else "")
        age = f"{duration(reading.age_s or 0)} ago"
        if problem:
            mark = marks.HOST_STATE[HostState.STALE].saying(f"Stale: read {age}")
        else:
            mark = marks.QUEUED.saying(f"Read {age}")
        self._age.show_mark(mark if cluster else None)
        if host:
            self._empty.title.setText("No answer from Slurm" if problem else "Asking Slurm…")
            self._empty.text.setText(problem)
        else:
            self._empty.title.setText("No host has Slurm")
            self._empty.text.setText("Add your cluster's login node on the Fleet page.")
