"""Checks host keys against OpenSSH's known_hosts files, and only ever appends to them.

paramiko's own reader knows neither wildcards nor @revoked, and one odd line makes it give up.
"""

import base64
import hashlib
import hmac
import re
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import paramiko

from gpudeck.model.status import HostState, KeyOffer
from gpudeck.transport.ssh_config import Target
from gpudeck.transport.stream import ConnectError

ACCEPTS_NEW = ("accept-new", "no", "false", "off")
_APPENDING = threading.Lock()


class KnownKey(NamedTuple):
    marker: str
    key_type: str
    key_base64: str
    place: str


def known_keys(target: Target) -> list[KnownKey]:
    files = (*target.user_known_hosts, *target.global_known_hosts)
    return [key for path in files for key in _read(path, target.key_name.lower())]


def verify(target: Target, known: list[KnownKey], key: paramiko.PKey) -> None:
    """Return if the key may be trusted. Call this before any credential is sent."""
    offered, refused = key.get_base64(), HostState.HOST_KEY_REFUSED
    for each in known:
        if each.marker == "@revoked" and each.key_base64 == offered:
            detail = f"The host key of {target} is revoked in {each.place}."
            raise ConnectError(detail, "Give the host a new key.", refused)
    trusted = [each for each in known if not each.marker]
    if any(each.key_base64 == offered for each in trusted):
        return
    if trusted:
        old = next((each for each in trusted if each.key_type == key.get_name()), trusted[0])
        raise ConnectError(
            f"The host key of {target} has changed from {fingerprint(old.key_base64)} "
            f"({old.place}) to {fingerprint(offered)}. No credentials were sent.",
            f"If the host was reinstalled, run `ssh-keygen -R '{target.key_name}'` and reconnect.",
            refused,
        )
    _meet_new_key(target, key)


def _meet_new_key(target: Target, key: paramiko.PKey) -> None:
    shown = fingerprint(key.get_base64())
    detail = f"The host key of {target} is not known yet: {key.get_name()} {shown}."
    if target.key_checking in ("yes", "true") or not target.user_known_hosts:
        fix = "Your SSH config allows no new keys. Add this one to known_hosts yourself."
        raise ConnectError(detail, fix, HostState.HOST_KEY_REFUSED)
    offer = KeyOffer(
        name=target.key_name.lower(),
        key_type=key.get_name(),
        key_base64=key.get_base64(),
        fingerprint=shown,
        known_hosts=str(target.user_known_hosts[0]),
        hashed=target.hash_known_hosts,
    )
    if target.key_checking not in ACCEPTS_NEW:
        fix = (
            "Compare the fingerprint, then approve it in the window or with `gpudeck hosts trust`."
        )
        raise ConnectError(detail, fix, HostState.HOST_KEY_REFUSED, offer)
    trust(offer)


def trust(offer: KeyOffer) -> None:
    path = Path(offer.known_hosts)
    name = paramiko.HostKeys.hash_host(offer.name) if offer.hashed else offer.name
    try:
        with _APPENDING:
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            unfinished = path.is_file() and path.read_bytes()[-1:] not in (b"", b"\n")
            with path.open("ab") as file:
                file.write(
                    b"\n" * unfinished + f"{name} {offer.key_type} {offer.key_base64}\n".encode()
                )
    except OSError as error:
        detail = f"The key could not be added to {path}: {error.strerror}."
        raise ConnectError(detail, state=HostState.HOST_KEY_REFUSED) from None


def fingerprint(key_base64: str) -> str:
    digest = hashlib.sha256(base64.b64decode(key_base64)).digest()
    return "SHA256:" + base64.b64encode(digest).decode().rstrip("=")


def _read(path: Path, name: str) -> Iterator[KnownKey]:
    try:
        lines = path.read_text("utf-8-sig", errors="replace").splitlines()
    except OSError:
        return
    for number, line in enumerate(lines, start=1):
        fields = line.split()
        marker = fields.pop(0) if fields and fields[0].startswith("@") else ""
        try:
            if len(fields) >= 3 and not fields[0].startswith("#") and _matches(fields[0], name):
                base64.b64decode(fields[2], validate=True)
                yield KnownKey(marker, fields[1], fields[2], f"{path}, line {number}")
        except ValueError:
            continue


def _matches(patterns: str, name: str) -> bool:
    if patterns.startswith("|1|"):
        salt, digest = map(base64.b64decode, patterns[3:].split("|"))
        return hmac.digest(salt, name.encode(), "sha1") == digest
    hits = [each for each in patterns.lower().split(",") if _is_like(each.removeprefix("!"), name)]
    return bool(hits) and not any(hit.startswith("!") for hit in hits)


def _is_like(pattern: str, name: str) -> bool:
    if "*" not in pattern and "?" not in pattern:
        return pattern == name
    return bool(re.fullmatch(re.escape(pattern).replace(r"\*", ".*").replace(r"\?", "."), name))
