"""The made-up hardware, shipped to each local probe beside the real node code."""
