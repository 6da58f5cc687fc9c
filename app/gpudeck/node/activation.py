"""Builds the variables that a job's process gets. Preflight and the start both come here."""

import os
import re
import shlex
import shutil
import sys
from typing import Dict, Iterator, List, Optional

from .children import Children
from .spawn import LIMITS_VARIABLE
from .wire import Json, Refusal, decode

Variables = Dict[str, str]

SETUP_LIMIT_S = 45.0
DUMP_MARKER = b"\0gpudeck-variables\0"
# The interpreter's own view of its variables may include an LC_CTYPE that it made up.
DUMP = f"""
import os, resource, sys
limits = [os.umask(0)] + [limit for kind in range(16) for limit in resource.getrlimit(kind)]
entry = "{LIMITS_VARIABLE}=" + " ".join(map(str, limits)) + chr(0)
sys.stdout.buffer.write({DUMP_MARKER!r} + entry.encode() + open('/proc/self/environ','rb').read())
"""
CONDA_HOMES = ("~/miniforge3", "~/miniconda3", "~/anaconda3", "~/mambaforge", "~/micromamba",
               "/opt/conda", "/opt/miniforge3", "/opt/miniconda3", "/opt/anaconda3")  # fmt: skip

# A failing line of `setup` ends the script. Failures inside files that it sources do not, since
# vendors' scripts are not written for `set -e`. `module` is a function of login shells only.
PRELUDE = """
for file in /etc/profile.d/modules.sh /etc/profile.d/*lmod.sh; do
    [ -r "$file" ] && ! type module >/dev/null 2>&1 && . "$file"
done
unset file
trap 'status=$?; [ ${#BASH_SOURCE[@]} -gt 0 ] || { echo "$BASH_COMMAND" >&9; exit $status; }' ERR
exec 9>&1
"""


def activate(activation: Json, children: Children) -> Variables:
    """Apply setup, venv or conda, and cuda, in that order."""
    variables = dict(os.environ)
    if activation["setup"]:
        # A last line such as `[ -d x ] && y` has not failed, though its status is not 0.
        script = "eval " + shlex.quote(activation["setup"] + "\n\n:")
        variables = _run_shell(script, variables, children, "The setup lines")
    if activation["venv"]:
        _activate_venv(_folder(activation["venv"], "virtual environment"), variables)
    elif activation["conda"]:
        variables = _activate_conda(activation["conda"], variables, children)
    if activation["cuda"]:
        toolkit = _folder(activation["cuda"], "CUDA toolkit")
        variables["CUDA_HOME"] = toolkit
        _prepend(variables, "PATH", toolkit + "/bin")
        _prepend(variables, "LD_LIBRARY_PATH", toolkit + "/lib64")
    return variables


def assign(process: Json, activated: Variables) -> Variables:
    """Apply a process's own assignments on top. PWD is its working folder."""
    variables = dict(activated)
    for name, pieces in process["assignments"]:
        variables[name] = "".join(_expand(kind, text, variables) for kind, text in pieces)
    variables["PWD"] = expand_folder(process["workdir"])
    return variables


def expand_folder(path: str) -> str:
    """Expand a leading `~`. A relative path starts at the home folder, as it does after `ssh`."""
    return os.path.join(os.path.expanduser("~"), os.path.expanduser(path))


def find_program(name: str, variables: Variables) -> Optional[str]:
    """Find a program as exec would from the job's working folder."""
    if "/" in name:
        return shutil.which(os.path.join(variables["PWD"], name))
    folders = variables.get("PATH", os.defpath).split(":")
    return shutil.which(name, path=":".join(os.path.join(variables["PWD"], f) for f in folders))


def why_not_runnable(path: str) -> Optional[str]:
    """Name what would make exec fail on a file that exists and is marked executable."""
    try:
        with open(path, "rb") as file:
            first = file.readline(256)
    except OSError:
        return None
    if not first.startswith(b"#!"):
        return None if b"\0" in first or first.startswith(b"\x7fELF") else "it has no #! line"
    if first.endswith(b"\r\n"):
        return "it has Windows line ends"
    interpreter = os.fsdecode(b"".join(first[2:].split()[:1]))
    return None if os.path.exists(interpreter) else f"its interpreter {interpreter} is missing"


def _expand(kind: str, text: str, variables: Variables) -> str:
    if kind == "variable":
        return variables.get(text, "")
    return os.path.expanduser("~") if kind == "home" else text


def _folder(path: str, what: str) -> str:
    folder = expand_folder(path)
    if not os.path.isdir(folder):
        raise Refusal(f"The {what} {folder} does not exist.")
    return folder


def _prepend(variables: Variables, name: str, folder: str) -> None:
    variables[name] = ":".join(filter(None, (folder, variables.get(name))))


def _activate_venv(folder: str, variables: Variables) -> None:
    if not os.path.exists(folder + "/bin/python"):
        raise Refusal(f"The virtual environment {folder} has no working bin/python.")
    variables["VIRTUAL_ENV"] = folder
    variables.pop("PYTHONHOME", None)
    _prepend(variables, "PATH", folder + "/bin")


def _activate_conda(name: str, variables: Variables, children: Children) -> Variables:
    """Do what `conda activate` does, without needing conda's shell hook in a start-up file."""
    candidates = [expand_folder(name)] if "/" in name else _conda_prefixes(name, variables)
    prefix = next((path for path in candidates if os.path.isdir(path + "/conda-meta")), None)
    if prefix is None:
        raise Refusal(f"There is no conda environment {name}. Its full path works too.")
    variables.update(CONDA_PREFIX=prefix, CONDA_DEFAULT_ENV=name)
    variables.update(_conda_variables(prefix))
    _prepend(variables, "PATH", prefix + "/bin")
    if not os.path.isdir(prefix + "/etc/conda/activate.d"):
        return variables
    script = 'for f in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do . "$f" || true; done'
    return _run_shell(script, variables, children, f"The activation scripts of {name}")


def _conda_prefixes(name: str, variables: Variables) -> List[str]:
    homes = [os.path.expanduser(home) for home in CONDA_HOMES]
    program = variables.get("CONDA_EXE") or shutil.which("conda", path=variables.get("PATH"))
    if program:
        homes.insert(0, os.path.dirname(os.path.dirname(os.path.realpath(program))))
    if name == "base":
        return homes
    homes.append(os.path.expanduser("~/.conda"))
    registered = [path for path in registered_prefixes() if os.path.basename(path) == name]
    return [os.path.join(home, "envs", name) for home in homes] + registered


def registered_prefixes() -> Iterator[str]:
    path = os.path.expanduser("~/.conda/environments.txt")
    if os.path.isfile(path):
        with open(path, "rb") as file:
            yield from map(os.fsdecode, file.read().splitlines())


def _conda_variables(prefix: str) -> Variables:
    """Return what `conda env config vars set` stored."""
    try:
        with open(prefix + "/conda-meta/state", "rb") as file:
            stored: Variables = decode(file.read()).get("env_vars", {})
    except (OSError, ValueError):
        return {}
    return stored


def _run_shell(script: str, variables: Variables, children: Children, what: str) -> Variables:
    """Run `script` in bash, and return the variables that it leaves exported."""
    bash = shutil.which("bash")
    if bash is None:
        raise Refusal(f"{what} need bash, which is not installed.")
    dump = " ".join(map(shlex.quote, (sys.executable, "-I", "-S", "-c", DUMP)))
    text = f"{PRELUDE}\n{{ {script}\n}} </dev/null >&2\nexec {dump}\n"
    argv, home = [bash, "--norc", "-s"], os.path.expanduser("~")
    outcome = children.run(argv, os.fsencode(text), variables, home, SETUP_LIMIT_S)
    if outcome.status is None:
        raise Refusal(f"{what} did not finish within {SETUP_LIMIT_S:.0f} s.")
    failed, marker, dumped = outcome.output.partition(DUMP_MARKER)
    if not marker:
        # Only its first word: the rest may hold a secret. bash's line numbers count our own lines.
        where = "".join(f" at `{word}`" for word in os.fsdecode(failed).split()[:1])
        reason = re.sub(r"^\S*bash: (eval: )?line \d+: ", "", outcome.last_error())
        raise Refusal(f"{what} failed{where}: {reason}")
    pairs = (os.fsdecode(entry).partition("=") for entry in dumped.split(b"\0") if entry)
    return {name: value for name, _, value in pairs}
