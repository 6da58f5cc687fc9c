"""Turns a file, however it was saved, into plain lines."""

import codecs
import re
import unicodedata
from pathlib import Path

from gpudeck.inventory.listing import BadList

LARGEST_FILE = 10_000_000
TOO_LARGE = "It is larger than 10 MB."
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_MARKED = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_file(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return decode(file.read(LARGEST_FILE + 1))
    except OSError as error:
        raise BadList((0, f"{path} cannot be read: {error.strerror}.")) from None


def decode(raw: bytes) -> str:
    if len(raw) > LARGEST_FILE:
        raise BadList((0, TOO_LARGE))
    if raw.startswith(_WORKBOOKS):
        raise BadList((0, "This is a workbook. Save it as CSV, or copy its cells and paste them."))
    encodings = [name for mark, name in _MARKED if raw.startswith(mark)][:1]
    if not encodings and b"\0" in raw[:2]:
        encodings = ["utf-16-be" if raw[0] == 0 else "utf-16-le"]
    for encoding in encodings or ("utf-8", "cp1252"):
        try:
            text = raw.decode(encoding).rstrip("\0\x1a")
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text
    raise BadList((0, "This is not text. Save it as UTF-8."))


def tidy(text: str) -> str:
    """Undo what editors, web pages and chats add. Every line keeps its number."""
    if len(text) > LARGEST_FILE:
        raise BadList((0, TOO_LARGE))
    text = unicodedata.normalize("NFC", text).replace("\r\n", "\n").replace("\r", "\n")
    text = re.sub("[\ufeff\u200b\u2060\xad]", "", re.sub("[\xa0\u2007\u202f\u3000]", " ", text))
    return re.sub(r"(?m)^```\w* *$", "", text)


def content_lines(text: str) -> list[tuple[int, str]]:
    """Number the lines, and leave out blank ones and comments."""
    lines = (line.strip() for line in text.split("\n"))
    return [
        (number, line)
        for number, line in enumerate(lines, start=1)
        if line and not line.startswith(("#", ";", "//"))
    ]
