"""Finds out which encoding a file is in. No other module does."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from io import BufferedReader, TextIOWrapper
from typing import BinaryIO, cast

import webencodings

from gpudeck.rules.gzipped import is_gzipped, open_gzipped

WINDOWS_1252 = "cp1252"
# Among all the code pages that chardet knows, it often picks a wrong one for a few accented names.
_GUESSABLE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", WINDOWS_1252)
# For each answer of webencodings, the Python codec that also drops the byte order mark.
_CODECS = {"utf-8": "utf-8-sig", "utf-16le": "utf-16", "utf-16be": "utf-16"}
_LONGEST_MARK = 3


def marked_encoding(raw: bytes) -> str:
    """Return the codec for a file that is UTF-8 unless its byte order mark says UTF-16.

    Nothing is guessed, so this suits TOML files, and logs with stray bytes in them.
    """
    _, encoding = webencodings.decode(raw[:_LONGEST_MARK], webencodings.UTF8)
    return _CODECS[encoding.name]


def open_log(stream: BufferedReader, newline: str | None = None) -> TextIOWrapper:
    """Open a log file as text, unpacking a gzip file. Bytes that are not valid become U+FFFD."""
    raw = open_gzipped(stream) if is_gzipped(stream) else stream
    return TextIOWrapper(raw, marked_encoding(raw.peek(_LONGEST_MARK)), "replace", newline)


def utf8_chunks(stream: BufferedReader, size: int) -> Iterator[bytes]:
    """Yield what `open_log` reads, as UTF-8. Bytes that are not valid are left as they are."""
    with open_log(stream, newline="") as text:
        if text.encoding != _CODECS["utf-8"]:
            yield from map(str.encode, iter(lambda: text.read(size), ""))
            return
        raw = cast(BinaryIO, text.buffer)
        yield raw.read(size).removeprefix(BOM_UTF8)
        yield from iter(lambda: raw.read(size), b"")


def guess_encoding(raw: bytes, examined_bytes: int) -> str:
    """Return the codec for a file from another program, such as Excel, judging by its start.

    The answer is UTF-8 where nothing fits, so decoding may still fail. UTF-16 without a byte order
    mark is recognised from six characters on.
    """
    import chardet  # Loading its models takes 0.1 s and 30 MB, which most commands can do without.

    guess = chardet.detect(
        raw,
        max_bytes=max(examined_bytes, 1),
        include_encodings=_GUESSABLE,
        no_match_encoding=None,
        compat_names=False,
    )
    return guess["encoding"] or "utf-8"
