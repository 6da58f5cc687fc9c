"""Files that the user asks to have put on the node, or copied from it. Nothing is deleted."""

import base64
import contextlib
import filecmp
import os
import stat
from typing import Any, List, Optional

from .activation import expand_folder
from .wire import Json, Refusal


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
    if _is_within(os.path.expanduser("~"), folder):
        raise Refusal(f"{folder} holds the whole home. Give the job a folder of its own.")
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
        parent = path if entry["kind"] == "folder" else os.path.dirname(path)
        if not _is_within(parent, expand_folder(folder)):
            raise Refusal(f"{parent} is a link that leads out of the folder. Leave it out.")
        os.makedirs(parent, exist_ok=True)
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
    if os.path.lexists(path) and not os.path.isdir(path) and _is_someones_work(path, draft):
        folder, name = os.path.split(path)
        os.replace(path, os.path.join(folder, f".gpudeck-kept-{os.lstat(path).st_mtime_ns}-{name}"))
    os.replace(draft, path)


def _is_someones_work(path: str, draft: str) -> bool:
    """A file that we put there has its source's time, which is never later than the new one's."""
    if os.path.islink(path) or os.path.islink(draft):
        return not os.path.islink(path)
    is_newer = os.stat(path).st_mtime_ns > os.stat(draft).st_mtime_ns
    return is_newer and not filecmp.cmp(path, draft, shallow=False)


def _is_within(path: str, folder: str) -> bool:
    return (os.path.realpath(path) + "/").startswith(os.path.realpath(folder).rstrip("/") + "/")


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
