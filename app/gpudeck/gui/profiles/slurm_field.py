"""The field for a profile's `[slurm]` table, and what keeps its choices current."""

from collections.abc import Mapping
from typing import Any

from PySide6.QtCore import QObject

from gpudeck.gui.bridge import Bridge
from gpudeck.gui.poller import Poller
from gpudeck.gui.widgets.fields import (
    ChoiceField,
    Field,
    FlagField,
    Form,
    LineField,
    number_or_text,
)
from gpudeck.gui.widgets.layout import column, panel
from gpudeck.model.cluster import Cluster
from gpudeck.model.cluster_wording import partition_limits
from gpudeck.model.slurm import SlurmOptions
from gpudeck.model.validation import FieldError
from gpudeck.rules.slurm_gpus import count_by_type

READ_INTERVAL_S = 300.0
RETRY_INTERVAL_S = 30.0
ALWAYS_SHOWN = ("nodes", "time", "partition")


class SlurmField(Field):
    """`login_node` is the connected host whose cluster is to be offered, if there is one."""

    def __init__(self) -> None:
        self.login_node: str | None = None
        self._clusters: dict[str | None, Cluster] = {}
        self._defaults = SlurmOptions().model_dump()
        self._revealed: set[str] = set()
        self._is_folded = True
        self._partition = ChoiceField("Partition", {}, hint="The default", parse=str)
        self._gpu_type = ChoiceField("GPU type", {}, hint="Any", parse=str)
        time = LineField("Time", "h:mm:ss")
        time.setToolTip("Slurm's time limit: 30 for minutes, 4:00:00, or 2-12:00:00 with days.")
        check = FlagField("Check each node as the job starts")
        check.setToolTip("A node with a broken driver then fails the job at once, by name.")
        self.form = Form(
            [
                {"nodes": LineField("Nodes", "1", parse=number_or_text), "time": time},
                {"partition": self._partition},
                {"gpu_type": self._gpu_type},
                {
                    "account": LineField("Account", "The default"),
                    "qos": LineField("QOS", "The default"),
                },
                {
                    "cpus": LineField("CPUs", "The default", "Per node", parse=number_or_text),
                    "memory": LineField("Memory", "Such as 64G", "Per node"),
                },
                {"options": LineField("Other sbatch options", "--exclusive", mono=True)},
                {"check_nodes": check},
            ],
            spacing=8,
        )
        super().__init__("", panel(column(self.form, margins=12), "inset"))
        self.editor.setAccessibleName("Slurm")
        self.form.edited.connect(self.edited)

    @property
    def cluster(self) -> Cluster | None:
        return self._clusters.get(self.login_node)

    def value(self) -> dict[str, Any]:
        return self.form.data()

    def load(self, value: Mapping[str, Any] | None) -> None:
        self.form.load({**self._defaults, **(value or {})})
        self._revealed = set()

    def fold(self, is_folded: bool) -> None:
        """Folded, it shows the main fields, and those that are set or have had an error."""
        if is_folded != self._is_folded:
            self._is_folded = is_folded
            self._revealed = set()
        self._revealed.update(
            key
            for key, field in self.form.fields.items()
            if field.value() not in (None, self._defaults[key]) or field.error.text()
        )
        self.form.show_only({*ALWAYS_SHOWN, *self._revealed} if is_folded else self.form.fields)

    def show_field_errors(self, field_errors: list[FieldError]) -> None:
        self.form.show_field_errors(field_errors)

    def learn(self, host: str, cluster: Cluster) -> None:
        self._clusters[host] = cluster
        self.offer_choices()

    def offer_choices(self) -> None:
        """Offer the partitions, and the GPU types of the one that is chosen."""
        cluster = self.cluster or Cluster()
        self._partition.offer({each.name: each.name for each in cluster.listed_partitions})
        name = self._partition.text().strip()
        chosen = next(
            (p for p in cluster.partitions if p.name == name or (p.is_default and not name)), None
        )
        limits = chosen and (chosen.max_time_s, chosen.max_nodes) != (None, None)
        self._partition.note.setText(
            f"Up to {partition_limits(chosen)}" if chosen and limits else ""
        )
        types = count_by_type(cluster.nodes_of(chosen.name if chosen else ""))
        self._gpu_type.offer({each: each for each in types if each})


class SlurmChoices(QObject):
    """Reads the cluster for a `SlurmField`, only while that is shown."""

    def __init__(self, bridge: Bridge, field: SlurmField) -> None:
        super().__init__(field)
        self._field = field
        self._clusters = bridge.deck.clusters
        self._poller = Poller(bridge, self._read, self._show, bridge.failed.emit)
        bridge.second_passed.connect(self.poll)

    def poll(self) -> None:
        field = self._field
        if field.login_node and field.isVisible():
            every_s = READ_INTERVAL_S if field.cluster else RETRY_INTERVAL_S
            self._poller.want(field.login_node, every_s)

    def _read(self, host: str) -> tuple[str, Cluster | None]:
        return host, self._clusters.read_without_jobs(host)

    def _show(self, answer: tuple[str, Cluster | None]) -> None:
        host, cluster = answer
        if cluster:
            self._field.learn(host, cluster)
