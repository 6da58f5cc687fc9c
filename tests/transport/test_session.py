"""A node that misbehaves, played by the far end of a socket pair."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from gpudeck.model.host import Host
from gpudeck.model.masking import MASK
from gpudeck.transport import session
from gpudeck.transport.bundle import READY, SHELL_STARTED
from gpudeck.transport.session import MARKER, CallError, Done, Session
from gpudeck.transport.stream import ConnectError, Resources
from tests.tokens import GITHUB

SAMPLE = {"time": 1, "monotonic": 1, "nvml": "ok"}


@pytest.fixture
def link():
    ours, node = socket.socketpair()
    with ours, node:
        resources = Resources()
        yield Session(ours, resources), node, resources


def test_frames_are_found_in_noise_and_their_text_is_made_plain(link):
    reader, node, _ = link
    sample = SAMPLE | {"gpus": [{"index": 0, "name": "\x1b[2JGPU"}], "driver": "<b>"}
    node.sendall(b"motd\nprompt> " + MARKER + json.dumps({"sample": sample}).encode() + b"\n")
    (frame,) = reader.read()
    assert (frame.sample.gpus[0].name, frame.sample.driver) == ("GPU", None)


@pytest.mark.parametrize("body", [b"{", b"[]", b'{"sample": {"time": "soon"}}', b"\xff"])
def test_garbage_ends_the_connection_with_a_reason(link, body):
    reader, node, _ = link
    node.sendall(MARKER + body + b"\n")
    with pytest.raises(ConnectError, match="unreadable"):
        reader.read()


def read_frames(link, *messages):
    reader, node, _ = link
    node.sendall(b"".join(MARKER + json.dumps(each).encode() + b"\n" for each in messages))
    return reader.read()


def gauges(load_pct):
    return [load_pct, 100, 40, 20.5, None, None, None]


def test_changes_are_handed_on_as_whole_samples(link):
    gpus = [{"index": n, "name": "A100", "utilization_pct": 5, "processes": []} for n in (0, 1)]
    changed = {"processes": [{"pid": 7, "user": "\x1b[2Jann"}]}
    first, second, third = read_frames(
        link,
        {"sample": SAMPLE | {"gpus": gpus, "cpu_pct": 3}},
        {"changes": {"time": 2, "gpus": {"1": changed}}, "gauges": [gauges(5), gauges(90)]},
        {"changes": {"time": 3, "cpu_pct": None}},
    )
    assert [gpu.utilization_pct for gpu in first.sample.gpus] == [5, 5]
    assert (second.sample.time, second.sample.cpu_pct, third.sample.cpu_pct) == (2, 3, None)
    assert [(gpu.name, gpu.utilization_pct, gpu.owners) for gpu in third.sample.gpus] == [
        ("A100", 5, []),
        ("A100", 90, ["ann"]),
    ]


@pytest.mark.parametrize(
    "changes",
    [
        {"time": "soon"},
        {"cpu_pct": float("inf")},
        {"nvml": None},
        {"gpus": []},
        {"gpus": {"1": {}}},
        {"gpus": {"-1": {}}},
        {"gpus": {"0": {"power_w": float("nan")}}},
        {"gpus": {"0": {"processes": [{"pid": "x"}]}}},
    ],
)
def test_changes_are_trusted_no_more_than_a_sample(link, changes):
    with pytest.raises(ConnectError, match="unreadable"):
        read_frames(link, {"sample": SAMPLE | {"gpus": [{"index": 0}]}}, {"changes": changes})


@pytest.mark.parametrize("sent", [[], [gauges(1)] * 2, [gauges("x")], [gauges(1)[1:]]])
def test_gauges_must_fit_the_gpus(link, sent):
    whole = {"sample": SAMPLE | {"gpus": [{"index": 0}]}}
    with pytest.raises(ConnectError, match="unreadable"):
        read_frames(link, whole, {"changes": {"time": 2}, "gauges": sent})


def test_changes_before_any_sample_end_the_connection(link):
    with pytest.raises(ConnectError, match="never sent"):
        read_frames(link, {"changes": {"time": 2}})


def start(link, after_shell, after_script):
    """The node's two answers each arrive in one piece."""
    starter, node, _ = link
    node.sendall(SHELL_STARTED + b"\n" + after_shell)
    starter.start(
        Host(name="ws01"),
        b"probe",
        lambda step: (node.sendall(after_script), node.shutdown(socket.SHUT_WR)),
    )
    starter.read()


def test_garbage_that_arrives_with_the_greeting_is_not_overlooked(link):
    with pytest.raises(ConnectError, match="unreadable"):
        start(link, b"", READY + b"\n" + MARKER + b"{[\n")


@pytest.mark.parametrize("answers", [(b"no quota\n", b""), (b"", READY + b"\nno quota\n")])
def test_last_words_that_arrive_with_a_greeting_are_kept(link, answers):
    with pytest.raises(ConnectError, match="last words: no quota"):
        start(link, *answers)


def test_last_words_are_masked_before_they_are_cut(link):
    with pytest.raises(ConnectError, match=f"last words: x+ {MASK}$"):
        start(link, f"{'x' * 180} {GITHUB}\n".encode(), b"")


def test_an_endless_frame_is_not_collected(link, monkeypatch):
    monkeypatch.setattr(session, "LARGEST_FRAME", 100)
    reader, node, _ = link
    node.sendall(MARKER + b"x" * 200)
    with pytest.raises(ConnectError, match="more than"):
        reader.read()


def test_a_call_ends_at_its_deadline_or_with_the_connection(link):
    caller, node, resources = link
    with pytest.raises(CallError, match="No answer") as raised:
        caller.call("first", Done, 0.01)
    assert raised.value.code == "timed-out"
    node.recv(1000)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(caller.call, "second", Done, 60)
        node.recv(1000)
        resources.close()
        with pytest.raises(CallError, match="lost") as raised:
            waiting.result(10)
    assert raised.value.code == "connection-lost"
