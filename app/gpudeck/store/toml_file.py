"""Reading and editing TOML files that people edit too."""

import codecs
import os
import re
import tempfile
import tomllib
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from gpudeck.store.problems import BadFile, Problem

FORMAT = 1
LARGEST_FILE = 10 << 20
LOCK_WAIT_S = 10
Table = MutableMapping[str, Any]


@dataclass(frozen=True)
class TomlFile:
    """`data` is without the `format` key."""

    text: str
    data: dict[str, Any]


def read_toml(path: Path) -> TomlFile:
    text = _read_text(path)
    try:
        data = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        place = re.search(r" \(at (?:line (\d+), column \d+|end of document)\)", str(error))
        line = int(place[1]) if place and place[1] else len(text.splitlines())
        reason = str(error)[: place.start()] if place else str(error)
        raise BadFile(Problem(path, f"This is not valid TOML: {reason}.", line)) from None
    version = data.pop("format", FORMAT)
    if type(version) is not int or version < 1:
        raise BadFile(Problem(path, f"This must be the number {FORMAT}.", key=("format",)))
    if version > FORMAT:
        message = f"A newer GPU Deck wrote format {version}; this one reads {FORMAT}. Upgrade it."
        raise BadFile(Problem(path, message, key=("format",)))
    return TomlFile(text, data)


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise BadFile(Problem(path, f"It cannot be read: {error.strerror}.")) from None
    if len(raw) > LARGEST_FILE:
        raise BadFile(Problem(path, "It is larger than 10 MB."))
    is_wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return raw.decode("utf-16" if is_wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise BadFile(Problem(path, "This is not UTF-8 text. Save it as UTF-8.", line)) from None


@contextmanager
def locked(path: Path, lock: Path) -> Iterator[None]:
    """Keep other GPU Deck processes from editing, and report a failed change to `path`."""
    try:
        lock.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with filelock.FileLock(lock, timeout=LOCK_WAIT_S):
            yield
    except filelock.Timeout:
        raise BadFile(Problem(path, "Another GPU Deck is saving. Try again.")) from None
    except (OSError, TOMLKitError) as error:
        raise BadFile(Problem(path, f"It could not be changed: {error}.")) from None


@contextmanager
def edit_toml(path: Path, lock: Path) -> Iterator[Table]:
    """Yield the file as it is now, comments and all, then replace it in one step."""
    with locked(path, lock):
        text = read_toml(path).text if path.exists() else ""
        document = tomlkit.parse(text.replace("\r\n", "\n"))
        yield document
        edited = tomlkit.dumps(document)
        write_atomically(path, edited.replace("\n", "\r\n") if "\r\n" in text else edited)


def write_atomically(path: Path, text: str) -> None:
    """A new file is private to its owner; an existing one keeps its mode, and a link its target."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=".saving")
    draft = Path(name)
    try:
        with open(descriptor, "wb") as file:
            file.write(text.encode())
            file.flush()
            os.fsync(descriptor)
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def apply_changes(table: Table, before: Mapping[str, Any], after: Mapping[str, Any]) -> None:
    """Touch only what differs between `before` and `after`, so that others' edits survive."""
    for key in before.keys() - after.keys():
        table.pop(key, None)
    for key, value in after.items():
        old = before.get(key)
        if not isinstance(value, Mapping):
            if value != old:
                table[key] = _item(value)
        elif value != old or list(value) != list(old):
            _change_subtable(table, key, old or {}, value)


def subtable(table: Table, key: str, holds_tables: bool = False) -> Table:
    if key not in table:
        is_inline = isinstance(table, InlineTable)
        table[key] = tomlkit.inline_table() if is_inline else tomlkit.table(holds_tables or None)
    found: Table = table[key]
    return found


def _change_subtable(
    table: Table, key: str, before: Mapping[str, Any], after: Mapping[str, Any]
) -> None:
    if not after and key not in table:
        return
    inner = subtable(table, key, holds_tables=key == "host")
    apply_changes(inner, before, after)
    # Variables apply in order, and a renamed one has just moved to the end.
    if key == "variables" and [name for name in inner if name in after] != list(after):
        for name in [name for name in after if name in inner]:
            inner[name] = inner.pop(name)
    if not inner:
        del table[key]


def _item(value: object) -> object:
    if (
        isinstance(value, str)
        and "\n" in value
        and not value.startswith("\n")
        and "\r" not in value
    ):
        return tomlkit.string(value, multiline=True)
    return list(value) if isinstance(value, tuple) else value
