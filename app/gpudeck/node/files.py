"""Files that the user asks to have put on the node, or copied from it. Nothing is deleted."""

import base64
import contextlib
import os
import stat
from typing import Any, List, Optional

from .activation import expand_folder
from .wire import Json


def add_file(folder: str, name: str, text: str) -> Json:
    """Write a new file. One that exists is left as it is."""
    folder = expand_folder(folder)
    os.makedirs(folder, exist_ok=True)
    with contextlib.suppress(FileExistsError), open(os.path.join(folder, name), "xb") as file:
        file.write(os.fsencode(text))
    return {}


def list_files(folder: str, inside: List[str]) -> Json:
    """Describe what the given subfolders hold."""
    folder = expand_folder(folder)
    paths = [os.path.join(sub, n) for sub in inside for n in os.listdir(os.path.join(folder, sub))]
    return stat_files(folder, paths)


def stat_files(folder: str, paths: List[str]) -> Json:
    """`identity` is the same on hosts that share the folder, or the place where it would be."""
    folder = nearest = expand_folder(folder)
    while not os.path.exists(nearest):
        nearest = os.path.dirname(nearest)
    status = os.stat(nearest)
    return {
        "identity": f"{status.st_ino} {status.st_ctime_ns} {folder[len(nearest) :]}",
        "entries": [entry for entry in (_describe(folder, path) for path in paths) if entry],
    }


def read_pieces(folder: str, pieces: List[Json]) -> Json:
    data = []
    for piece in pieces:
        with open(os.path.join(expand_folder(folder), piece["path"]), "rb") as file:
            file.seek(piece["offset"])
            data.append(base64.b64encode(file.read(piece["length"])).decode())
    return {"data": data}


def write_pieces(folder: str, token: str, pieces: List[Json]) -> Json:
    """A file takes its place in one step, after its last piece."""
    for piece in pieces:
        entry = piece["entry"]
        path = os.path.join(expand_folder(folder), entry["path"])
        os.makedirs(path if entry["kind"] == "folder" else os.path.dirname(path), exist_ok=True)
        if entry["kind"] != "folder":
            draft = os.path.join(os.path.dirname(path), ".gpudeck-" + token)
            try:
                _write(draft, path, piece)
            except OSError:
                with contextlib.suppress(OSError):
                    os.remove(draft)
                raise
    return {}


def _write(draft: str, path: str, piece: Json) -> None:
    entry, data = piece["entry"], base64.b64decode(piece["data"])
    if entry["kind"] == "link":
        os.symlink(entry["target"], draft)
    else:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            file.seek(piece["offset"])
            file.write(data)
        if piece["offset"] + len(data) < entry["size"]:
            return
        os.chmod(draft, entry["mode"])
        os.utime(draft, ns=(entry["modified_us"] * 1000,) * 2)
    os.replace(draft, path)


def _describe(folder: str, path: str) -> Optional[Json]:
    whole = os.path.join(folder, path)
    try:
        status = os.lstat(whole)
    except OSError:
        return None
    facts: Any = {"kind": "folder"} if stat.S_ISDIR(status.st_mode) else None
    if stat.S_ISLNK(status.st_mode):
        facts = {"kind": "link", "target": os.readlink(whole)}
    elif stat.S_ISREG(status.st_mode):
        facts = {"kind": "file", "size": status.st_size, "mode": status.st_mode & 0o777}
        facts["modified_us"] = status.st_mtime_ns // 1000
    return dict(facts, path=path) if facts else None
