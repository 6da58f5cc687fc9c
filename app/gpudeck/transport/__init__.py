"""Starts the probe on a node, over SSH or locally, and speaks to it."""
