"""Takes a launcher's command line apart, without knowing all of its options."""

import re
import shlex
from collections.abc import Sequence

# What follows an unknown option is its value, unless it looks like this.
_NO_VALUE = re.compile(r"--.*|(.*/)?python[\d.]*|.*\.py|\./.*")
_PATHS = ("H", "hostfile", "machinefile", "f", "wdir", "config-file", "log-dir", "mpi-args")


class Options:
    """A launcher's options up to its command. Names lose their dashes, and `_` becomes `-`."""

    def __init__(self, words: Sequence[str], flags: str, pairs: str = "") -> None:
        self._found: list[tuple[str, list[str], list[str]]] = []
        self.rest = list(words)
        while self.rest and self.rest[0].startswith("-"):
            if (word := self.rest.pop(0)) == "--":
                break
            name, has_value, value = word.partition("=")
            name = name.lstrip("-").replace("_", "-")
            count = 0 if has_value or name in flags.split() else 2 if name in pairs.split() else 1
            if (
                count == 1
                and self.rest
                and _NO_VALUE.fullmatch(self.rest[0])
                and name not in _PATHS
            ):
                count = 0
            taken, self.rest = self.rest[:count], self.rest[count:]
            self._found.append((name, [value] if has_value else taken, [word, *taken]))

    def all(self, names: str, where: str = "") -> list[list[str]]:
        """Take out every use of these options whose first value matches `where`."""
        taken = [
            f for f in self._found if f[0] in names.split() and re.search(where, "".join(f[1][:1]))
        ]
        self._found = [each for each in self._found if each not in taken]
        return [values for _, values, _ in taken]

    def one(self, names: str) -> str:
        return next((values[0] for values in reversed(self.all(names)) if values), "")

    def number(self, names: str) -> int:
        digits = re.fullmatch(r"(?:\d+:)?(\d{1,6})", self.one(names))
        return int(digits[1]) if digits else 0

    def others(self) -> dict[str, str]:
        words = [word for _, _, typed in self._found for word in typed]
        return {"launcher_args": shlex.join(words)} if words else {}
