"""Writes JSON objects from their columns, without making a dict for each."""

import json
from collections import deque
from collections.abc import Sequence

from pydantic_core import to_json

Column = Sequence[float | str | None]
"""Numbers, or a few different words."""
_REMEMBERED_COLUMNS = 10


class ColumnWriter:
    """A column that comes again, such as the steps of a batch, is spelled only once.

    So none may be changed after it has been written.
    """

    def __init__(self) -> None:
        self._spelled: deque[tuple[Column, list[str]]] = deque(maxlen=_REMEMBERED_COLUMNS)

    def objects(self, keys: Sequence[str], columns: Sequence[Column]) -> str:
        """Return the objects with commas between them. They may have NaN and Infinity.

        One object is laid out with gaps for the values that vary. It is repeated, and then filled.
        """
        pieces = ["{"]
        varying = []
        for number, (key, column) in enumerate(zip(keys, columns, strict=True)):
            pieces[-1] += f'{"," if number else ""}"{key}":'
            first = column[0]
            if (first is None or isinstance(first, str)) and column.count(first) == len(column):
                pieces[-1] += json.dumps(first)
            else:
                varying.append(self._cells(column))
                pieces += ["", ""]
        end = pieces.pop() + "}"
        if not varying:
            return ",".join([end] * len(columns[0]))
        text = [f"{end},{pieces[0]}", *pieces[1:]] * len(columns[0])
        for number, cells in enumerate(varying):
            text[2 * number + 1 :: len(pieces)] = cells
        text[0] = pieces[0]
        text.append(end)
        return "".join(text)

    def _cells(self, column: Column) -> list[str]:
        for known, cells in self._spelled:
            if known is column:
                return cells
        if isinstance(next(filter(None, column), None), str):
            words = {word: json.dumps(word) for word in set(column)}
            return list(map(words.__getitem__, column))
        cells = to_json(column)[1:-1].decode().split(",")
        self._spelled.append((column, cells))
        return cells


def as_strict_json(objects: str) -> str:
    """Put null for each number that is not finite. No key or word may have a capital."""
    if "N" in objects or "I" in objects:
        return (
            objects.replace("NaN", "null").replace("-Infinity", "null").replace("Infinity", "null")
        )
    return objects
