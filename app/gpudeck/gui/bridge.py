"""The one crossing between the services' threads and the window's."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from gpudeck.model.host import UnknownName
from gpudeck.model.mistakes import Invalid
from gpudeck.model.settings import Settings
from gpudeck.model.status import HostStatus
from gpudeck.services.deck import Deck
from gpudeck.services.fleet import gather
from gpudeck.services.threads import Listeners
from gpudeck.store.problems import BadFile
from gpudeck.transport.stream import ConnectError

T = TypeVar("T")
log = logging.getLogger(__name__)
EXPECTED_ERRORS = (BadFile, Invalid, UnknownName, ConnectError)


@dataclass(eq=False)
class Chore:
    """Work that the footer shows if it lasts. Its result is dropped once it is `cancelled`."""

    text: str
    can_cancel: bool = True
    cancelled: threading.Event = field(default_factory=threading.Event)


class Bridge(QObject):
    """Signals carry immutable snapshots, and arrive on the window's thread.

    While nobody can see the window, `fleet_changed` and `second_passed` rest, and `ticked` goes on.
    """

    fleet_changed = Signal(object)
    contents_changed = Signal(object)
    runs_changed = Signal(object)
    question_changed = Signal()
    second_passed = Signal()
    ticked = Signal()
    failed = Signal(str)
    closed = Signal()
    chores_changed = Signal()
    _posted = Signal(object)

    def __init__(self, deck: Deck, parent: QObject) -> None:
        super().__init__(parent)
        self.deck = deck
        self.fleet = gather(map(HostStatus, deck.catalog.contents.inventory.hosts), (), None)
        self.chores: dict[Chore, Callable[[], object]] = {}
        self._fleet_is_posted = False
        self._closed = False
        self._posted.connect(self._deliver, Qt.ConnectionType.QueuedConnection)
        self._subscriptions: list[tuple[Listeners, Callable[[], None]]] = []
        self._timer = QTimer(self, interval=1000)
        self._timer.timeout.connect(self._tick)

    @property
    def settings(self) -> Settings:
        return self.deck.catalog.contents.settings

    @property
    def is_watched(self) -> bool:
        return self.deck.surveyor.is_watched

    def set_watched(self, is_watched: bool) -> None:
        self.deck.surveyor.is_watched = is_watched
        if is_watched and not self._closed:
            self.fleet_changed.emit(self.fleet)
            self.second_passed.emit()

    def warm_up(self, then: Callable[[], object]) -> None:
        """Before `start`: do its slow parts in the background."""
        self._attend_prompts()
        self.run(self.deck.warm_up, finally_=then)

    def start(self) -> None:
        self._subscriptions = [
            (self.deck.surveyor.changed, self._note_survey),
            (self.deck.catalog.changed, partial(self.post, self._publish_contents)),
            (self.deck.jobs.changed, partial(self.post, self._publish_runs)),
        ]
        for listeners, callback in self._subscriptions:
            listeners.add(callback)
        self._attend_prompts()
        self.deck.keep_current()
        self._timer.start()
        self.publish_all()

    def publish_all(self) -> None:
        """For a view that has just been made."""
        self.fleet_changed.emit(self.fleet)
        self._publish_contents()
        self._publish_runs()

    def close(self) -> None:
        self._closed = True
        for listeners, callback in self._subscriptions:
            listeners.remove(callback)
        self._timer.stop()
        self.closed.emit()

    def post(self, action: Callable[[], object]) -> None:
        """From any thread: carry out `action` on the window's."""
        if not self._closed:
            self._posted.emit(action)

    def run(
        self,
        work: Callable[[], T],
        done: Callable[[T], object] = lambda result: None,
        finally_: Callable[[], object] = lambda: None,
        chore: Chore | None = None,
    ) -> None:
        """Do `work` in the background. An expected error goes to `failed` in place of `done`."""

        def deliver(result: T) -> None:
            if chore is None:
                done(result)
            elif self._strike_off(chore):  # First, since `done` may wait for the user.
                try:
                    done(result)
                finally:
                    finally_()

        def task() -> None:
            try:
                self.post(partial(deliver, work()))
            except EXPECTED_ERRORS as error:
                self.post(partial(self.failed.emit, str(error)))
            except Exception:
                log.exception("Work in the background failed")
            finally:
                self.post(partial(self._end, chore) if chore else finally_)

        if chore:
            self.chores[chore] = finally_
            self.chores_changed.emit()
        self.deck.tasks.start(task)

    def cancel(self, chore: Chore) -> None:
        chore.cancelled.set()
        self._end(chore)

    def _attend_prompts(self) -> None:
        self.deck.prompts.attend(partial(self.post, self.question_changed.emit))

    def _end(self, chore: Chore) -> None:
        if finally_ := self._strike_off(chore):
            finally_()

    def _strike_off(self, chore: Chore) -> Callable[[], object] | None:
        finally_ = self.chores.pop(chore, None)
        self.chores_changed.emit()
        return finally_

    def _deliver(self, action: Callable[[], object]) -> None:
        if not self._closed:
            action()

    def _note_survey(self) -> None:
        if not self._fleet_is_posted:
            self._fleet_is_posted = True
            self.post(self._publish_fleet)

    def _publish_fleet(self) -> None:
        self._fleet_is_posted, self.fleet = False, self.deck.surveyor.fleet
        if self.is_watched:
            self.fleet_changed.emit(self.fleet)

    def _tick(self) -> None:
        self.ticked.emit()
        if self.is_watched:
            self.second_passed.emit()

    def _publish_contents(self) -> None:
        self.contents_changed.emit(self.deck.catalog.contents)

    def _publish_runs(self) -> None:
        self.runs_changed.emit(self.deck.jobs.known)
