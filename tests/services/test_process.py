import sys
from functools import partial

import pytest

from gpudeck.services.deck import Deck
from gpudeck.services.process import pace_threads


def test_threads_take_longer_turns_as_hosts_are_added(home, request):
    request.addfinalizer(partial(sys.setswitchinterval, sys.getswitchinterval()))
    with Deck.open() as deck:
        pace_threads(deck.catalog)
        turns = [sys.getswitchinterval()]
        for count in (200, 600):
            home.hosts(*(f"ws{number}" for number in range(count)))
            deck.catalog.reload()
            turns.append(sys.getswitchinterval())
    assert turns == pytest.approx([0.001, 0.002, 0.005], abs=1e-5)
