"""Ansible's YAML inventories. Nodes are read and never constructed: they know their lines."""

from collections.abc import Iterator

import yaml

from gpudeck.inventory.ansible import AnsibleInventory, Variables
from gpudeck.inventory.listing import MOST_HOSTS, MOST_ROWS, TOO_MANY, BadList, Listing, Source

DEEPEST = 50
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def read_ansible_yaml(source: Source, listing: Listing) -> None:
    if source.text.count("\n") > MOST_ROWS:
        raise BadList((0, f"It has more than {MOST_ROWS:,} lines."))
    reader = _Reader(listing)
    try:
        _check_shape(source.text)
        for name, node in reader.entries(yaml.compose(source.text, _LOADER)):
            reader.read_group(name.value, node)
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        raise BadList(
            (mark.line + 1 if mark else 0, f"This is not valid YAML: {problem}.")
        ) from None
    except RecursionError:
        raise BadList((0, "Its groups are nested too deeply, or contain themselves.")) from None
    reader.inventory.finish()


def _check_shape(text: str) -> None:
    """Refuse what is huge without building it, and what is so deep that libyaml would crash."""
    under_hosts: list[bool] = []
    names, last = set(), ""
    for event in yaml.parse(text, _LOADER):
        if isinstance(event, yaml.CollectionStartEvent):
            under_hosts.append(last == "hosts")
        elif isinstance(event, yaml.CollectionEndEvent):
            under_hosts.pop()
        last = getattr(event, "value", "")
        if last and under_hosts[-1:] == [True] and last not in ("null", "~", "<<"):
            names.add(last)
        if len(under_hosts) > DEEPEST:
            raise RecursionError
        if len(names) > MOST_HOSTS:
            raise BadList((0, TOO_MANY))


class _Reader:
    def __init__(self, listing: Listing) -> None:
        self.inventory = AnsibleInventory(listing)
        self._listing = listing
        self._visits = 0

    def read_group(self, group: str, node: yaml.Node | None) -> None:
        for key, value in self.entries(node):
            if key.value == "vars":
                self.inventory.variables[group] |= self._variables(value)
            elif key.value == "hosts":
                for host, own in self.entries(value):
                    self.inventory.add_hosts(_line(host), host.value, group, self._variables(own))
            elif key.value == "children":
                for child, body in self.entries(value):
                    self.inventory.parents[child.value].append(group)
                    self.read_group(child.value, body)
            else:
                text = f"A group has hosts, children and vars, not '{key.value}'."
                self._listing.fault(_line(key), text)

    def entries(self, node: yaml.Node | None) -> Iterator[tuple[yaml.Node, yaml.Node | None]]:
        """Also take a list of names, or a single one, where Ansible wants a mapping."""
        self._visits += 1
        if self._visits > 2 * MOST_ROWS:  # Aliases can make a small file endless.
            raise BadList((0, TOO_MANY))
        if isinstance(node, yaml.SequenceNode):
            for item in node.value:
                yield from self.entries(item)
        elif isinstance(node, yaml.ScalarNode) and not node.tag.endswith(":null"):
            yield node, None
        elif isinstance(node, yaml.MappingNode):
            for key, value in sorted(node.value, key=lambda pair: pair[0].value != "<<"):
                self._visits += 1
                if key.value == "<<":
                    yield from self.entries(value)
                elif isinstance(key, yaml.ScalarNode):
                    yield key, value

    def _variables(self, node: yaml.Node | None) -> Variables:
        if isinstance(node, yaml.ScalarNode) and not node.tag.endswith(":null"):
            self._listing.fault(_line(node), "Variables are written as key: value, one a line.")
        return {
            key.value: value.value
            for key, value in self.entries(node)
            if isinstance(value, yaml.ScalarNode) and not value.tag.endswith((":null", "!vault"))
        }


def _line(node: yaml.Node) -> int:
    return node.start_mark.line + 1
