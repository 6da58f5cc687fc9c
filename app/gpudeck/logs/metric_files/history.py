"""Reads the rows of one file in order, so that each is read in the light of those before it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from gpudeck.logs.columns import SeriesColumns
from gpudeck.logs.metric_files.rows import Row, RowPlace, place_of, read_alike, values_of
from gpudeck.model.series import MAX_TAGS, SeriesPoint, as_step, as_tag
from gpudeck.rules.series_roles import is_held_out

_LAST_EXACT_STEP = 2**53  # `read` takes a step through a float.
_OF_LATER_RANK = re.compile(r"rank\d+/")


def is_of_later_rank(value: SeriesPoint) -> bool:
    """Whether another rank wrote this value's name first."""
    return bool(_OF_LATER_RANK.match(value.tag))


@dataclass
class FileHistory:
    """What a file's earlier rows said. A run's is stored with the offset that it was read to.

    `step` and `epoch` are those of the training's last row, and `earlier` is the number of steps
    before its counter last began again. `ranks` has the rank that first wrote each name.
    """

    step: int | None = None
    epoch: int | None = None
    earlier: int = 0
    ranks: dict[str, int] = field(default_factory=dict)

    def read(self, row: Row) -> Iterator[SeriesPoint]:
        """Yield a row's values, with steps that count from the training's start."""
        place = place_of(row)
        written = list(values_of(row))
        rank = place.rank
        values = written if rank is None else [self._named(value, rank) for value in written]
        is_training = values == written and not all(is_held_out(each.tag) for each in values)
        step = place.step
        if self._lacks_the_step(place):
            step = self.step
        elif step is not None and is_training:
            self._advance(step, place.epoch)
        if step is not None:
            step = as_step(step + self.earlier)
        return (value if value.step == step else value._replace(step=step) for value in values)

    def read_alike(self, rows: Sequence[Row]) -> list[SeriesColumns] | None:
        """Read rows with the same keys at once, if the training only goes on in them.

        Otherwise return None, and leave them to `read`.
        """
        alike = None if self.ranks else read_alike(rows)
        if alike is None or all(is_held_out(each.tag) for each in alike.series):
            return None
        steps = alike.steps
        epochs = [self.epoch or 0, *alike.epochs]
        goes_on = steps[0] >= (self.step or 0) and epochs == sorted(epochs)
        if not goes_on or steps[-1] + self.earlier > _LAST_EXACT_STEP:
            return None
        self.step = steps[-1]
        if alike.epochs:
            self.epoch = epochs[-1]
        if not self.earlier:
            return alike.series
        whole: list[int | None] = [step + self.earlier for step in steps]
        return [each._replace(steps=whole) for each in alike.series]

    def _lacks_the_step(self, place: RowPlace) -> bool:
        """Whether a row belongs to the step that training has reached, and does not say so.

        As a validation's step, MMCV writes its number of batches, and MMEngine the epoch.
        """
        if self.step is None or self.epoch is None or (place.step or 0) >= self.step:
            return False
        if place.has_epoch_key:
            return place.epoch == self.epoch and (place.is_held_out or place.step is None)
        return place.step == self.epoch

    def _advance(self, step: int, epoch: int | None) -> None:
        is_new_epoch = epoch is not None and self.epoch is not None and epoch > self.epoch
        if self.step and is_new_epoch and step <= self.step // 2:
            self.earlier += self.step
        elif epoch is not None and self.epoch is not None and epoch < self.epoch:
            self.earlier = 0
        self.step = step
        if epoch is not None:
            self.epoch = epoch

    def _named(self, value: SeriesPoint, rank: int) -> SeriesPoint:
        tag = as_tag(value.tag)
        if len(self.ranks) < MAX_TAGS:
            self.ranks.setdefault(tag, rank)
        if self.ranks.get(tag, rank) == rank:
            return value
        return value._replace(tag=f"rank{rank}/{tag}")
