"""Frozen values that every other layer shares."""
