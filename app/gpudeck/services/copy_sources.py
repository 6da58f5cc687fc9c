"""The two places that a working folder is copied from: this computer, and a job's first host."""

import base64
import os
import stat
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Protocol

from pydantic import AfterValidator, Field

from gpudeck.model.base import Reported
from gpudeck.services.monitor import Monitor

CALL_LIMIT_S = 120.0


def _check_inside(path: str) -> str:
    if {"", ".", ".."} & set(path.split("/")):
        raise ValueError("it leads out of the folder")
    return path


class Entry(Reported):
    """Equal entries are taken for equal files, as rsync takes them."""

    path: Annotated[str, AfterValidator(_check_inside)]
    kind: Literal["file", "folder", "link"]
    size: int = Field(default=0, ge=0)
    mode: int = Field(default=0, ge=0, le=0o777)
    modified_us: int = 0
    target: str = ""


class Listing(Reported):
    identity: str = ""
    entries: tuple[Entry, ...]


class Piece(NamedTuple):
    entry: Entry
    offset: int
    length: int


class _Data(Reported):
    data: list[str]


class CopySource(Protocol):
    """Both raise `OSError` or `CallError`."""

    def entries(self, folders: Sequence[str]) -> Sequence[Entry]: ...

    def read(self, pieces: Sequence[Piece]) -> list[str]:
        """Return each piece in base 64."""


@dataclass(frozen=True)
class OnHost:
    monitor: Monitor
    host: str
    folder: str

    def entries(self, folders: Sequence[str]) -> Sequence[Entry]:
        order = {"folder": self.folder, "inside": folders}
        return self.monitor.call(self.host, "list_files", Listing, CALL_LIMIT_S, **order).entries

    def read(self, pieces: Sequence[Piece]) -> list[str]:
        wanted = [{"path": p.entry.path, "offset": p.offset, "length": p.length} for p in pieces]
        order = {"folder": self.folder, "pieces": wanted}
        return self.monitor.call(self.host, "read_pieces", _Data, CALL_LIMIT_S, **order).data


@dataclass(frozen=True)
class OnDesktop:
    folder: Path

    def entries(self, folders: Sequence[str]) -> Sequence[Entry]:
        paths = (path for folder in folders for path in (self.folder / folder).iterdir())
        return list(filter(None, map(self._describe, paths)))

    def read(self, pieces: Sequence[Piece]) -> list[str]:
        data = []
        for entry, offset, length in pieces:
            with (self.folder / entry.path).open("rb") as file:
                file.seek(offset)
                data.append(base64.b64encode(file.read(length)).decode())
        return data

    def _describe(self, path: Path) -> Entry | None:
        status, name = path.lstat(), path.relative_to(self.folder).as_posix()
        if stat.S_ISLNK(status.st_mode):
            return Entry(path=name, kind="link", target=os.readlink(path))
        if not stat.S_ISREG(status.st_mode):
            return Entry(path=name, kind="folder") if stat.S_ISDIR(status.st_mode) else None
        mode, modified_us = status.st_mode & 0o777, status.st_mtime_ns // 1000
        return Entry(
            path=name, kind="file", size=status.st_size, mode=mode, modified_us=modified_us
        )
