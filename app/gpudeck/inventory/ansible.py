"""Ansible's model of an inventory: nested groups, and variables that hosts inherit from them."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from gpudeck.inventory.addresses import named_by_address, parse_place
from gpudeck.inventory.listing import (
    MOST_HOSTS,
    MOST_ROWS,
    TOO_MANY,
    BadList,
    Listing,
    whole_number,
)

IMPLICIT_GROUPS = ("all", "ungrouped")
# ansible_ssh_host and its like are older spellings, and are read without "ssh_".
_KEYS = {"host": "address", "user": "user", "port": "port", "private_key_file": "identity"}
_JUMP = re.compile(r"(?:ProxyJump[= ]|-J ?)['\"]?([^\s'\"]+)", re.IGNORECASE)
Variables = dict[str, str]


@dataclass
class _Host:
    line: int
    groups: dict[str, None] = field(default_factory=dict)
    variables: Variables = field(default_factory=dict)


class AnsibleInventory:
    def __init__(self, listing: Listing) -> None:
        self.variables: defaultdict[str, Variables] = defaultdict(dict)
        self.parents: defaultdict[str, list[str]] = defaultdict(list)
        self._listing = listing
        self._hosts: dict[str, _Host] = {}
        self._mentions = 0

    def add_hosts(self, line: int, pattern: str, group: str, variables: Variables) -> None:
        try:
            place = parse_place(pattern)
        except ValueError as error:
            self._listing.fault(line, str(error))
            return
        given = {"ansible_user": place.user, "ansible_port": place.number}
        for name in place.hosts:
            host = self._hosts.setdefault(name, _Host(line))
            host.groups[group] = None
            host.variables |= {k: str(v) for k, v in given.items() if v is not None} | variables
        self._mentions += len(place.hosts)
        if len(self._hosts) > MOST_HOSTS or self._mentions > MOST_ROWS:
            raise BadList((line, TOO_MANY))

    def finish(self) -> None:
        """A host's own variables win, then those of its innermost groups, and `all`'s come last."""
        depths = {group: len(self._with_ancestors([group])) for group in list(self.parents)}
        for name, host in self._hosts.items():
            groups = self._with_ancestors(list(host.groups))
            variables: Variables = {}
            for group in ("all", *sorted(groups, key=lambda each: (depths.get(each, 1), each))):
                variables |= _current_spelling(self.variables[group])
            keys = self._keys(variables | _current_spelling(host.variables))
            self._listing.add(host.line, {**named_by_address(name), **keys, "groups": groups})

    def _with_ancestors(self, groups: list[str]) -> list[str]:
        for group in groups:  # It grows as it is walked.
            groups += (each for each in dict.fromkeys(self.parents[group]) if each not in groups)
        return [group for group in groups if group not in IMPLICIT_GROUPS]

    def _keys(self, variables: Variables) -> dict[str, Any]:
        keys: dict[str, Any] = {}
        for name, value in variables.items():
            if "pass" in name:
                self._listing.note("Passwords were left out. A host asks for its own.")
            elif "{{" in value and name in _KEYS:
                self._listing.note(f"ansible_{name} was left out where it is a template.")
            elif name in _KEYS:
                keys[_KEYS[name]] = whole_number(value) if name == "port" else value
            elif name == "python_interpreter" and re.fullmatch(r"/\S*python3[\d.]*", value):
                keys["python"] = value
            elif name in ("common_args", "extra_args") and (jump := _JUMP.search(value)):
                keys["jump"] = None if "{{" in value else jump[1]
            elif name in ("common_args", "extra_args") and "proxycommand" in value.lower():
                self._listing.note("A ProxyCommand was left out. Copy it to your SSH config.")
            elif name == "connection":
                keys["local"] = value == "local" or None
        return keys


def _current_spelling(variables: Mapping[str, str]) -> Variables:
    return {
        name.lower().removeprefix("ansible_").removeprefix("ssh_"): value
        for name, value in variables.items()
        if name.lower().startswith("ansible_")
    }
