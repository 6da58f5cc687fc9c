"""A profile's command: split as a POSIX shell would, then run without one."""

import re
import shlex
from dataclasses import dataclass
from pathlib import PurePosixPath

_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
_OPERATOR = re.compile(r"&&|\|\||[|&;<>]")
_PYTHON = re.compile(r"python[0-9.]*t?|pypy[0-9.]*")
_PYTHON_OPTIONS_WITH_VALUE = ("-W", "-X", "--check-hash-based-pycs")


@dataclass(frozen=True)
class Command:
    argv: tuple[str, ...]
    python: str | None = None
    script: str | None = None
    module: str | None = None


def parse_command(text: str) -> Command:
    """Raise ValueError, with a hint, for what only a shell could run."""
    try:
        argv = tuple(shlex.split(_QUOTED.sub(_as_shlex_reads_it, text)))
    except ValueError:
        raise ValueError("a quote is not closed, or the last character is a backslash") from None
    if not argv:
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
            rest = iter(argv[position + 1 :])
            for argument in rest:
                if argument == "-m":
                    return Command(argv, word, module=next(rest, None))
                if argument in ("-c", "-"):
                    break
                if argument in _PYTHON_OPTIONS_WITH_VALUE:
                    next(rest, None)
                elif not argument.startswith("-"):
                    return Command(argv, word, script=argument)
            return Command(argv, word)
    if argv[0].endswith(".py") and "/" not in argv[0]:
        return Command(("python", *argv), "python", script=argv[0])
    return Command(argv)
