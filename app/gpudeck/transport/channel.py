"""An SSH channel as a stream that can also be read without any risk of waiting."""

import threading
from collections.abc import Callable
from typing import cast

import paramiko


class _Bell:
    """Takes the place of the event that paramiko sets when a channel gets data, or closes."""

    def __init__(self, ring: Callable[[], None]) -> None:
        self.set = ring

    def clear(self) -> None:
        pass


class ChannelStream:
    def __init__(self, channel: paramiko.Channel) -> None:
        self._channel = channel

    def recv(self, size: int, /) -> bytes:
        return self._channel.recv(size)

    def send(self, data: bytes, /) -> int:
        return self._channel.send(data)

    def sendall(self, data: bytes, /) -> None:
        self._channel.sendall(data)

    def settimeout(self, seconds: float, /) -> None:
        self._channel.settimeout(seconds)

    def on_arrival(self, ring: Callable[[], None]) -> None:
        """`Channel.fileno` would do, but for two descriptors and two system calls a packet."""
        self._channel.in_buffer.set_event(cast(threading.Event, _Bell(ring)))

    def recv_at_once(self) -> bytes | None:
        """Past a threshold, paramiko's `recv` writes to the host to ask for more, and may block."""
        channel = self._channel
        size = len(channel.in_buffer)
        has_ended = channel.closed or channel.eof_received
        if has_ended or channel.in_window_sofar + size > channel.in_window_threshold:
            return None
        return channel.recv(size) if size else b""
