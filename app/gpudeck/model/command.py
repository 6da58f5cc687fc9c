"""A profile's command: split as a POSIX shell would, then run without one."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
_OPERATOR = re.compile(r"&&|\|\||[|&;<>]")
_PYTHON = re.compile(r"python[0-9.]*t?|pypy[0-9.]*")
_PYTHON_OPTION_WITH_VALUE = re.compile(
    r"(?:-[a-zA-Z]*?(?P<letter>[mcWX])|--check-hash-based-pycs)(?P<value>.*)", re.DOTALL
)
_SHELLS = ("sh", "bash", "zsh")
_PLAIN_WRAPPERS = (
    "numactl", "taskset", "nice", "ionice", "chrt", "stdbuf", "time", "timeout", "nohup", "nsys",
)  # fmt: skip


@dataclass(frozen=True)
class Command:
    """A wrapper such as `conda run` `hides` the command: it may get other files and packages."""

    argv: tuple[str, ...]
    python: str | None = None
    script: str | None = None
    module: str | None = None
    hides: bool = False

    @property
    def pins_itself(self) -> bool:
        """Whether a wrapper chooses its cores."""
        wrapper = self.argv[: self.argv.index(self.python)] if self.python else self.argv[:4]
        names = {PurePosixPath(word).name for word in wrapper}
        chooses = any(word.startswith(("-C", "-N", "--physcpu", "--cpu")) for word in wrapper)
        return "taskset" in names or ("numactl" in names and chooses)


def split_words(text: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(_QUOTED.sub(_as_shlex_reads_it, text)))
    except ValueError:
        raise ValueError("a quote is not closed, or the last character is a backslash") from None


def parse_command(text: str) -> Command:
    """Raise ValueError, with a hint, for what only a shell could run."""
    if not (argv := split_words(text)):
        raise ValueError("a command is needed, such as: python train.py")
    if operator := _OPERATOR.search(_QUOTED.sub("", text)):
        raise ValueError(
            f"'{operator.group()}' needs a shell, and commands run without one. Move preparation "
            "to the environment's setup lines, or wrap the command in bash -c '...'"
        )
    if re.match(r"[A-Za-z_]\w*=", argv[0]):
        raise ValueError(f"{argv[0].partition('=')[0]}=... belongs in the variables table")
    return _find_python(argv)


def _as_shlex_reads_it(match: re.Match[str]) -> str:
    """Apply the backslash rules that shlex lacks: joined lines, and two inside double quotes."""
    if match.group().startswith("'"):
        return match.group()
    unescaped = {"\\\n": ""}
    if match.group().startswith('"'):
        unescaped |= {"\\$": "$", "\\`": "`"}
    return re.sub(r"\\.", lambda m: unescaped.get(m.group(), m.group()), match.group(), flags=re.S)


def _find_python(argv: tuple[str, ...]) -> Command:
    """Look past wrappers such as `numactl -l` for the interpreter and what it runs."""
    for position, word in enumerate(argv):
        if _PYTHON.fullmatch(PurePosixPath(word).name):
            if position and not _is_plain_wrapper(argv[:position]):
                return Command(argv, word, hides=True)
            return Command(argv, word, *_what_python_runs(iter(argv[position + 1 :])))
    if argv[0] in _SHELLS and argv[1:] and not argv[1].startswith(("-", "+")):
        return Command(argv, script=argv[1])
    if argv[0].endswith(".py") and "/" not in argv[0]:
        return Command(("python", *argv), "python", script=argv[0])
    return Command(argv)


def _is_plain_wrapper(words: tuple[str, ...]) -> bool:
    names = {PurePosixPath(word).name for word in words}
    if PurePosixPath(words[0]).name == "env":
        return all(re.match(r"(?!PATH=|PYTHON|LD_)\w+=", word) for word in words[1:])
    return PurePosixPath(words[0]).name in _PLAIN_WRAPPERS and not names & {"env", "run", "exec"}


def _what_python_runs(arguments: Iterator[str]) -> tuple[str | None, str | None]:
    """Return the script, or else the module."""
    for argument in arguments:
        if option := _PYTHON_OPTION_WITH_VALUE.fullmatch(argument):
            value = option["value"] or next(arguments, None)
            if option["letter"] in ("m", "c"):
                return None, value if option["letter"] == "m" else None
        elif argument == "-":
            break
        elif not argument.startswith("-"):
            return argument, None
    return None, None
