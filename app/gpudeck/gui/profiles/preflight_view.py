"""The preflight results: a grid of checks by host, and below it a card for each finding."""

import time
from collections.abc import Callable, Iterable
from functools import partial

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QSizePolicy, QWidget

from gpudeck.checks.containers import PULL_CODES
from gpudeck.checks.copying import conflicts_of
from gpudeck.checks.software import lacks_python
from gpudeck.gui import marks
from gpudeck.gui.marks import Mark
from gpudeck.gui.profiles.copy_dialog import CHOICE_LABELS
from gpudeck.gui.profiles.finding_cards import group_alike, join_findings
from gpudeck.gui.theme import Tone
from gpudeck.gui.widgets.controls import button
from gpudeck.gui.widgets.finding import EvidenceSize, FindingView
from gpudeck.gui.widgets.layout import STRETCH, clear, column, panel, row
from gpudeck.gui.widgets.painting import RIGHT
from gpudeck.gui.widgets.table import Cell, Column, Table
from gpudeck.gui.widgets.text import ElidedLabel, Label, MarkLabel
from gpudeck.model.copying import Choice, CopyPlan
from gpudeck.model.finding import Finding, Severity, errors_in, ranked
from gpudeck.model.preflight import Report, Topic, Verdict
from gpudeck.model.profile import Job
from gpudeck.model.wording import counted, duration, some
from gpudeck.services import FoundEnvironment

MAX_PATH = 36
MAX_CARDS = 6
LAYOUT_MS = 50
NOT_CHECKED = Mark("circle-small", Tone.MUTED, "Not checked yet")


class PreflightView(QWidget):
    """Shows the findings of the worst severity, and folds the others behind a link.

    `pull_requested` carries a job, and the hosts on which to pull its image. `card_wanted` carries
    a card to scroll to.
    """

    card_wanted = Signal(object)
    remedy_chosen = Signal(object)
    environment_chosen = Signal(object)
    conflicts_decided = Signal(object)
    copy_opened = Signal(object)
    pull_requested = Signal(object, list)

    def __init__(self) -> None:
        super().__init__()
        self.grid = Table(narrowest=100)
        self.finding_views: list[FindingView] = []
        self._verdicts: dict[tuple[Topic, str], Verdict] = {}
        self._topics: list[Topic] = []
        self._findings: tuple[Finding, ...] = ()
        self._cards: list[list[Finding]] = []
        self._environment: FoundEnvironment | None = None
        self._copy = CopyPlan()
        self._job: Job | None = None
        self._shows_all = False
        self._is_checked = False
        self._outcome_count = 0
        self._wanted = 0
        self._is_pulling = False
        self._tallies = [MarkLabel(12) for _ in range(4)]
        self._when = ElidedLabel(size=12, tone=Tone.MUTED)
        self._when.setAlignment(RIGHT)
        self._when.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self._detail = column()
        heading = row(
            Label("Preflight", bold=True),
            *self._tallies,
            (self._when, 1),
            spacing=14,
            margins=(4, 0, 4, 0),
        )
        card = panel(column(heading, self.grid, margins=(12, 12, 12, 4)), "card")
        self._more = button("", self._show_all, kind="link")
        self._more.hide()
        self.setLayout(column(card, self._detail, row(self._more, STRETCH)))
        # A new card has no place until the layouts around it have been redone.
        self._scroll_delay = QTimer(self, interval=LAYOUT_MS, singleShot=True)
        self._scroll_delay.timeout.connect(self._want_card)
        self.grid.cellClicked.connect(self._show_cell)

    def show_report(self, report: Report, is_running: bool, outcomes: tuple[Finding, ...]) -> None:
        """Show a report, and the `outcomes` of the last start or rehearsal."""
        hosts = report.job.host_names
        self._copy = report.copy
        if self._job and self._job.name != report.job.name:
            self._shows_all = False
        self._job = report.job
        self._topics = report.topics
        self._verdicts = {(each.topic, each.host): each for each in report.verdicts}
        if is_running:
            blank = marks.WAITING
        elif report.complete:
            blank = marks.SKIPPED
        else:
            blank = NOT_CHECKED
        self.grid.set_columns([Column("Check", 116), *map(Column, hosts)])
        self.grid.show_rows(
            [
                [topic.value, *(_cell(self._verdicts.get((topic, h)), blank) for h in hosts)]
                for topic in self._topics
            ]
        )
        for label, mark in zip(self._tallies, _tallies(report, self.count), strict=True):
            label.show_mark(mark)
        if is_running:
            when = "Checking…"
        elif report.complete:
            when = f"Checked {duration(time.time() - report.time)} ago"
        else:
            when = "From live readings"
        self._when.setText(report.activity or when)
        if (findings := (*outcomes, *report.findings)) != self._findings:
            self._findings = findings
            self._cards = self._grouped(findings)
            self._outcome_count = self.count(outcomes)
            self._show_cards()
        is_checked = report.complete and not is_running
        if is_checked and not self._is_checked and errors_in(findings):
            self._scroll_to(0)
        self._is_checked = is_checked

    def count(self, findings: Iterable[Finding]) -> int:
        """Count the cards that these findings take."""
        return len(self._grouped(findings))

    def offer_environment(self, found: FoundEnvironment | None) -> None:
        """Offer this one as the fix for a Python that is missing."""
        if found != self._environment:
            self._environment = found
            self._show_cards()

    def _grouped(self, findings: Iterable[Finding]) -> list[list[Finding]]:
        return group_alike(findings, lambda each: conflicts_of(each, self._copy))

    def set_pulling(self, is_pulling: bool) -> None:
        self._is_pulling = is_pulling
        self._show_cards()

    def _show_cell(self, y: int, x: int) -> None:
        verdict = self._verdicts.get((self._topics[y], self.grid.columns[x].title))
        if verdict and verdict.findings:
            worst = ranked(verdict.findings)[0]
            position = next((n for n, card in enumerate(self._cards) if worst in card), 0)
            if position >= len(self.finding_views):
                self._show_all()
            self._scroll_to(position)
        elif verdict and verdict.topic is Topic.FILES and self._copy.has_changes:
            self.copy_opened.emit(self._copy)

    def _scroll_to(self, position: int) -> None:
        self._wanted = position
        self._scroll_delay.start()

    def _want_card(self) -> None:
        if self._wanted < len(self.finding_views):
            self.card_wanted.emit(self.finding_views[self._wanted])

    def _show_all(self) -> None:
        self._shows_all = True
        self._show_cards()

    def _show_cards(self) -> None:
        clear(self._detail)
        shown = self._cards if self._shows_all else self._cards[: self._count_leading()]
        self.finding_views = [self._card(join_findings(alike)) for alike in shown]
        for view in self.finding_views:
            self._detail.addWidget(view)
        folded = len(self._cards) - len(shown)
        self._more.setText(f"Show {counted(folded, 'more finding')}")
        self._more.setVisible(folded > 0)

    def _count_leading(self) -> int:
        """Count the outcomes, and the findings that are as severe as the first."""
        severities = [alike[0].severity for alike in self._cards[self._outcome_count :]]
        worst = severities.count(severities[0]) if severities else 0
        return min(self._outcome_count + worst, MAX_CARDS)

    def _card(self, finding: Finding) -> FindingView:
        actions: list[QWidget] = []
        if remedy := finding.remedy:
            choose = partial(self.remedy_chosen.emit, remedy)
            actions.append(button(remedy.label, choose, icon="wrench-outline", kind="primary"))
            actions.append(ElidedLabel("Changes this profile only.", 12, tone=Tone.MUTED))
        actions += self._environment_buttons(finding)
        actions += self._conflict_buttons(finding) + self._pull_buttons(finding)
        return FindingView(finding, EvidenceSize.TABLE, *actions)

    def _environment_buttons(self, finding: Finding) -> list[QWidget]:
        found = self._environment
        if not (found and lacks_python(finding)):
            return []
        choose = partial(self.environment_chosen.emit, found)
        name = found.path if len(found.path) <= MAX_PATH else f"…{found.path[-MAX_PATH:]}"
        return [button(f"Use {name}", choose, icon="wrench-outline", kind="primary")]

    def _pull_buttons(self, finding: Finding) -> list[QWidget]:
        """One press serves every host that has the same finding."""
        if finding.code not in PULL_CODES:
            return []
        alike = (each for each in self._findings if each.code == finding.code)
        hosts = list(dict.fromkeys(host for each in alike for host in each.hosts))
        pull = button(
            "Pull",
            lambda: self.pull_requested.emit(self._job, hosts),
            icon="download",
            kind="primary",
        )
        pull.setEnabled(not self._is_pulling)
        return [pull, ElidedLabel(f"On {some(hosts)}.", 12, tone=Tone.MUTED)]

    def _conflict_buttons(self, finding: Finding) -> list[QWidget]:
        conflicts = conflicts_of(finding, self._copy)
        if not conflicts:
            return []
        buttons: list[QWidget] = [
            button(
                f"{label} all" if len(conflicts) > 1 else label,
                partial(self._decide, finding, choice),
            )
            for choice, label in CHOICE_LABELS.items()
            if choice is not conflicts[0].choice
        ]
        each_file = button("Each file…", lambda: self.copy_opened.emit(self._copy), kind="link")
        return [*buttons, each_file]

    def _decide(self, finding: Finding, choice: Choice) -> None:
        self.conflicts_decided.emit(dict.fromkeys(conflicts_of(finding, self._copy), choice))


def _cell(verdict: Verdict | None, blank: Mark) -> Cell:
    if verdict is None:
        return Cell(tone=Tone.MUTED, mark=blank)
    worst = next(iter(ranked(verdict.findings)), None)
    if worst and worst.severity is not Severity.INFO:
        return Cell(
            mark=marks.SEVERITY[worst.severity].saying(worst.title),
            flagged=True,
            hint=worst.message,
        )
    mark = marks.SKIPPED if verdict.skipped else marks.HEALTHY
    return Cell(
        tone=Tone.MUTED, mark=mark.saying(verdict.summary), hint=worst.message if worst else ""
    )


def _tallies(report: Report, count: Callable[[Iterable[Finding]], int]) -> list[Mark | None]:
    passed = sum(
        not verdict.skipped and all(f.severity is Severity.INFO for f in verdict.findings)
        for verdict in report.verdicts
    )
    skipped = sum(verdict.skipped for verdict in report.verdicts)
    errors = count(each for each in report.findings if each.severity is Severity.ERROR)
    warnings = count(each for each in report.findings if each.severity is Severity.WARNING)
    return [
        marks.ERROR.saying(counted(errors, "error")) if errors else None,
        marks.WARNING.saying(counted(warnings, "warning")) if warnings else None,
        marks.HEALTHY.saying(f"{passed} passed") if passed else None,
        marks.SKIPPED.saying(f"{skipped} skipped") if skipped else None,
    ]
