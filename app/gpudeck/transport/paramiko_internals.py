"""Every use of paramiko's private names and undocumented attributes.

Any release of paramiko may change them, so pyproject.toml caps its version. Each assumption has a
test in tests/transport/test_paramiko_internals.py. Raise the cap once they pass on the new release.
"""

import math
import os
import selectors
import socket
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast

import paramiko
from paramiko.agent import AgentSSH
from paramiko.auth_handler import AuthHandler
from paramiko.common import MSG_CHANNEL_DATA, cMSG_CHANNEL_CLOSE, cMSG_USERAUTH_REQUEST
from paramiko.packet import Packetizer
from paramiko.pkey import PublicBlob

from gpudeck.transport.socket_reader import IS_SUPPORTED, Reading, SocketReader

RSA_SIGNATURES = frozenset({"rsa-sha2-512", "rsa-sha2-256"})
# A larger packet is part of a transfer, which stays on the connection's own thread.
SMALL_PACKET_BYTES = 16_000
LENGTH_BYTES = 4
GCM_TAG_BYTES = 16
HostKeyOrder = Callable[[Sequence[str]], tuple[str, ...]]
"""Takes the host key algorithms that paramiko supports, and gives those to ask for, best first."""


class _ChannelSender:
    """Stands for the connection in one channel, and drops what that sends after its close.

    paramiko makes a message under a lock and sends it outside, so another thread's close can
    overtake it. sshd then ends the whole connection, over a "nonexistent channel".
    """

    def __init__(self, transport: paramiko.Transport) -> None:
        self._transport: Any = transport
        self._sending = threading.Lock()
        self._has_sent_close = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def _send_user_message(self, message: paramiko.Message) -> None:
        with self._sending:
            if not self._has_sent_close:
                self._has_sent_close = message.asbytes().startswith(cMSG_CHANNEL_CLOSE)
                self._transport._send_user_message(message)


class _Packetizer(Packetizer):
    """paramiko's packet layer, which can leave small packets of channel data to a `SocketReader`.

    The connection's thread sleeps in `read_message` meanwhile, and is woken for all other packets.
    It takes a GCM cipher, with which a packet's length can be read before all of it has come.
    """

    def __init__(self, connection: socket.socket) -> None:
        super().__init__(connection)
        self.sharing: tuple[SocketReader, paramiko.Transport] | None = None
        self._has_plain_lengths = False
        self._is_trickling = False
        self._read_ahead = b""
        self._reading: Reading | None = None
        self._left_over: tuple[int, paramiko.Message] | None = None

    def set_inbound_cipher(self, *arguments: Any, **options: Any) -> None:
        super().set_inbound_cipher(*arguments, **options)
        self._has_plain_lengths = options["aead"]

    def read_all(self, n: int, check_rekey: bool = False) -> bytes:
        start = self._read_ahead[:n]
        self._read_ahead = self._read_ahead[n:]
        if len(start) == n:
            return start
        return start + super().read_all(n - len(start), check_rekey and not start)

    def read_message(self) -> tuple[int, paramiko.Message]:
        if self._is_trickling and self._has_plain_lengths and not self._read_ahead:
            self._sleep()
        kind, message = self._left_over or super().read_message()
        self._left_over = None
        is_small = len(message.asbytes()) < SMALL_PACKET_BYTES
        self._is_trickling = kind == MSG_CHANNEL_DATA and is_small
        return kind, message

    def close(self) -> None:
        super().close()
        if (sharing := self.sharing) and (reading := self._reading):
            sharing[0].give_back(reading)

    def _sleep(self) -> None:
        if self.sharing is None or self.need_rekey() or self.sharing[1].in_kex:
            return
        reader, transport = self.sharing
        step = partial(self._take_channel_data, transport)
        self._reading = reader.take_over(transport.sock.fileno(), step)
        try:
            if self.closed:
                reader.give_back(self._reading)
            self._reading.done.result()
        finally:
            self._reading = None
        if self.closed:
            raise EOFError

    def _take_channel_data(self, transport: Any) -> bool:
        """Hand arrived packets to their channels. Return whether our thread may sleep on."""
        try:
            self._read_ahead = os.read(transport.sock.fileno(), SMALL_PACKET_BYTES)
        except OSError:
            return False
        while self._has_whole_packet():
            kind, message = super().read_message()
            channel = kind == MSG_CHANNEL_DATA and transport._channels.get(message.get_int())
            if not channel or self.need_rekey():
                message.rewind()
                self._left_over = kind, message
                return False
            channel._feed(message)
            if not self._read_ahead:
                return True
        return False

    def _has_whole_packet(self) -> bool:
        length = int.from_bytes(self._read_ahead[:LENGTH_BYTES])
        return length > 0 and len(self._read_ahead) >= LENGTH_BYTES + length + GCM_TAG_BYTES


class _Transport(paramiko.Transport):
    """paramiko's connection, with our choice of algorithms."""

    def __init__(
        self, connection: socket.socket | paramiko.Channel, order_host_keys: HostKeyOrder
    ) -> None:
        super().__init__(connection, packetizer_class=_Packetizer)
        self._order_host_keys = order_host_keys
        # paramiko knows this exchange only by the name that it had before RFC 8731.
        private: Any = self
        if exchange := private._kex_info.get("curve25519-sha256@libssh.org"):
            private._kex_info = {**private._kex_info, "curve25519-sha256": exchange}
            private._preferred_kex = (*private._preferred_kex, "curve25519-sha256")

    def open_channel(self, *arguments: Any, **options: Any) -> paramiko.Channel:
        channel = super().open_channel(*arguments, **options)
        vars(channel)["transport"] = _ChannelSender(self)
        return channel

    def _parse_ext_info(self, message: paramiko.Message) -> None:
        """Forget a list of signatures without RSA, over which paramiko would end the connection.

        The host then turns an RSA key down like any other, or takes it: OpenSSH 7.4 leaves out
        signatures that it accepts.
        """
        super()._parse_ext_info(message)  # type: ignore[misc]
        extensions = vars(self)["server_extensions"]
        listed = extensions.get("server-sig-algs", b"").decode(errors="replace")
        if RSA_SIGNATURES.isdisjoint(listed.split(",")):
            extensions.pop("server-sig-algs", None)

    @property
    def preferred_ciphers(self) -> tuple[str, ...]:
        """The ciphers, GCM first. It needs no second pass for integrity, which saves CPU time."""
        return tuple(sorted(super().preferred_ciphers, key=lambda name: "-gcm" not in name))

    @property
    def preferred_keys(self) -> tuple[str, ...]:
        return self._order_host_keys(super().preferred_keys)


def new_transport(
    connection: socket.socket | paramiko.Channel,
    order_host_keys: HostKeyOrder,
    banner_timeout_s: float,
) -> paramiko.Transport:
    """Make a client connection, not yet started. Close it with `close_transport`.

    Its login has no timeout, since only the caller knows when a person is typing.
    """
    transport = _Transport(connection, order_host_keys)
    transport.banner_timeout = banner_timeout_s
    transport.auth_timeout = math.inf
    return transport


def close_transport(transport: paramiko.Transport) -> None:
    """Close a connection, end its threads and break its reference cycles."""
    transport.close()
    transport.packetizer.complete_handshake()  # A failed handshake leaves its timer running.
    if transport.is_alive():
        transport.join(1.0)
    if not transport.is_alive():
        # These refer back to it. Left to the collector, which runs seldom, they would pile up.
        vars(transport).update(_handler_table={}, auth_handler=None, kex_engine=None)
        vars(transport.packetizer).update(_Packetizer__timer=None, sharing=None)
        if error := vars(transport)["saved_exception"]:
            error.__traceback__ = error.__context__ = None


def set_idle_wake(transport: paramiko.Transport, seconds: float) -> None:
    """Set how often the connection's thread wakes while idle. paramiko's own choice is 0.1 s."""
    transport.sock.settimeout(seconds)


def share_reading(transport: paramiko.Transport, reader: SocketReader) -> None:
    """After the login: let `reader` take in the channels' routine data, where it can."""
    if IS_SUPPORTED and isinstance(transport.sock, socket.socket):
        cast(_Packetizer, transport.packetizer).sharing = reader, transport


def has_hung_up(transport: paramiko.Transport) -> bool:
    """Whether the host has hung up on a login that is waiting for the user's answer.

    paramiko's own thread does that waiting, so it is not reading, and `is_active` cannot know.
    """
    link = transport.sock
    if isinstance(link, paramiko.Channel):
        return bool(link.recv_ready() or link.eof_received or link.closed)
    with selectors.DefaultSelector() as selector:
        selector.register(link, selectors.EVENT_READ)
        return bool(selector.select(0))


def login_banner(transport: paramiko.Transport) -> bytes:
    """Return the host's message during the last try to log in.

    `Transport.get_banner` gives None once the host has hung up.
    """
    return getattr(transport.auth_handler, "banner", None) or b""


def host_certificate(key: paramiko.PKey) -> tuple[str, bytes] | None:
    """Return the type and the bytes of the certificate that a host showed with its key, if any."""
    shown = key.public_blob
    return (shown.key_type, shown.key_blob) if shown else None


class _KeyQuery(AuthHandler):
    """A login request that names a public key and carries no signature."""

    def __init__(self, transport: paramiko.Transport, key_type: str, blob: bytes) -> None:
        super().__init__(transport)
        self.accepted = False
        self._key_type = key_type
        self._blob = blob

    def _parse_service_accept(self, message: paramiko.Message) -> None:
        private: Any = self
        request = paramiko.Message()
        request.add_byte(cMSG_USERAUTH_REQUEST)
        request.add(self.username, "ssh-connection", "publickey", False)
        request.add_string(private._finalize_pubkey_algorithm(self._key_type))
        request.add_string(self._blob)
        private.transport._send_message(request)

    def _parse_userauth_info_request(self, message: paramiko.Message) -> None:
        """Handle USERAUTH_PK_OK, which has the same message number."""
        self.accepted = True
        self.abort()


def query_key(transport: paramiko.Transport, user: str, key_type: str, blob: bytes) -> bool:
    """Ask whether the host would accept a public key or a certificate, without signing anything."""
    query = _KeyQuery(transport, key_type, blob)
    answered = threading.Event()
    transport.auth_handler = query
    query.auth_publickey(user, paramiko.PKey(), answered)
    try:
        query.wait_for_response(answered)
    except paramiko.AuthenticationException as error:
        error.__traceback__ = None  # paramiko's frame holds the error, and so all of ours.
    return query.accepted


class _PresentedKey(paramiko.PKey):
    def __init__(self, key_type: str, blob: bytes, signer: paramiko.PKey) -> None:
        self.public_blob = PublicBlob(key_type, blob)
        self._signer = signer

    def sign_ssh_data(self, data: bytes, algorithm: str | None = None) -> Any:
        return self._signer.sign_ssh_data(data, algorithm)


def present_key(key_type: str, blob: bytes, signer: paramiko.PKey) -> paramiko.PKey:
    """Return a key that shows the host `blob`, a public key or a certificate. `signer` signs."""
    if isinstance(signer, paramiko.AgentKey):
        # Or else paramiko asks the agent for a certificate's bare key, which it may not list.
        signer.inner_key = None  # type: ignore[attr-defined]
    return _PresentedKey(key_type, blob, signer)


def agent_keys(connection: socket.socket) -> tuple[paramiko.AgentKey, ...]:
    """List the keys of the agent on a connected socket. paramiko only knows SSH_AUTH_SOCK."""
    agent = AgentSSH()
    agent._connect(connection)  # type: ignore[attr-defined]
    return agent.get_keys()


def agent_key_blob(key: paramiko.AgentKey) -> bytes:
    """Return a key as its agent lists it. For a certificate, `asbytes` gives the bare key."""
    return key.blob


class _ArrivalEvent:
    """Takes the place of the event that paramiko sets when a channel gets data, or closes."""

    def __init__(self, notify: Callable[[], None]) -> None:
        self.set = notify

    def clear(self) -> None:
        pass


def notify_on_arrival(channel: paramiko.Channel, notify: Callable[[], None]) -> None:
    """Call `notify` when data arrives or the channel ends, and now if either has happened.

    `Channel.fileno` would do, but it costs two descriptors, and two system calls a packet.
    """
    channel.in_buffer.set_event(cast(threading.Event, _ArrivalEvent(notify)))


def size_readable_at_once(channel: paramiko.Channel) -> int | None:
    """Return how many bytes have arrived, or None if reading may block or the channel has ended.

    Past a threshold, paramiko's `recv` writes to the host to ask for more, and that may block.
    """
    size = len(channel.in_buffer)
    has_ended = channel.closed or channel.eof_received
    if has_ended or channel.in_window_sofar + size > channel.in_window_threshold:
        return None
    return size
