"""Drops the lines of a block that can hold no figure, without looking at them one by one.

numpy finds the places at which a clue may begin, and a pattern is tried only there.
"""

import re
from itertools import compress, repeat

import numpy as np
from numpy.typing import NDArray

from gpudeck.logs.metrics.layouts import CLUE
from gpudeck.logs.metrics.multiline import FIELD_START
from gpudeck.logs.metrics.pairs import RESULT_WITH_VALUE
from gpudeck.logs.metrics.shapes import shape_of

# The first three characters of all that `_WANTED` matches. A "#" stands for any but a letter,
# and a "*" for any at all.
BEGINNINGS = (
    "los", "ste", "ite", "itr", "it#", "bat", "epo", "upd", "tra", "dt#", "tgs", "ps*",
    "per", "_s#", "_se", "/s#", "/se", "/sa", "/it", "/im", "/to", "/ex", "/fr", "/ *", "0/#",
    "acc", "top", "ppl", "f0#", "auc", "aur", "map", "mio", "iou", "dic", "ble", "rou", "wer",
    "cer", "psn", "ssi", "fid", "rms", "mse", "mae", "pre", "rec", "rew", "nll", "bpb", "bpc",
)  # fmt: skip
_LETTERS = "abcdefghijklmnopqrstuvwxyz"
_CODES = bytes(f"{_LETTERS}0/_ ".find(chr(byte)) % 32 for byte in range(256))
_SHAPES = shape_of(bytes(range(256)).decode("ascii", "replace")).encode()
_CONTROLS = bytes(code for code in (*range(32), 127) if code not in b"\t\n")
_NO_BREAK_SPACE = re.compile("\N{NO-BREAK SPACE}".encode())
_WILDCARDS = {"#": slice(len(_LETTERS), None), "*": slice(None)}
_WANTED = re.compile(f"{CLUE.pattern}|{RESULT_WITH_VALUE}".encode())
_FIELD = re.compile(rf"\n{FIELD_START}".encode())


def sieved(block: bytes) -> bytes:
    """Return the lines that may matter.

    The lines around a record's fields matter too, as one is its heading and the other ends it.
    So do the first and the last, since a record may lie just outside the block.
    """
    shape = _shape_of(block)
    ends = _line_ends(shape)
    filled = np.flatnonzero(np.diff(ends, prepend=-1) > 1)
    if not filled.size:
        return b""
    starts = _beginnings(shape)
    clues = list(compress(starts, map(_WANTED.match, repeat(shape), starts)))
    fields = ends[filled].searchsorted([found.end() - 1 for found in _FIELD.finditer(shape)])
    around = np.concatenate([fields - 1, fields, fields + 1, [0, 1, filled.size]])
    rows = {*ends.searchsorted(clues).tolist(), *filled.take(around, mode="clip").tolist()}
    bounds = np.concatenate([[-1], _line_ends(block)])
    return b"\n".join(block[bounds[row] + 1 : bounds[row + 1]] for row in sorted(rows))


def _shape_of(block: bytes) -> bytes:
    """As `shape_of` of the plain text, but with a ? for each byte outside ASCII."""
    if not block.isascii():
        block = _NO_BREAK_SPACE.sub(b" ", block)
    return block.translate(_SHAPES, _CONTROLS)


def _line_ends(text: bytes) -> NDArray[np.intp]:
    return np.flatnonzero(np.frombuffer(text + b"\n", np.uint8) == ord("\n"))


def _beginnings(shape: bytes) -> list[int]:
    codes = np.frombuffer((shape + b"\n").translate(_CODES), np.uint8).astype(np.uint16)
    triples = codes[:-2] << 10 | codes[1:-1] << 5 | codes[2:]
    places: list[int] = np.flatnonzero(_IS_BEGINNING.take(triples)).tolist()
    return places


def _table_of_beginnings() -> NDArray[np.bool_]:
    table = np.zeros((32, 32, 32), np.bool_)
    for beginning in BEGINNINGS:
        table[tuple(_WILDCARDS.get(each, _CODES[ord(each)]) for each in beginning)] = True
    return table.ravel()


_IS_BEGINNING = _table_of_beginnings()
