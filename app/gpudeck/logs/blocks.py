"""Reads a file of any size in blocks of UTF-8."""

from collections.abc import Iterator
from io import BufferedReader

from gpudeck.rules.text_encoding import utf8_chunks

BLOCK_BYTES = 1 << 18
LONGEST_BLOCK = 1 << 20


def line_blocks(stream: BufferedReader) -> Iterator[bytes]:
    """Yield a file with LF for each line ending. A block ends with one, unless it is very long."""
    rest = b""
    for chunk in utf8_chunks(stream, BLOCK_BYTES):
        if b"\r" in chunk and b"\n" in chunk:
            chunk = chunk.replace(b"\r\n", b"\n")
        chunk = chunk.replace(b"\r", b"\n")
        end = chunk.rfind(b"\n") + 1
        if end:
            yield rest + memoryview(chunk)[:end]
            rest = chunk[end:]
        elif len(rest) < LONGEST_BLOCK:
            rest += chunk
        else:
            yield rest
            rest = chunk
    if rest:
        yield rest


def decoded(block: bytes) -> str:
    return block.decode(errors="replace")
