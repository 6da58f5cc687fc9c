"""Leaves out the definitions of a module that its users never reach.

It reads lines rather than a syntax tree: parsing pynvml would hold up the window's thread.
"""

import re
from collections import defaultdict
from collections.abc import Iterable

_DECORATORS = r"(?:@.*\n(?:(?:#.*)?\n)*)*"
_STATEMENT = re.compile(_DECORATORS + r".+\n(?:(?:[ \t#)\]}].*)?\n)*")
_DEFINED = re.compile(_DECORATORS + r"(?:def|class) (\w+)|(\w+) *=|from \S+ import (\w+)\n")


def trim_module(source: str, used: Iterable[str]) -> str:
    """Keep the definitions of the `used` names, all that those mention, and other statements.

    A module whose layout is not understood is returned whole.
    """
    statements = _STATEMENT.findall(source + "\n")
    places: defaultdict[str | None, list[int]] = defaultdict(list)
    for place, statement in enumerate(statements):
        defined = _DEFINED.match(statement)
        places[defined and defined[defined.lastindex or 0]].append(place)
    kept = set()
    waiting = [None, *used]
    while waiting:
        for place in places.pop(waiting.pop(), ()):
            kept.add(place)
            waiting += re.findall(r"\w+", statements[place])
    trimmed = "".join(statements[place] for place in sorted(kept))
    try:
        compile(trimmed, "<trimmed>", "exec")
    except SyntaxError:
        return source
    return trimmed
