"""`Home` by itself. Every command needs it, and few need the readers of the files in it."""

from gpudeck.store.home import Home

__all__ = ["Home"]
