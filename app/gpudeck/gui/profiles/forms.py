"""The form of a launch profile."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, get_args

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QApplication, QBoxLayout

from gpudeck.gui.profiles.folder_field import FolderField
from gpudeck.gui.profiles.overrides_field import OverridesField
from gpudeck.gui.profiles.pattern_trial import PatternTrial
from gpudeck.gui.profiles.settings_form import SAME, SettingsForm, offer_choices
from gpudeck.gui.profiles.slurm_field import SlurmField
from gpudeck.gui.profiles.variables_field import ParametersField, VariablesField
from gpudeck.gui.widgets.controls import button, caption
from gpudeck.gui.widgets.fields import (
    ChoiceField,
    CodeField,
    Field,
    FlagField,
    Form,
    LineField,
    number_or_text,
)
from gpudeck.gui.widgets.hosts_field import HostsField, free_gpus
from gpudeck.gui.widgets.layout import STRETCH, row
from gpudeck.launchers import LAUNCHERS
from gpudeck.model.host import UnknownName
from gpudeck.model.profile import (
    DEFAULT_LAUNCHER,
    FIRST_HOST,
    PATTERN_GROUPS,
    MetricUnit,
    Profile,
    StopSignal,
)
from gpudeck.model.validation import FieldError
from gpudeck.rules.networks import outward_links
from gpudeck.services import Contents, Fleet

GPU_CHOICES = {"All free": "free", "None (CPU)": 0, "1": 1, "2": 2, "4": 4, "8": 8}
SLURM_GPU_CHOICES = {"Not set": "free", "None (CPU)": 0, "1": 1, "2": 2, "4": 4, "8": 8}
EXECUTORS = {"Directly, over SSH": "ssh", "Through Slurm": "slurm"}
# The titles of fields without Slurm, and with it.
TITLES = {
    "hosts": ("Hosts", "Login node"),
    "gpus": ("GPUs per host", "GPUs per node"),
    "processes": ("Processes per host", "Processes per node"),
}
NOT_FOR_SLURM = (
    "any_hosts", "independent_hosts", "host", "rendezvous", "peer_silence_s", "max_stall",
    "stop_signal", "stop_grace_s",
)  # fmt: skip
LEADER_NOTE = "The first one leads"
COMMAND_NOTE = "As for one process"
ALWAYS_SHOWN = ("command", "hosts", "gpus", "environment", "workdir")
MORE_SETTINGS = "More settings"
FEWER_SETTINGS = "Fewer settings"


class ProfileForm(SettingsForm):
    """Shows the main fields. The others are folded away, unless they are set or have an error.

    `browse_requested` carries a field for a working folder, and the hosts that it is for.
    `found_environments` are offered after the saved ones.
    """

    browse_requested = Signal(object, list)

    def __init__(self) -> None:
        self.hosts = HostsField(LEADER_NOTE)
        self.command = CodeField("Command", "python train.py --epochs 90", COMMAND_NOTE)
        self.slurm = SlurmField()
        self._is_for_slurm = False
        self._has_slurm = False
        self._has_slurm_error = False
        self._is_unfolded = False
        self._revealed: set[str] = set()
        self._folded_launcher = DEFAULT_LAUNCHER
        self._next_host = ""
        self.found_environments: list[str] = []
        self.overrides = OverridesField(self._new_override_form)
        self.workdir = FolderField("Working folder", "~")
        launchers = {f"{name} · {each.summary}": name for name, each in LAUNCHERS.items()}
        super().__init__(
            [
                {"command": self.command},
                {"hosts": self.hosts},
                {"executor": ChoiceField("Start it", EXECUTORS)},
                {
                    "gpus": _gpus("GPUs per host", "All free"),
                    "processes": _number("Processes per host", "auto"),
                },
                {"environment": ChoiceField("Environment", {"None": None})},
                {"workdir": self.workdir},
                {"slurm": self.slurm},
                {"launcher": ChoiceField("Launcher", launchers)},
                {
                    "rendezvous": ChoiceField("Rendezvous", {"static": "static", "c10d": "c10d"}),
                    "controller": ChoiceField("Controller", {"MPI": "mpi", "Gloo": "gloo"}),
                    "servers": _number("Servers", "One on each host"),
                },
                {"launcher_args": LineField("Extra options for the launcher", mono=True)},
                {"pass_local_rank": FlagField("Give the script --local_rank")},
                {"expand": FlagField("Expand ~, $NAME and * on the host")},
                {"parameters": ParametersField()},
                {"interface": _interface("auto"), "port": _number("Port", "auto")},
                {"any_hosts": _any_hosts()},
                {"independent_hosts": _independent_hosts()},
                {"variables": VariablesField()},
                {"host": self.overrides},
                "Before it starts",
                {"copy_from": _copy_source(), "copy_exclude": _copy_exclude()},
                {"copy_skip_ignored": _copy_skip_ignored()},
                {"before": CodeField("Run first", "python prepare.py", "In bash, on each host", 2)},
                "After it succeeds",
                {"after": CodeField("Then run", "python eval.py", "In bash, on each host", 2)},
                "Its results",
                {"output": _output(), "ports": _ports()},
                "Reading its output",
                *_reading_rows(),
                "Stopping it",
                {"max_time": _time_limit(), "max_stall": _stall_limit()},
                {
                    "stop_signal": _stop_signal(),
                    "stop_grace_s": _number("Stop grace, s", "10", "Time until it is killed."),
                    "peer_silence_s": _number(
                        "Silence limit, s",
                        "600",
                        "A host that is silent for this long counts as failed.",
                    ),
                },
                "If it fails",
                {"retries": _retries(), "resume_args": _resume_args()},
            ]
        )
        self.next_host = button("", lambda: self.hosts.add(self._next_host), kind="link")
        self.add_below("hosts", self.next_host)
        self.fold = button(MORE_SETTINGS, self._toggle_fold, kind="link")
        layout = self.layout()
        assert isinstance(layout, QBoxLayout)
        layout.addLayout(row(self.fold, STRETCH))
        self.trial = PatternTrial(self.data)
        self.add_below("metric_pattern", self.trial, stretched=True)
        self.edited.connect(self.trial.refresh)
        self.workdir.browse_requested.connect(
            lambda: self.browse_requested.emit(self.workdir, list(self.overrides.hosts))
        )

    def load(self, data: Mapping[str, Any]) -> None:
        super().load(data)
        self._revealed = set()
        self._folded_launcher = DEFAULT_LAUNCHER

    def fold_launcher(self) -> None:
        """Take the launcher as not set: a new profile's is our choice, and not the user's."""
        self._folded_launcher = self.fields["launcher"].value()
        self._revealed.discard("launcher")
        self._show_what_applies()

    def offer(self, contents: Contents, fleet: Fleet) -> None:
        self.trial.refresh()
        self.hosts.inventory = contents.inventory
        self.hosts.health = fleet.hosts
        try:
            names = [host.name for host in contents.inventory.select(self.hosts.value())]
        except UnknownName:
            names = contents.inventory.names
        self.overrides.hosts = names
        login_nodes = [fleet.hosts[name].status for name in fleet.slurm_hosts if name in names]
        self._follow_executor()
        self._has_slurm = bool(login_nodes)
        self._show_what_applies()
        self._offer_next_host(fleet, names)
        self.slurm.login_node = next((each.name for each in login_nodes if each.online), None)
        self.slurm.offer_choices()
        environments = {name: name for name in contents.environments}
        found = {label: label for label in self.found_environments}
        offer_choices(self.fields["environment"], {"None": None} | environments | found)
        # A login node's interfaces say nothing of the compute nodes'.
        known = () if self._is_for_slurm else names
        offer_choices(self.fields["interface"], _interface_choices(fleet, known))
        for host, form in self.overrides.forms.items():
            offer_choices(form.fields["environment"], {SAME: None} | environments)
            offer_choices(form.fields["interface"], _interface_choices(fleet, [host]))

    def show_field_errors(self, field_errors: list[FieldError]) -> None:
        super().show_field_errors(field_errors)
        # An error blocks saving, so it must stay in view under either executor.
        self._has_slurm_error = any(each.key[:1] == ("slurm",) for each in field_errors)
        self._revealed.update(each.key[0] for each in field_errors if each.key)
        self._show_what_applies()

    def _toggle_fold(self) -> None:
        self._is_unfolded = not self._is_unfolded
        self._revealed = {key for key, field in self.fields.items() if field.error.isVisible()}
        self.fold.setText(FEWER_SETTINGS if self._is_unfolded else MORE_SETTINGS)
        self._show_what_applies()

    def _offer_next_host(self, fleet: Fleet, chosen: list[str]) -> None:
        """Put the healthiest other host that can take the job one click away."""
        on_cpu = self.fields["gpus"].value() == 0
        others = [
            host
            for name, host in fleet.hosts.items()
            if name not in chosen and (host.status.online if on_cpu else host.takes_a_job)
        ]
        best = min(others, key=lambda host: len(host.problems), default=None)
        self.next_host.setVisible(best is not None and not self._is_for_slurm)
        if best:
            self._next_host = best.status.name
            self.next_host.setText(caption(f"Add {self._next_host} · {free_gpus(best)}"))
            self.next_host.setAccessibleName(f"Add {self._next_host}")

    def _follow_executor(self) -> None:
        is_for_slurm = self.fields["executor"].value() == "slurm"
        if is_for_slurm == self._is_for_slurm:
            return
        self._is_for_slurm = is_for_slurm
        for key, (direct, with_slurm) in TITLES.items():
            self.fields[key].set_title(with_slurm if is_for_slurm else direct)
        self.hosts.note.setText("" if is_for_slurm else LEADER_NOTE)
        gpus = self.fields["gpus"]
        chosen = gpus.value()
        offer_choices(gpus, SLURM_GPU_CHOICES if is_for_slurm else GPU_CHOICES)
        gpus.load("free" if chosen is None else chosen)

    def _show_what_applies(self) -> None:
        """A field that came into view stays there, so that the form does not jump under an edit.

        A key that means nothing to Slurm is shown only if it is set.
        """
        self._revealed.update(key for key in self.fields if self._is_in_use(key))
        shown = {*ALWAYS_SHOWN, *self._revealed}
        if self._is_unfolded:
            shown |= self.fields.keys() - {
                "executor",
                *(NOT_FOR_SLURM if self._is_for_slurm else ()),
            }
        elif not self.fields["copy_from"].value():
            shown.discard("copy_skip_ignored")
        launcher = LAUNCHERS.get(self.fields["launcher"].value(), LAUNCHERS[DEFAULT_LAUNCHER])
        shown -= {key for each in LAUNCHERS.values() for key in each.keys} - {*launcher.keys}
        if self._has_slurm:
            shown.add("executor")
        shown.discard("slurm")
        if self._is_for_slurm or self._has_slurm_error:
            shown.add("slurm")
        self.show_only(shown)
        self.slurm.fold(not self._is_unfolded)
        is_implied = "launcher" not in shown and self._folded_launcher != DEFAULT_LAUNCHER
        self.command.note.setText(
            f"One process, for {self._folded_launcher}" if is_implied else COMMAND_NOTE
        )

    def _is_in_use(self, key: str) -> bool:
        field = self.fields[key]
        default = Profile.model_fields[key].get_default(call_default_factory=True)
        if key == "launcher":
            default = self._folded_launcher
        focused = QApplication.focusWidget()
        has_focus = focused is not None and field.isAncestorOf(focused)
        return field.value() not in (None, default, [], {}) or has_focus

    def _new_override_form(self) -> Form:
        workdir = FolderField("Working folder", SAME)
        workdir.browse_requested.connect(self._browse_for_override)
        return _host_override_form(workdir)

    def _browse_for_override(self) -> None:
        for host, form in self.overrides.forms.items():
            if form.fields["workdir"] is self.sender():
                self.browse_requested.emit(form.fields["workdir"], [host])
                return


def _reading_rows() -> list[dict[str, Field]]:
    scopes = {"Auto-detect": "auto", "Each process": "per-rank", "The whole job": "whole-job"}
    pattern = LineField(
        "Own throughput pattern", r"speed (?P<rate>[\d.]+)", "Seldom needed", mono=True
    )
    pattern.setToolTip(f"A regular expression with some of the groups {', '.join(PATTERN_GROUPS)}.")
    log_file = LineField("Also read the file", "logs/train*.log", mono=True)
    log_file.setToolTip("On the first host, from the working folder. Only what is added is read.")
    return [
        {"metric_pattern": pattern},
        {
            "metric_unit": ChoiceField("Its unit", {unit: unit for unit in get_args(MetricUnit)}),
            "metric_scope": ChoiceField("Printed rates are for", scopes),
        },
        {
            "log_file": log_file,
            "log_limit_mb": _number("Log limit, MB", "1000", "Beyond it, the middle is dropped."),
        },
        {"metrics_files": _metrics_files()},
        {"find_metrics_files": _find_metrics_files()},
    ]


def _output() -> Field:
    field = LineField("Output folder", "runs/{run}", mono=True)
    field.setToolTip("Made for each run. The job gets it as {output}, and as GPUDECK_OUTPUT.")
    return field


def _ports() -> Field:
    field = LineField(
        "Ports to forward",
        "None",
        parse=lambda text: [number_or_text(word) for word in re.findall(r"[^\s,\[\]]+", text)],
        describe=lambda ports: ", ".join(map(str, ports)),
    )
    field.setToolTip("Such as 6006. Open, on the run, forwards them to this computer.")
    return field


def _time_limit() -> Field:
    field = LineField("Time limit", "None", "Such as 12h")
    field.setToolTip("After this long, its hosts stop it. Write 90m, 12h or 1d12h.")
    return field


def _stall_limit() -> Field:
    field = LineField("Stall limit", "None", "Such as 30m")
    field.setToolTip("Its hosts stop it once it has stalled for this long.")
    return field


def _retries() -> Field:
    meaning = "How often it is queued again after a failure outside its code, such as a reboot."
    return _number("Retries", "0", meaning)


def _resume_args() -> Field:
    field = LineField("Arguments to resume", "--resume", mono=True)
    field.setToolTip("Added to the command from the second attempt on.")
    return field


def _stop_signal() -> Field:
    field = ChoiceField("Stop signal", {name: name for name in get_args(StopSignal)})
    field.setToolTip("The one on which your script saves a checkpoint.")
    return field


def _host_override_form(workdir: Field) -> Form:
    rows: list[dict[str, Field]] = [
        {"interface": _interface(SAME), "environment": ChoiceField("Environment", {SAME: None})},
        {"gpus": _gpus("GPUs", SAME), "processes": _number("Processes", SAME)},
        {"workdir": workdir},
        {"variables": VariablesField()},
    ]
    return Form(rows, spacing=8)


def _number(title: str, hint: str, meaning: str = "") -> Field:
    field = LineField(title, hint, parse=number_or_text)
    field.setToolTip(meaning)
    return field


def _any_hosts() -> Field:
    meaning = "Runs on only this many of the hosts: the first ones that have free GPUs."
    return _number("Number of hosts to use", "All of them", meaning)


def _independent_hosts() -> Field:
    field = FlagField("Each host runs a job of its own")
    field.setToolTip("Turns off the errors and alerts about hosts that do not train together.")
    return field


def _copy_source() -> Field:
    choices = {"Nowhere": None, "The first host": FIRST_HOST}
    field = ChoiceField("Copy from", choices, hint="Nowhere", parse=str)
    field.setToolTip("Or type the path of a folder on this computer. Only changed files are sent.")
    return field


def _patterns(title: str, hint: str, note: str = "") -> Field:
    return LineField(
        title,
        hint,
        note,
        mono=True,
        parse=lambda text: [each.strip() for each in text.split(",") if each.strip()],
        describe=", ".join,
    )


def _metrics_files() -> Field:
    field = _patterns("Metrics files", "out/*/metrics.csv, tensorboard/", "If they are not found")
    field.setToolTip("TensorBoard, CSV or JSON-lines files, from the working folder.")
    return field


def _find_metrics_files() -> Field:
    field = FlagField("Find the metrics files that the job writes")
    field.setToolTip("Each of the job's Python processes notes the files that it opens.")
    return field


def _copy_exclude() -> Field:
    field = _patterns("Leave out", "data/, *.ckpt")
    field.setToolTip("Patterns as in .gitignore, with commas between them.")
    return field


def _copy_skip_ignored() -> Field:
    field = FlagField("Leave out venvs and what git ignores")
    field.setToolTip("Follows every .gitignore in the folder, and skips conda environments too.")
    return field


def _interface(hint: str) -> Field:
    field = ChoiceField("Interface", {"auto": "auto"}, hint=hint, parse=str)
    field.setToolTip('"auto" finds the network that the hosts share. Or give a name, or a subnet.')
    return field


def _gpus(title: str, hint: str) -> Field:
    field = ChoiceField(title, GPU_CHOICES, hint=hint, parse=_parse_gpus, describe=_describe_gpus)
    field.setToolTip("A count picks free GPUs. A list such as [0, 1] names them by index.")
    return field


def _parse_gpus(text: str) -> object:
    if "," in text or text.startswith("["):
        return [number_or_text(word) for word in re.findall(r"[^\s,\[\]]+", text)]
    return number_or_text(text)


def _describe_gpus(value: object) -> str:
    return str(list(value) if isinstance(value, tuple) else value)


def _interface_choices(fleet: Fleet, hosts: Iterable[str]) -> dict[str, object]:
    known = (fleet.hosts[name].status.facts for name in hosts if name in fleet.hosts)
    links = [link for facts in known if facts for link in outward_links(facts)]
    names = sorted({link.interface.name for link in links})
    subnets = sorted({str(link.address.network) for link in links})
    return {text: text for text in ("auto", *names, *subnets)}
