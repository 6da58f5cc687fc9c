"""The formats, and how each is told from its content. A new one is a reader and a row here."""

import re
from collections.abc import Callable
from typing import NamedTuple

from gpudeck.inventory.ansible_ini import SECTION, read_ansible_ini
from gpudeck.inventory.ansible_yaml import read_ansible_yaml
from gpudeck.inventory.hostfile import read_hostfile
from gpudeck.inventory.listing import Listing, Source
from gpudeck.inventory.platoon import read_platoonrc
from gpudeck.inventory.sheet import find_header, read_sheet
from gpudeck.inventory.ssh_hosts import read_ssh_config
from gpudeck.inventory.text import content_lines


class Format(NamedTuple):
    title: str
    fits: Callable[[str], object]
    read: Callable[[Source, Listing], None]


def _has_line(pattern: str) -> Callable[[str], object]:
    return re.compile(rf"^[ \t]*(?:{pattern})", re.IGNORECASE | re.MULTILINE).search


def _is_ssh_config(text: str) -> bool:
    """A table may start with "Host Name" or "Host<tab>User"."""
    header = find_header(text)
    if header and len(header.columns) > 1:
        return False
    keyword = r"(?:host|match|include)[ \t=]+(?!(?:name|list|inventory)\b)"
    return bool(_has_line(keyword + r"[^\s,;|][^,;|#\n]*(?:#|$)")(text))


def _is_ini(text: str) -> bool:
    return any(SECTION.fullmatch(line) or " ansible_" in line for _, line in content_lines(text))


# The first that fits is taken.
FORMATS = {
    "platoon": Format(
        ".platoonrc",
        _has_line(r"\[(?:platoon|devices)\]\s*(?:[#;].*\s*)*[\w.-]+[ \t]*(?:=|:[ \t]*[a-z\n])"),
        read_platoonrc,
    ),
    "ansible-yaml": Format(
        "Ansible YAML",
        lambda text: (
            re.match(r"\s*\{\s*\"", text)
            or re.search(r"(?m)^[ \t]+(?:hosts|children):|^[\w-]+:[ \t]*\{", text)
        ),
        read_ansible_yaml,
    ),
    "ssh-config": Format("SSH config", _is_ssh_config, read_ssh_config),
    "csv": Format("Table", find_header, read_sheet),
    "ansible-ini": Format("Ansible INI", _is_ini, read_ansible_ini),
    "hostfile": Format("Hostfile or plain list", lambda text: True, read_hostfile),
}
