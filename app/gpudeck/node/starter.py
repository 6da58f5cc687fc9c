"""The probe's side of a start in two steps, so that all hosts start or none does."""

import itertools
import os
import shutil
import subprocess
import sys
from typing import Dict, Iterator, List, Optional

from . import run_folder
from .activation import activate, assign, find_program, why_not_runnable
from .children import Children
from .wire import Json, Refusal, encode, parse_frame

SUPERVISOR_MODULES = (
    "supervisor",
    "claims",
    "limits",
    "peers",
    "processes",
    "recorder",
    "run_folder",
    "wire",
)


class Starter:
    def __init__(self, sources: Dict[str, str], children: Children) -> None:
        self._sources = sources
        self._children = children
        self._waiting: Dict[str, subprocess.Popen[bytes]] = {}

    def prepare(self, order: Json, run_dir: Optional[str]) -> Json:
        """Do all that can fail, and leave a supervisor that waits for `commit`."""
        processes = list(self._resolve(order["processes"]))
        folder = run_folder.create(order["run"], order["host"], run_dir)
        try:
            supervisor = self._spawn_supervisor(folder)
        except OSError:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        self._waiting[folder] = supervisor
        try:
            reply = _exchange(supervisor, dict(order, processes=processes))
        except (Refusal, OSError):
            self.abort(folder)
            raise
        return {"folder": folder, "port": reply["port"]}

    def commit(self, folder: str, peers: List[Json]) -> Json:
        with self._waiting.pop(folder) as supervisor:
            _exchange(supervisor, {"peers": peers})
        return {}

    def abort(self, folder: str) -> Json:
        supervisor = self._waiting.pop(folder, None)
        if supervisor is not None:
            supervisor.communicate()  # Its output ends when it has cleaned up and gone.
        return {}

    def _resolve(self, processes: List[Json]) -> Iterator[Json]:
        for activation, alike in itertools.groupby(processes, lambda each: each["activation"]):
            activated = activate(activation, self._children)
            for process in alike:
                variables, argv = assign(process, activated), process["argv"]
                if not os.path.isdir(variables["PWD"]):
                    raise Refusal(f"The working folder {variables['PWD']} does not exist.")
                program = find_program(argv[0], variables)
                reason = why_not_runnable(program) if program else "it was not found"
                if reason:
                    raise Refusal(f"The program {argv[0]} cannot be run: {reason}.")
                yield {"role": process["role"], "argv": argv, "variables": variables}

    def _spawn_supervisor(self, folder: str) -> "subprocess.Popen[bytes]":
        package = os.path.join(folder, "code", "gpudeck_run")
        os.makedirs(package)
        for name in SUPERVISOR_MODULES:
            with open(os.path.join(package, name + ".py"), "wb") as file:
                file.write(self._sources["gpudeck.node." + name].encode())
        with open(run_folder.open_private(os.path.join(folder, "supervisor.log")), "wb") as errors:
            return subprocess.Popen(
                [sys.executable, "-E", "-S", "-B", "-m", "gpudeck_run.supervisor", folder],
                cwd=os.path.dirname(package),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                start_new_session=True,
            )


def _exchange(supervisor: "subprocess.Popen[bytes]", message: Json) -> Json:
    assert supervisor.stdin and supervisor.stdout
    supervisor.stdin.write(encode(message))
    supervisor.stdin.flush()
    reply = parse_frame(supervisor.stdout.readline())
    if reply is None or reply.get("error"):
        raise Refusal(reply["error"] if reply else "The supervisor did not start.")
    return reply
