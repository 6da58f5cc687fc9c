"""The Launch tab: a profile's form, with its preflight and its exact commands beside it."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain, count
from pathlib import Path

from PySide6.QtCore import QObject
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QFileDialog, QWidget

from gpudeck.checks.copying import check_live_runs
from gpudeck.gui import marks
from gpudeck.gui.bridge import BackgroundTask, Bridge
from gpudeck.gui.profiles.copy_dialog import CopyDialog
from gpudeck.gui.profiles.describe import (
    blocks_of,
    describe,
    field_notes,
    value_requests,
    why_no_plan,
)
from gpudeck.gui.profiles.editor import Editor
from gpudeck.gui.profiles.environment_finder import EnvironmentFinder
from gpudeck.gui.profiles.file_list_view import FileListView
from gpudeck.gui.profiles.forms import ProfileForm
from gpudeck.gui.profiles.launch_control import LaunchControl
from gpudeck.gui.profiles.paste_dialog import PasteDialog
from gpudeck.gui.profiles.preflight_view import PreflightView
from gpudeck.gui.profiles.preview_view import PreviewView
from gpudeck.gui.profiles.pull_view import PullView
from gpudeck.gui.profiles.queue_dialog import QueueDialog
from gpudeck.gui.profiles.starters import starter_entries
from gpudeck.gui.profiles.values_view import ValuesView
from gpudeck.gui.widgets.banner import EmptyView
from gpudeck.gui.widgets.controls import (
    Action,
    attach_menu,
    button,
    enabled_where_possible,
    icon_button,
)
from gpudeck.gui.widgets.dialogs import ask
from gpudeck.gui.widgets.layout import STRETCH, column, panel, row, scroll_to, scrolling
from gpudeck.gui.widgets.text import MarkLabel, without_backticks
from gpudeck.launchers.sbatch import script_name
from gpudeck.model.copying import CopyPlan
from gpudeck.model.finding import Remedy, errors_in
from gpudeck.model.parameters import NO_DEFAULT
from gpudeck.model.preflight import Report
from gpudeck.model.profile import GpuChoice, Job, Profile
from gpudeck.model.queueing import Sweep
from gpudeck.model.wording import counted
from gpudeck.rules.waiting import lacks_gpus, lasting_errors
from gpudeck.services import (
    Example,
    FoundEnvironment,
    Goal,
    HostHealth,
    can_rehearse,
    export_script,
    find_example,
    install_example,
)

START_WHEN_FREE = "Start when free…"
COMMANDS_TITLE = "Exact command per host"


class LaunchTab(QObject):
    def __init__(self, bridge: Bridge, parent: QWidget) -> None:
        super().__init__(parent)
        self._bridge = bridge
        self.form = ProfileForm()
        toml_folder = bridge.deck.catalog.profiles
        self.editor = Editor(
            bridge, self.form, "profile", toml_folder, lambda contents: contents.profiles
        )
        self.control = LaunchControl(bridge, self.editor)
        self.found = EnvironmentFinder(bridge, self.editor, self.form)
        self.sweep = button("Sweep…", self._sweep, icon="tune-variant", kind="chip")
        self.sweep.setToolTip("Give parameters several values, and queue a run for each")
        note = "For this launch. The profile keeps its defaults"
        self.values = ValuesView("Parameters", note, self.sweep)
        self._sweeps: dict[str, Sweep] = {}
        self._values_of: str | None = None
        self.preflight = PreflightView()
        self.pull = PullView(bridge)
        self.preview = PreviewView(COMMANDS_TITLE)
        self.view = self._make_view()
        self._verdict = MarkLabel(12, bold=True)
        self.force = button("Launch anyway…", self._force)
        self.check = button("Check", self._check_or_cancel, icon="refresh")
        self.launch = button("Launch", self._launch_or_queue, icon="play", kind="primary")
        for each, keys in (
            (self.check, "F5"),
            (self.launch, "Ctrl+Return"),
            (self.launch, "Ctrl+Enter"),
        ):
            each.setToolTip(keys)
            QShortcut(QKeySequence(keys), each).activated.connect(each.click)
        self.more = icon_button("dots-horizontal", "More ways to try it", kind="")
        attach_menu(self.more, self._more_menu)
        self.buttons = panel(row(self._verdict, self.force, self.more, self.check, self.launch))
        self.control.changed.connect(self.refresh)
        self.editor.changed.connect(self._ask_for_values)
        self.values.edited.connect(self._ask_for_values)
        self.preflight.remedy_chosen.connect(self._apply)
        self.preflight.environment_chosen.connect(self._fix_environment)
        self.found.changed.connect(self.refresh)
        self.found.suggested.connect(self._take_suggestion)
        self.form.fold.clicked.connect(self.view.refit_form)
        self.preflight.conflicts_decided.connect(self.control.decide)
        self.preflight.copy_opened.connect(self._show_copy)
        self.preflight.pull_requested.connect(self.pull.pull)
        self.pull.busy_changed.connect(self.preflight.set_pulling)
        self.pull.pulled.connect(self._check_after_pull)
        self.control.held_up.connect(self._ask_to_copy)
        self.view.list.played.connect(self.play)
        bridge.second_passed.connect(self._refresh_if_shown)

    @property
    def _is_for_slurm(self) -> bool:
        return bool(self.control.job and self.control.job.profile.is_for_slurm)

    def refresh(self) -> None:
        control = self.control
        report = control.report()
        if self.view.isVisible() and self.editor.is_editing:
            self.found.follow_hosts()
        self.preflight.offer_environment(self.found.best)
        self.form.offer(self._bridge.deck.catalog.contents, self._bridge.fleet)
        self.preflight.setVisible(report is not None)
        if report:
            self.preflight.show_report(report, control.is_checking, control.outcomes)
            self.form.show_field_errors(field_notes(report))
        self.preview.title.say("Exact sbatch script" if self._is_for_slurm else COMMANDS_TITLE)
        if report and report.plan:
            self.preview.show_blocks(blocks_of(report, report.plan))
        else:
            self.preview.show_blocks([], why_no_plan(report) if report else control.obstacle)
        self._refresh_buttons(report)

    def _ask_for_values(self) -> None:
        """Show a field for each parameter. What was typed for another profile is dropped."""
        if self.editor.name != self._values_of:
            self._values_of = self.editor.name
            self.values.ask_for([])
        if profile := self.editor.value:
            self.values.ask_for(value_requests(profile, self.values.values))
        self.control.set_values(self.values.values)

    def _make_view(self) -> FileListView[Profile]:
        new = icon_button("plus", "New profile", kind="")
        attach_menu(
            new,
            lambda: [
                ("New profile…", self.create),
                ("New profile from a command…", self._create_from_command),
                *starter_entries(self._bridge, self.editor),
                ("Run an example job", self.run_example),
            ],
        )
        empty = EmptyView(
            "rocket-launch-outline",
            "No launch profiles yet",
            "A profile says what to run, and on which hosts.\n"
            "The example copies a small training script to ~/gpudeck-example on up to two hosts.",
            button("New profile", self.create, icon="plus", kind="primary"),
            button("From a command", self._create_from_command),
            button("Run an example job", self.run_example, icon="play"),
        )
        cards = self.values, self.preflight, self.pull, self.preview
        beside = scrolling(column(*cards, STRETCH, margins=16))
        self.preflight.card_wanted.connect(partial(scroll_to, beside))
        return FileListView(self.editor, describe, new, beside, empty)

    def _refresh_buttons(self, report: Report | None) -> None:
        control = self.control
        is_busy = control.is_checking or control.is_starting
        is_checked = bool(report and report.complete)
        errors = errors_in(report.findings) if report and is_checked else []
        must_wait = self._must_wait(report)
        to_fix = lasting_errors(errors) if must_wait or control.queue else errors
        how_many = counted(self.preflight.count(to_fix), "error")
        verdict = marks.ERROR.saying(f"Fix {how_many} to launch") if to_fix else None
        self._verdict.show_mark(
            marks.WAITING.saying("Starting…") if control.is_starting else verdict
        )
        may_force = to_fix if control.queue else errors and report and report.plan
        self.force.setVisible(bool(may_force) and not is_busy)
        self.force.setText("Queue anyway…" if control.queue else "Launch anyway…")
        if control.is_checking:
            self.check.setText("Cancel")
        else:
            self.check.setText("Check again" if is_checked else "Check")
        self.check.setEnabled(report is not None and not control.is_starting)
        self.launch.setText(START_WHEN_FREE if must_wait else "Launch")
        self.launch.setEnabled(report is not None and not to_fix and not is_busy)
        self.sweep.setEnabled(not is_busy)

    def _must_wait(self, report: Report | None) -> bool:
        return report is not None and lacks_gpus((*report.findings, *self.control.outcomes))

    def _launch_or_queue(self) -> None:
        if self.launch.text() == START_WHEN_FREE:
            self._queue("when its GPUs are free")
        else:
            self.control.begin(Goal.LAUNCH)

    def _queue(self, when: str) -> None:
        dialog = QueueDialog(self.view, f"Start {self.editor.name} {when}", {}, {})
        if dialog.ask():
            self.control.begin(Goal.LAUNCH, queue=dialog.options)

    def _sweep(self) -> None:
        name = self.editor.name
        if not (name and self.editor.value):
            return
        usual = {**self.editor.value.values, **self.values.values}
        dialog = QueueDialog(self.view, f"Sweep {name}", usual, self._sweeps.get(name, {}))
        if dialog.ask() and (options := dialog.options):
            self._sweeps[name] = options.sweep
            needed = {n: options.sweep[n][0] for n, value in usual.items() if value == NO_DEFAULT}
            self.values.type_in({**self.values.values, **needed})
            self.control.begin(Goal.LAUNCH, queue=options)

    def _more_menu(self) -> list[tuple[str, Action | None]]:
        control = self.control
        report = control.report()
        job = None if control.is_checking or control.is_starting else control.job
        kind = "an sbatch" if self._is_for_slurm else "a shell"
        entries: list[tuple[str, Action, object]] = [
            ("Start later…", partial(self._queue, "later"), job),
            (
                "Rehearse an all-reduce",
                partial(control.begin, Goal.REHEARSE),
                job and can_rehearse(job),
            ),
            ("Show what will be sent…", self._compare, job and job.profile.copy_from),
            (
                "Copy the folder now",
                partial(control.begin, Goal.COPY),
                job and job.profile.copy_from,
            ),
            (f"Save as {kind} script…", self._export, report and report.plan),
        ]
        return enabled_where_possible(entries)

    def _compare(self) -> None:
        if report := self.control.report():
            launches = self._bridge.deck.launches
            compare = partial(launches.compare_folders, report.job, self.control.choices)
            self._bridge.run(compare, self._show_copy, task=BackgroundTask("Comparing the folders"))

    def _show_copy(self, plan: CopyPlan) -> None:
        job = self.control.job
        dialog = CopyDialog(self.view, plan)
        if dialog.ask() and dialog.decisions and job == self.control.job:
            self.control.decide(dialog.decisions)

    def _ask_to_copy(self, goal: Goal, plan: CopyPlan) -> None:
        paragraphs = (f"{each.message}\n\n{each.fix}" for each in check_live_runs(plan))
        text = without_backticks("\n\n".join(paragraphs))
        answer = "Copy and launch" if goal.launches else "Copy"
        if ask(self.view, "Copy under a live run?", text, (answer, "danger")):
            self.control.begin(goal, plan.live_runs)

    def _export(self) -> None:
        if (report := self.control.report()) and (plan := report.plan):
            job = report.job
            deck = self._bridge.deck
            name = script_name(job) if self._is_for_slurm else f"{job.name}.sh"
            if path := QFileDialog.getSaveFileName(self.view, "Save the plan", name)[0]:
                self._bridge.run(lambda: export_script(deck, job, plan, Path(path)))

    def _create_from_command(self) -> None:
        if self.editor.may_leave():
            dialog = PasteDialog(self._bridge, self.view)
            if dialog.ask() and dialog.draft:
                defaults = Profile.model_construct(hosts=(), command="").model_dump()
                self._sweeps[dialog.name] = dialog.draft.sweep
                self.editor.open_draft(dialog.name, defaults | dialog.draft.profile)

    def _refresh_if_shown(self) -> None:
        if self.view.isVisible():
            self.refresh()

    def play(self, name: str, values: Mapping[str, str] | None = None) -> None:
        """Launch a profile. `values` take the place of those that are typed."""
        if self.view.open(name):
            if values is not None:
                self.values.type_in(values)
            self.control.begin(Goal.LAUNCH)

    def _check_or_cancel(self) -> None:
        if self.control.is_checking:
            self.control.cancel()
        else:
            self.found.search()
            self.control.begin(Goal.CHECK)

    def _check_after_pull(self, job: Job) -> None:
        if self.editor.name == job.name and not self.control.is_checking:
            self.control.begin(Goal.CHECK)

    def _force(self) -> None:
        report = self.control.report()
        queue = self.control.queue
        findings = report.findings if report else ()
        errors = lasting_errors(findings) if queue else errors_in(findings)
        text = "\n".join(f"• {each.message}" for each in errors[:6])
        verb = "Queue" if queue else "Launch"
        if ask(self.view, f"{verb} in spite of errors?", text, (f"{verb} anyway", "danger")):
            self.control.begin(Goal.FORCE, queue=queue)

    def _apply(self, remedy: Remedy) -> None:
        self.editor.change(remedy.changes)
        self.control.begin(Goal.CHECK)

    def _fix_environment(self, found: FoundEnvironment) -> None:
        self.found.use(found)
        self.control.begin(Goal.CHECK)

    def _take_suggestion(self, profile: str, found: FoundEnvironment) -> None:
        """Fill in a new profile's environment, unless it has been saved or is being checked."""
        is_draft = self.editor.name == profile and self.editor.entry is None
        if is_draft and not self.control.is_checking:
            self.found.use(found)

    def create(self, hosts: Sequence[str] | None = None, gpus: GpuChoice | None = None) -> None:
        """Open a new profile. By default it asks for one GPU, on one host that can take a job.

        In a lab that is known to have no GPUs, it runs on the CPU.
        """
        known = self._bridge.fleet.hosts
        hosts = hosts or sorted(known, key=lambda name: not known[name].takes_a_job)[:1]
        if gpus is None:
            gpus = 0 if known and all(map(_has_only_cpus, known.values())) else 1
        # Not validated: if there are no hosts yet, the form shows that error.
        start = Profile.model_construct(
            launcher="torchrun",
            hosts=tuple(hosts),
            gpus=gpus,
            command="python train.py",
            copy_skip_ignored=True,
        )
        names = chain(["train"], (f"train-{number}" for number in count(2)))
        if self.editor.create(start, next(n for n in names if n not in self.editor.entries)):
            self.form.fold_launcher()
            self.found.suggest_for(self.editor.name)
            self.form.command.input.setFocus()
            self.form.command.input.selectAll()

    def run_example(self) -> None:
        bridge = self._bridge
        deck = bridge.deck

        def install(example: Example) -> None:
            task = BackgroundTask("Copying the example", can_cancel=False)
            bridge.run(lambda: install_example(deck, example), self.play, task=task)

        bridge.failed.emit("")
        find = partial(find_example, deck, bridge.fleet)
        bridge.run(find, install, task=BackgroundTask("Looking for PyTorch on the hosts"))


def _has_only_cpus(host: HostHealth) -> bool:
    """A faulty driver hides GPUs, and a login node's are elsewhere."""
    status = host.status
    is_sound = status.online and status.settled and not errors_in(host.findings)
    return is_sound and not (status.gpus or status.has_slurm)
