"""Cuts a log file into batches of plain lines. It stays UTF-8 for as long as that is quicker."""

import re
from collections.abc import Iterable, Iterator
from itertools import compress, count

from gpudeck.logs.metrics.layouts import CLUE
from gpudeck.logs.metrics.lines import ShapedLines
from gpudeck.logs.metrics.points import LONGEST_LINE
from gpudeck.logs.metrics.shapes import DIGITS_AS_ZERO, in_ascii, shape_of, shape_with_capitals
from gpudeck.model.base import plain_text

# Colours and backspaces may take up most of a line.
_LONGEST_RAW = LONGEST_LINE * 8
_COLOUR = re.compile(rb"\x1b\[[0-9;]*+[A-Za-z]")
# Splitting by this gives text, decimals and an empty piece in turn. Zeros replace the empty one.
_LONG_DECIMALS = re.compile(rb"(\.[0-9]{8,20}+)()(?=[,}])")
_ZEROS_AFTER = [b"0" * (21 - width) for width in range(22)]
# In less text than this, loading numpy takes longer than the sieve saves.
_WORTH_SIEVING = 1 << 18
_SAMPLE_BYTES = 500


def plain_batches(blocks: Iterable[bytes]) -> Iterator[ShapedLines]:
    """Yield the lines. Most of those that say nothing are left out, where there are many."""
    noisy_bytes = 0
    for block in filter(None, map(_without_colours, _whole_lines(blocks))):
        if _is_noisy(block):
            noisy_bytes += len(block)
            if noisy_bytes > _WORTH_SIEVING:
                from gpudeck.logs.metrics.sieve import sieved

                block = sieved(block)
        yield _split(_with_even_decimals(block).decode(errors="replace"))


def _whole_lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Regroup text so that no line is split. A redraw is a line; an endless one loses its end."""
    rest = b""
    for block in blocks:
        if b"\r" in block:
            block = block.replace(b"\r", b"\n")
        if b"\n" in block:
            lines, _, rest = (rest + block).rpartition(b"\n")
            yield lines.strip(b"\n")
        else:
            rest += block[:_LONGEST_RAW]
        rest = rest[:_LONGEST_RAW]
    yield rest


def _without_colours(block: bytes) -> bytes:
    """Remove what progress bars are full of, from many lines at once."""
    if b"\b" in block:
        block = block.translate(None, b"\b")
    if b"\x1b" in block:
        block = _COLOUR.sub(b"", block)
    return block


def _is_noisy(block: bytes) -> bool:
    """Whether most of a block's first lines have no clue to a figure."""
    shapes = shape_of(block[:_SAMPLE_BYTES].decode(errors="replace")).split("\n")
    return 2 * sum(not CLUE.search(shape) for shape in shapes) > len(shapes)


def _with_even_decimals(block: bytes) -> bytes:
    """Add zeros to the unrounded numbers of dicts, whose lengths give each line its own shape."""
    if not _LONG_DECIMALS.search(block, 0, _SAMPLE_BYTES):
        return block
    pieces = _LONG_DECIMALS.split(block)
    pieces[2::3] = [_ZEROS_AFTER[len(decimals)] for decimals in pieces[1::3]]
    even = b"".join(pieces)
    return even if max(map(len, even.split(b"\n"))) <= LONGEST_LINE else block


def _split(text: str) -> ShapedLines:
    """Figures and their names are ASCII, in which text is also the quickest to cut."""
    narrow = in_ascii(text)
    texts = narrow.decode().split("\n")
    shapes = narrow.translate(DIGITS_AS_ZERO).decode().split("\n")
    lines = ShapedLines(texts, shapes, [None] * len(texts))
    unfit = {shape for shape in lines.distinct_shapes if not _is_fit(shape)}
    if not unfit:
        return lines
    raw = text.split("\n")
    for row in compress(count(), map(unfit.__contains__, shapes)):
        texts[row] = plain_text(raw[row][:_LONGEST_RAW])[:LONGEST_LINE]
        shapes[row] = shape_with_capitals(texts[row])
    return lines.where(texts)


def _is_fit(shape: str) -> bool:
    return 0 < len(shape) <= LONGEST_LINE and shape.replace("\t", " ").isprintable()
