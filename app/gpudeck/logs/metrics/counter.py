"""Follows the training's step through one process's lines, past other bars and across epochs."""

from dataclasses import dataclass, field
from typing import Any

from gpudeck.logs.metrics.bars import SAME_TOTAL
from gpudeck.logs.metrics.formats import true_step
from gpudeck.logs.metrics.layouts import LineLayout
from gpudeck.model.log_line import Point

# A bar that is cleared at its end may never show its last steps.
FINISHED_SHARE = 0.9


@dataclass
class Count:
    """One printed counter. `earlier` is the number of steps before it last began again."""

    step: int = 0
    total: int = 0
    earlier: int = 0
    advances: int = 0
    has_loss: bool = False

    @property
    def is_finished(self) -> bool:
        return self.total > 0 and self.step >= FINISHED_SHARE * self.total

    def move_to(self, step: int, total: int, names_epoch: bool) -> None:
        # A step that is only a little lower comes from a rank that is late.
        if step <= self.step // 2 and step < self.step and (names_epoch or self.is_finished):
            self.earlier += max(self.total, self.step)
            self.advances = 0
        self.advances += step > self.step
        self.step = step
        self.total = total


@dataclass
class StepCounter:
    """The step that training has reached, for the lines that do not print it.

    A job may print a counter with a total, such as a bar's, and another without. `aside` is the
    bar that interrupts the training's, such as that of an evaluation.
    """

    with_total: Count = field(default_factory=Count)
    without_total: Count = field(default_factory=Count)
    aside: Count | None = None
    step: int | None = None
    earlier: int = 0

    def follow(self, point: Point, layout: LineLayout) -> bool:
        """Take in a line's counter. Return False if it is not the training's."""
        if point.step is None:
            running = self.aside or self.with_total
            running.has_loss |= point.loss is not None and running.total > 0
            return True
        count = self.with_total if point.total else self.without_total
        if point.total and count.total and not _are_alike(point.total, count.total):
            if layout.elapsed and point.loss is None and not self._gives_way_to(point):
                self.aside = Count(point.step, point.total)
                return False
            count = self.with_total = Count(has_loss=bool(self.aside and self.aside.has_loss))
        self.aside = None
        if layout.is_whole_epoch and point.loss is not None:
            count.move_to(0, count.total, names_epoch=True)
        count.move_to(point.step, point.total or 0, layout.names_epoch)
        count.has_loss |= point.loss is not None
        self.step = true_step(point)
        self.earlier = count.earlier
        return True

    def follow_on(self, first: Point, steps: list[Any]) -> list[int | None]:
        """Take in the steps of lines like `first`, which was followed last and whose step leads.

        They must not fall. Return the training's step at each.
        """
        count = self.with_total if first.total else self.without_total
        count.advances += len(set(steps)) - 1
        count.step = steps[-1]
        if self.step is None:
            return [None] * len(steps)
        self.step = count.step
        return steps

    def _gives_way_to(self, other: Point) -> bool:
        """Whether another bar, which shows no loss, is the training's after all.

        It is if a loss was printed in its course, or if the first bar was one of epochs or set-up.
        """
        aside = self.aside
        if aside and aside.has_loss and other.total == aside.total and other.step:
            return other.step >= aside.step
        bar = self.with_total
        return bar.advances <= 1 or (bar.is_finished and not bar.has_loss)


def _are_alike(total: int, other: int) -> bool:
    return 1 / SAME_TOTAL <= total / other <= SAME_TOTAL
