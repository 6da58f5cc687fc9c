"""Looks at what a job would find on this node, from inside its own environment."""

import os
import re
from typing import Dict, List, Optional, Set, Tuple

from . import cuda
from .activation import Variables, activate, assign, expand_folder, find_program, why_not_runnable
from .children import Children
from .machine import Machine
from .wire import Json, Refusal, parse_frame

IMPORT_LIMIT_S = 90.0
FRAMEWORKS = ("torch", "tensorflow", "jax", "mxnet")
REPORTED_VARIABLES = ("NCCL_SOCKET_IFNAME", "GLOO_SOCKET_IFNAME")
IMPORT_LINE = re.compile(rb"^([ \t]*)(?:from[ \t]+(\w+)|import[ \t]+([\w., \t]+))", re.MULTILINE)
LONG_STRING = re.compile(rb"(\'{3}|\"{3}).*?\1", re.DOTALL)
MOST_SCRIPTS = 50


class Inspector:
    def __init__(self, machine: Machine, sources: Dict[str, str], children: Children) -> None:
        self._machine = machine
        self._in_job = sources["gpudeck.node.in_job"].encode()
        self._children = children

    def inspect(
        self,
        process: Json,
        programs: List[str],
        python: Optional[str],
        script: Optional[str],
        module: Optional[str],
        frameworks: List[str],
    ) -> Json:
        """`frameworks` are those that the launcher needs; the script's imports add to them."""
        try:
            variables = assign(process, activate(process["activation"], self._children))
        except Refusal as refusal:
            return {"activation_error": str(refusal)}
        workdir = variables["PWD"]
        script_path = script and os.path.join(workdir, script)
        if script_path and os.path.isdir(script_path):
            script_path = os.path.join(script_path, "__main__.py")
        found = {name: find_program(name, variables) for name in programs}
        faults = {name: why_not_runnable(path) for name, path in found.items() if path}
        report = {
            "workdir": workdir,
            "workdir_exists": os.path.isdir(workdir),
            "script_exists": os.path.isfile(script_path) if script_path else None,
            "missing_programs": [name for name in programs if found[name] is None],
            "broken_programs": {name: fault for name, fault in faults.items() if fault},
            "variables": {n: variables[n] for n in REPORTED_VARIABLES if n in variables},
            **self._cuda(process["activation"], variables),
        }
        interpreter = python and find_program(python, variables)
        if interpreter:
            required = scan_imports(script_path) if script_path else {}
            required.update(dict.fromkeys(frameworks, True))
            report.update(self._python(interpreter, required, variables))
            if module:
                answer = self._ask(interpreter, "-m" + module, variables)
                report["script_exists"] = answer.get("found")
        return report

    def _cuda(self, activation: Json, variables: Variables) -> Json:
        loader_path = variables.get("LD_LIBRARY_PATH", "")
        report: Json = {"libcuda": cuda.library_version(self._machine, "libcuda", loader_path)}
        if activation["cuda"]:
            folder = expand_folder(activation["cuda"])
            version = cuda.toolkit_version(Machine(), folder)
            report["toolkit"] = version and {"path": folder, "version": version}
        return report

    def _python(self, interpreter: str, required: Dict[str, bool], variables: Variables) -> Json:
        # A script that names no framework may still get one through another package.
        wanted = required or {"torch": False}
        return {
            "python": self._ask(interpreter, "python", variables).get("version"),
            "frameworks": [
                {"name": name, "required": needed, **self._ask(interpreter, name, variables)}
                for name, needed in sorted(wanted.items())
            ],
        }

    def _ask(self, interpreter: str, subject: str, variables: Variables) -> Json:
        # With a role variable set, `import mxnet` becomes a server and never returns.
        variables = {name: value for name, value in variables.items() if name != "DMLC_ROLE"}
        argv = [interpreter, "-", subject]
        outcome = self._children.run(
            argv, self._in_job, variables, variables["PWD"], IMPORT_LIMIT_S
        )
        if outcome.status is None:
            return {"state": "timeout", "error": f"no answer within {IMPORT_LIMIT_S:.0f} s"}
        for frame in map(parse_frame, outcome.output.split(b"\n")):
            if frame is not None:
                return frame
        return {"state": "crashed", "error": outcome.last_error()}


def scan_imports(script: str) -> Dict[str, bool]:
    """Find the frameworks that a script and the modules beside it import.

    The value is True for an import that always runs; an indented one may be optional.
    """
    found: Dict[str, bool] = {}
    seen: Set[str] = {script}
    waiting = [(script, True)]
    while waiting:
        path, always = waiting.pop(0)
        for indent, name in _imports(path):
            certain = always and not indent
            neighbour = os.path.join(os.path.dirname(script), name + ".py")
            if name in FRAMEWORKS:
                found[name] = found.get(name, False) or certain
            elif neighbour not in seen and len(seen) < MOST_SCRIPTS and os.path.isfile(neighbour):
                seen.add(neighbour)
                waiting.append((neighbour, certain))
    return found


def _imports(path: str) -> List[Tuple[bytes, str]]:
    try:
        with open(path, "rb") as file:
            text = file.read(1 << 20)
    except OSError:
        return []
    return [
        (indent, name.split()[0].partition(b".")[0].decode())
        for indent, source, names in IMPORT_LINE.findall(LONG_STRING.sub(b"", text))
        for name in (source or names).split(b",")
        if name.strip()
    ]
