import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from gpudeck.services.deck import Deck
from gpudeck.transport.attempt import Attempt, ConnectRequest
from gpudeck.transport.connector import NodeConnector
from gpudeck.transport.login import limiter as login_limiter
from gpudeck.transport.stream import Resources


def test_a_queue_of_logins_all_get_through_a_few_at_a_time(monkeypatch):
    monkeypatch.setattr(login_limiter, "TURN_S", 600)
    limiter, inside, counts = login_limiter.LoginLimiter(), set(), []
    full = threading.Barrier(login_limiter.LOGINS_AT_ONCE, timeout=30)

    def log_in(number):
        with limiter.turn(threading.Event()):
            inside.add(number)
            counts.append(len(inside))
            full.wait()
            inside.remove(number)

    logins = 5 * login_limiter.LOGINS_AT_ONCE
    with ThreadPoolExecutor(logins) as pool:
        list(pool.map(log_in, range(logins)))
    assert (len(counts), max(counts)) == (logins, login_limiter.LOGINS_AT_ONCE)


def test_the_wait_for_a_turn_does_not_count_against_a_host(monkeypatch):
    monkeypatch.setattr(login_limiter, "TURN_S", 1.0)
    connector = NodeConnector(None, None)
    with ExitStack() as turns:
        for _ in range(login_limiter.LOGINS_AT_ONCE):
            turns.enter_context(connector._turn_at("gateway", attempt_of(600)))
        last = attempt_of(0.5)
        with last, connector._turn_at("gateway", last):
            assert not last.expired


def attempt_of(limit_s):
    return Attempt(ConnectRequest(), Resources(), limit_s, print)


def test_hosts_that_share_an_sshd_do_not_make_it_drop_connections(lab, home, monkeypatch):
    monkeypatch.setattr(login_limiter, "TURN_S", 600)
    # sshd may learn a moment late that a login is over, so it gets some room.
    server = lab.add_loopback_host("ws", None, sshd="MaxStartups 16").server
    home.hosts(**{f"ws{n}": {"address": "ws", "python": "/no/python"} for n in range(30)})
    with Deck.open() as deck:
        statuses = deck.monitor.settle(deck.catalog.contents.inventory.hosts, 60)
    assert {status.failed_step for status in statuses} == {"Python"}
    assert server.logged("MaxStartups") == 0
