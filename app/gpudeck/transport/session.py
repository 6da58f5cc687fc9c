"""A conversation with one running probe."""

import itertools
import json
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from enum import StrEnum
from typing import Any, NamedTuple, TypeVar

from pydantic import ValidationError

from gpudeck.model.base import QuotedText, Reported, plain_text, quoted_text
from gpudeck.model.clock import steady_time
from gpudeck.model.facts import NodeFacts
from gpudeck.model.host import Host
from gpudeck.model.sample import Sample
from gpudeck.model.split_sample import Flow, Gauges, SplitSample
from gpudeck.model.status import Step
from gpudeck.model.vitals import Vitals
from gpudeck.transport.bundle import NO_PYTHON, READY, SHELL_STARTED, start_script
from gpudeck.transport.sample_changes import SampleChanges, apply_changes
from gpudeck.transport.stream import ConnectError, NonBlockingStream, Resources, Stream
from gpudeck.transport.traffic_limit import TrafficLimit
from gpudeck.transport.tunnel import DirectTunnels, TunnelOpener

MARKER = b"\x1eGPUDECK "
LARGEST_FRAME = 8 << 20
# Over the time between samples, so that a healthy host wakes us only for those. Three of them just
# exceed the age at which a host is stale.
POLL_S = 1.2
WRITE_LIMIT_S = 10.0
MAX_LAST_WORDS = 200
INSTALL_PYTHON = (
    "Install it there (`sudo apt install python3` or `sudo dnf install python3`), "
    "or give the host the path of a Python."
)
R = TypeVar("R", bound=Reported)


class ErrorCode(StrEnum):
    """Why a request failed. The first four are the node's own answers."""

    FAILED = "failed"
    CLAIM_TAKEN = "claim-taken"
    OTHER_MACHINE = "other-machine"
    NO_FOLDER = "no-folder"
    NOT_CONNECTED = "not-connected"
    CONNECTION_LOST = "connection-lost"
    TIMED_OUT = "timed-out"
    BAD_ANSWER = "bad-answer"


class CallError(Exception):
    """A request that got no usable answer. It may or may not have been carried out."""

    def __init__(self, message: str = "", code: ErrorCode = ErrorCode.FAILED) -> None:
        super().__init__(message)
        self.code = code


class Done(Reported):
    """The answer to a request that returns nothing."""


class _Reply(Reported):
    id: int
    result: dict[str, Any] | None = None
    error: QuotedText | None = None
    code: ErrorCode = ErrorCode.FAILED


class Frame(Reported):
    """One message from a probe. `changes`, `gauges` and `flows` follow a whole `sample`."""

    sample: Sample | None = None
    changes: SampleChanges | None = None
    gauges: tuple[Gauges, ...] | None = None
    flows: tuple[Flow, ...] | None = None
    facts: NodeFacts | None = None
    vitals: Vitals | None = None
    reply: _Reply | None = None
    fatal: QuotedText | None = None


class HostNews(NamedTuple):
    """What a probe has sent unasked."""

    split: SplitSample | None
    facts: NodeFacts | None
    vitals: Vitals | None

    @property
    def sample(self) -> Sample | None:
        return self.split.whole if self.split else None


class Session:
    """The frames to and from a probe. `NodeClient` has a method for each request.

    After `start`, one thread at a time must read for as long as the session lives. Any may `call`.
    """

    def __init__(self, stream: Stream, resources: Resources) -> None:
        self._stream = stream
        self.non_blocking = stream if isinstance(stream, NonBlockingStream) else None
        # A stream that knows no tunnels is that of a process on this computer.
        self.tunnels = stream if isinstance(stream, TunnelOpener) else DirectTunnels()
        self._resources = resources
        self._buffer = bytearray()
        self._last_noise = ""
        self._last_sample: SplitSample | None = None
        self._traffic_limit = TrafficLimit()
        self._write_lock = threading.Lock()
        self.written_at = steady_time()
        self._ids = itertools.count()
        self._calls: dict[int, Future[_Reply | None]] = {}
        stream.settimeout(POLL_S)
        resources.add(self._fail_calls)

    def start(self, host: Host, bundle: bytes, reach: Callable[[Step], None]) -> None:
        self._await_shell()
        reach(Step.PYTHON)
        self._write(start_script(host.python))
        while not (word := self._listen_for(READY, NO_PYTHON)):
            pass
        if word == NO_PYTHON:
            looked = f" at {host.python}" if host.python else ""
            detail = f"It has no Python 3.6 or newer{looked}."
            raise ConnectError(detail, INSTALL_PYTHON, lasting=True)
        self._write(bundle)

    def read(self) -> list[HostNews]:
        """Return the samples and facts that arrive within `POLL_S`, and hand replies to callers."""
        return self._frames(self._read_lines())

    def read_at_once(self) -> list[HostNews] | None:
        """Like `read`, but never block. Return None where only `read` can go on."""
        chunk = self.non_blocking.recv_at_once() if self.non_blocking else None
        return None if chunk is None else self._frames(self._split(chunk or None))

    def ping(self) -> None:
        """Tell the probe that we are still here."""
        self._write(b"\n")

    def tell(self, method: str, **arguments: object) -> None:
        """Send a request whose answer does not matter."""
        self._request(next(self._ids), method, arguments)

    def call(self, method: str, answer: type[R], timeout_s: float, **arguments: object) -> R:
        number = next(self._ids)
        call = self._calls[number] = Future[_Reply | None]()
        try:
            self._request(number, method, arguments)
            reply = call.result(timeout_s)
        except ConnectError:
            reply = None
        except TimeoutError:
            raise CallError(
                f"No answer came within {timeout_s:.0f} s.", ErrorCode.TIMED_OUT
            ) from None
        finally:
            self._calls.pop(number, None)
        if reply is None:
            raise CallError("The connection was lost.", ErrorCode.CONNECTION_LOST)
        if reply.error:
            raise CallError(reply.error, reply.code)
        try:
            return answer.model_validate(_with_masked_failure(reply.result))
        except ValidationError:
            raise CallError("The answer was not understood.", ErrorCode.BAD_ANSWER) from None

    def _request(self, number: int, method: str, arguments: dict[str, object]) -> None:
        request = {"id": number, "method": method, "arguments": arguments}
        self._write(json.dumps(request, ensure_ascii=False).encode(errors="replace") + b"\n")

    def _await_shell(self) -> None:
        """Ask until it answers: a start-up file that reads its input swallows a line."""
        while True:
            with suppress(OSError, EOFError):  # If the shell has ended already, its words say why.
                self._stream.sendall(b"echo " + SHELL_STARTED + b"\n")
            if self._listen_for(SHELL_STARTED):
                return

    def _listen_for(self, *words: bytes) -> bytes | None:
        """Read once, and return the first of `words` to end a line. What follows it counts too."""
        lines = iter(self._read_lines())
        for line in lines:
            if word := next(filter(line.rstrip().endswith, words), None):
                self._frames(list(lines))
                return word
            self._note_noise(line)
        return None

    def _frames(self, lines: list[bytes]) -> list[HostNews]:
        frames = []
        for line in lines:
            _, marker, body = line.partition(MARKER)
            if not marker:
                self._note_noise(line)
                continue
            frame = _parse(body)
            if frame.fatal:
                raise ConnectError(f"The probe failed: {frame.fatal}", lasting=True)
            if frame.reply and (call := self._calls.pop(frame.reply.id, None)):
                call.set_result(frame.reply)
            else:
                self._traffic_limit.spend(line)
                if frame.reply is None:
                    frames.append(HostNews(self._sample_in(frame), frame.facts, frame.vitals))
        return frames

    def _sample_in(self, frame: Frame) -> SplitSample | None:
        if changes := frame.changes:
            self._last_sample = apply_changes(self._last_sample, changes, frame.gauges, frame.flows)
        elif frame.sample:
            self._last_sample = SplitSample.of(frame.sample)
        else:
            return None
        return self._last_sample

    def _read_lines(self) -> list[bytes]:
        try:
            chunk = self._stream.recv(1 << 16)
        except TimeoutError:
            chunk = None
        except OSError:
            chunk = b""
        return self._split(chunk)

    def _split(self, chunk: bytes | None) -> list[bytes]:
        """As from a socket, an empty chunk is the end. None is silence."""
        if chunk == b"" or self._resources.closed.is_set():
            self._note_noise(bytes(self._buffer))
            last = f" Its last words: {self._last_noise}" if self._last_noise else ""
            raise ConnectError(f"The connection closed.{last}")
        if chunk is None:
            return []
        if len(self._buffer) + len(chunk) > LARGEST_FRAME:
            raise ConnectError("It sent a message of more than 8 MB.", lasting=True)
        lines = chunk.split(b"\n")
        if self._buffer and len(lines) > 1:
            lines[0] = bytes(self._buffer) + lines[0]
            self._buffer.clear()
        self._buffer += lines.pop()
        if not lines:
            return []
        if lines[-1].startswith(MARKER):
            self._last_noise = ""
        return lines

    def _note_noise(self, line: bytes) -> None:
        self._traffic_limit.spend(line)
        if line.strip() and MARKER not in line and SHELL_STARTED not in line:
            self._last_noise = quoted_text(line.decode(errors="replace"), MAX_LAST_WORDS)

    def _write(self, data: bytes) -> None:
        """A write that fails may have left half a message, so it ends the connection."""
        with self._write_lock:
            self.written_at = steady_time()
            deadline = time.monotonic() + WRITE_LIMIT_S
            while data and time.monotonic() < deadline and not self._resources.closed.is_set():
                try:
                    data = data[self._stream.send(data) :]
                except TimeoutError:
                    continue
                except (OSError, EOFError):
                    break
        if data:
            self._resources.close()
            raise ConnectError("The connection closed.")

    def _fail_calls(self) -> None:
        for number in list(self._calls):
            if call := self._calls.pop(number, None):
                call.set_result(None)


def _with_masked_failure(result: dict[str, Any] | None) -> dict[str, Any] | None:
    """Any request that runs setup lines may answer with `activation_error` in place of failing."""
    if result and isinstance(error := result.get("activation_error"), str):
        return result | {"activation_error": quoted_text(error)}
    return result


def _parse(body: bytes) -> Frame:
    try:
        return Frame.model_validate_json(body.decode(errors="replace"))
    except ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"]))
        raise ConnectError(
            f"It sent something unreadable ({plain_text(where[:80]) or 'not JSON'})."
        ) from None
