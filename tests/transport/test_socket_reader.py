"""Connections to a real sshd whose routine packets are read by the shared thread."""

import random
import socket
import threading
from contextlib import ExitStack

import pytest

from gpudeck.transport import paramiko_internals as internals
from gpudeck.transport.login.keys import load_key
from gpudeck.transport.socket_reader import SocketReader
from tests.lab.processes import wait_until
from tests.lab.ssh import USER


class Echo:
    """A connection with a channel that sends back what it is sent."""

    def __init__(self, lab, host, reader, stack):
        self.link = stack.enter_context(socket.create_connection((host.address, host.port)))
        self.transport = internals.new_transport(self.link, tuple, 30)
        stack.callback(internals.close_transport, self.transport)
        self.transport.start_client(timeout=30)
        self.transport.auth_publickey(USER, load_key(lab.identity))
        internals.share_reading(self.transport, reader)
        self.channel = self.transport.open_session()
        self.channel.settimeout(30)
        self.channel.exec_command("cat")
        self.read_by = None
        internals.notify_on_arrival(self.channel, self._note_thread)

    def _note_thread(self):
        self.read_by = threading.current_thread().name

    def check(self, data=b"sample"):
        self.channel.sendall(data)
        assert self.channel.makefile().read(len(data)) == data

    def until_shared(self):
        self.read_by = None
        wait_until(lambda: self.check() or self.read_by == "sockets", "the shared thread")


@pytest.fixture
def reader():
    reader = SocketReader()
    yield reader
    reader.close()


@pytest.fixture
def echo(lab, reader):
    with ExitStack() as stack:

        def connect(sshd=""):
            host = lab.hosts.get("ws01") or lab.add_loopback_host("ws01", None, sshd=sshd)
            return Echo(lab, host, reader, stack)

        yield connect


@pytest.mark.parametrize("renewed_by", ["nobody", "host", "us"])
def test_data_of_all_sizes_arrives_whole_also_while_keys_are_renewed(echo, renewed_by):
    connection = echo("RekeyLimit 32K" if renewed_by == "host" else "")
    first_exchange = connection.transport.H
    if renewed_by == "us":
        connection.transport.packetizer.REKEY_PACKETS = 25
    rng = random.Random(0)
    for _ in range(60):
        connection.check(rng.randbytes(rng.choice((1, 900, 900, 15_980, 70_000))))
    connection.until_shared()
    assert (first_exchange == connection.transport.H) is (renewed_by == "nobody")


def test_another_cipher_is_left_to_the_connections_own_thread(echo):
    connection = echo("Ciphers aes128-ctr")
    for _ in range(5):
        connection.check()
        assert connection.read_by == connection.transport.name


def test_other_messages_reach_a_sleeping_connection(echo):
    connection = echo()
    connection.until_shared()
    other = connection.transport.open_session(timeout=30)
    other.exec_command("exit 7")
    assert other.recv_exit_status() == 7


@pytest.mark.parametrize("ended_by", ["host", "us"])
def test_a_sleeping_connection_ends_and_leaves_its_descriptor_to_the_next(lab, echo, ended_by):
    connection = echo()
    connection.until_shared()
    if ended_by == "host":
        lab.hosts["ws01"].stop()
        lab.hosts["ws01"].start()
    else:
        connection.link.close()
        connection.transport.close()
    wait_until(lambda: not connection.transport.is_alive(), "its thread to end")
    echo().until_shared()


def test_a_connection_outlives_the_reader(echo, reader):
    connection = echo()
    connection.until_shared()
    reader.close()
    for _ in range(3):
        connection.check()
        assert connection.read_by == connection.transport.name
