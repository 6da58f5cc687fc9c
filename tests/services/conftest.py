import pytest

from gpudeck.services.deck import Deck


@pytest.fixture
def deck(lab):
    """The services as a window runs them. They notice files that the test writes afterwards."""
    with Deck.open() as deck:
        deck.keep_current()
        yield deck
