"""Runs a profile's `before` and `after` lines around the first of a host's processes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from gpudeck.model.plan import Process
from gpudeck.model.profile import Profile
from gpudeck.model.variables import Assignment, literal

_PARAMETER_PREFIX = "GPUDECK_PARAMETER_"
_READY = '"$GPUDECK_RUN_FOLDER/before-done"'
_AWAIT = f'until [ -e {_READY} ]; do sleep 0.2; done; exec "$@"'


def with_steps(profile: Profile, processes: Sequence[Process]) -> Iterator[Process]:
    """The host's other processes wait until `before` is done. MPI's ranks start after it anyway."""
    own = [each for each in processes if each.mpi_rank is None]
    first = next((each for each in own if each.decides), None)
    for process in processes:
        if process is first and (profile.before or profile.after):
            yield _with_lines(profile, process, is_awaited=len(own) > 1)
        elif profile.before and first and process.mpi_rank is None:
            yield replace(process, argv=("sh", "-c", _AWAIT, "steps", *process.argv))
        else:
            yield process


def without_steps(argv: tuple[str, ...]) -> tuple[dict[str, str], tuple[str, ...]]:
    """Undo `with_steps`, to show it. Return the lines by "before" and "after", and the command."""
    if argv[:2] != ("sh", "-c") or argv[3:4] != ("steps",):
        return {}, argv
    keys = re.findall(r"run_(before|after)=\$1; shift; ", argv[2])
    if not keys and argv[2] != _AWAIT:
        return {}, argv
    prelude = re.compile(rf"^(?:\w+=\${_PARAMETER_PREFIX}\w+; )+")
    lines = {key: prelude.sub("", text) for key, text in zip(keys, argv[4:], strict=False)}
    return lines, argv[4 + len(keys) :]


def as_step(profile: Profile, process: Process, text: str) -> Process:
    """Return a process that runs these lines in the environment of the given one."""
    prelude, passed = _parameters_in(profile, text)
    argv = ("bash", "-ec", prelude + text)
    return replace(process, argv=argv, assignments=(*passed, *process.assignments))


def _parameters_in(profile: Profile, text: str) -> tuple[str, list[Assignment]]:
    """Return the lines that set the parameters which `text` uses, and the variables they read.

    Parameters travel as variables, since other users can read a command line.
    """
    words = re.findall(r"\$\{?(\w+)", text)
    values = {name: value for name, value in profile.values.items() if name in words}
    prelude = "".join(f"{name}=${_PARAMETER_PREFIX}{name}; " for name in values)
    return prelude, [Assignment(_PARAMETER_PREFIX + n, literal(v)) for n, v in values.items()]


def _with_lines(profile: Profile, process: Process, is_awaited: bool) -> Process:
    prelude, passed = _parameters_in(profile, f"{profile.before} {profile.after}")
    lines = {"before": profile.before, "after": profile.after}
    texts = {key: prelude + text for key, text in lines.items() if text}
    named = "".join(f"run_{key}=$1; shift; " for key in texts)
    steps = ['bash -ec "$run_before"'] if profile.before else []
    if profile.before and is_awaited:
        steps.append(f": > {_READY}")
    steps += ['"$@"', 'exec bash -ec "$run_after"'] if profile.after else ['exec "$@"']
    return replace(
        process,
        argv=("sh", "-c", named + " && ".join(steps), "steps", *texts.values(), *process.argv),
        assignments=(*passed, *process.assignments),
    )
