"""Proves who we are to a host: with keys, passwords and codes."""
